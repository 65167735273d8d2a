#include "harness/adapters/switches.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/base/files.h"
#include "compiler/base/names.h"
#include "compiler/base/printable.h"
#include "harness/bisect/applications.h"

namespace lockstep {
namespace {

std::string NameOf(const Culprit& culprit) { return culprit.subsystem + "/" + culprit.pass; }

std::string Then(const std::string& given) { return given.empty() ? "" : given + ","; }

// The last term that names the switch decides.
bool Allows(const std::vector<std::string>& terms, const Culprit& at) {
  for (auto term = terms.rbegin(); term != terms.rend(); ++term) {
    const absl::string_view name = absl::StripPrefix(*term, "+");
    if (name == NameOf(at) || name == at.subsystem + "/*" || name == at.pass)
      return term->starts_with("+");
  }
  return true;
}

}  // namespace

std::string SwitchAnatomy::Only(const std::string& given, const std::string& scope,
                                const std::vector<std::string>& sites) const {
  std::string pattern = scope + "/*";
  for (const std::string& site : sites) absl::StrAppend(&pattern, ",+", site);
  // What the user turned off stays off, also by a name that only the adapter knows.
  return given.empty() || absl::StrContains(given, '+') ? Then(given) + pattern
                                                        : pattern + "," + given;
}

std::string SwitchAnatomy::OnlyPassesOf(const std::vector<std::string>& sites) const {
  return sites.empty() ? "" : Only("", CulpritAt(sites[0]).subsystem, sites);
}

std::string SwitchAnatomy::Without(const std::string& given, const Culprit& culprit) const {
  return Then(given) + NameOf(culprit);
}

absl::StatusOr<SiteFilter> SwitchAnatomy::Within(const std::string& given,
                                                 const std::string& scope) const {
  return [this, terms = Split(given), scope](const std::string& site) {
    const Culprit at = CulpritAt(site);
    return !IsApplication(site) && Allows(terms, at) &&
           (scope.empty() || scope == at.subsystem || scope == at.pass);
  };
}

std::vector<std::string> SwitchAnatomy::InOrder(std::vector<std::string> sites) const {
  absl::flat_hash_set<std::string> seen;
  std::multimap<int64_t, std::string> ranked;
  for (const std::string& listed : std::exchange(sites, {})) {
    const std::string site = OnOneLine(listed);
    const auto subsystem = std::ranges::find(subsystems, CulpritAt(site).subsystem);
    if (seen.insert(site).second) ranked.emplace(subsystem - subsystems.begin(), site);
  }
  for (auto& [rank, site] : ranked) sites.push_back(std::move(site));
  return sites;
}

Culprit SwitchAnatomy::CulpritAt(const std::string& site) const {
  return {site.substr(0, site.find('/')), site.substr(site.find('/') + 1)};
}

absl::StatusOr<Environment> SwitchAnatomy::Steer(const std::string& folder,
                                                 const std::string& pattern,
                                                 const Settings& changes,
                                                 const Culprit* shown) const {
  Environment variables = {{VariableFor(kDisable), pattern},
                           {"LOCKSTEP_SITE_LOG", folder + "/sites"}};
  for (const auto& [name, value] : changes) variables[VariableFor(name)] = value;
  if (shown != nullptr)
    variables.insert({{"LOCKSTEP_IR_LOG", folder + "/ir"}, {"LOCKSTEP_IR_SWITCH", NameOf(*shown)}});
  variables.merge(Environment(program_environment));
  return variables;
}

absl::Status SwitchAnatomy::CheckSteerable(const std::string& name, const std::string&) const {
  if (name == kDisable) return absl::OkStatus();
  return Invalid("the program keeps its own settings, so set ", name, " there");
}

std::vector<LoggedIr> SwitchAnatomy::IrLeftIn(const std::string& folder) const {
  const absl::StatusOr<std::string> text = ReadFile(folder + "/ir");
  if (!text.ok()) return {};
  return {{.lines = absl::StrSplit(*text, '\n', absl::SkipEmpty())}};
}

absl::Status SwitchAnatomy::BlameMandatory(const Experiments& experiments, bool,
                                           const std::string& pattern, Bisection& result) const {
  Culprit culprit = {"mandatory", "unknown"};
  for (const Rung& rung : program_ladder) {
    culprit = rung.culprit;
    if (&rung == &program_ladder.back()) break;
    LS_ASSIGN_OR_RETURN(const ProbeResult run, experiments.run(pattern, rung.settings));
    if (run.outcome == Outcome::kFail) break;
  }
  if (!program_ladder.empty() && culprit == program_ladder[0].culprit) {
    result.verdict = Bisection::Verdict::kFailsOnReference;
  } else {
    result.blames.push_back({culprit});
  }
  return absl::OkStatus();
}

std::string SwitchAnatomy::steering_advice() const {
  return program_environment.empty()
             ? "it must turn off the switches in LOCKSTEP_DISABLE, and list those that it meets in "
               "the file that LOCKSTEP_SITE_LOG names"
             : "it must run the target's compiler, in a Python that is not started with -I, -E or "
               "-S";
}

}  // namespace lockstep
