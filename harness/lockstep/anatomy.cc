#include "harness/lockstep/anatomy.h"

#include <map>

#include "absl/strings/match.h"
#include "compiler/base/files.h"
#include "compiler/base/names.h"
#include "compiler/config/config.h"
#include "compiler/gate/passes.h"
#include "compiler/gate/pattern.h"

namespace lockstep {
namespace {

std::string Then(const std::string& given) { return given.empty() ? "" : given + ","; }

}  // namespace

std::string GateAnatomy::Only(const std::string& given, const std::string& scope,
                              const std::vector<std::string>& sites) const {
  const std::string only = OnlySites(sites), part = EscapeSitePart(scope);
  return scope.empty() ? only
                       : absl::StrCat(Then(given), "-", part, "/*,-*/", part, "/*", only.substr(2));
}

std::string GateAnatomy::Without(const std::string& given, const Culprit& culprit) const {
  const SiteParts site = SplitSite(culprit.site);
  return absl::StrCat(Then(given), "-*/", site.pass, "/", site.rule, "@*");
}

absl::StatusOr<SiteFilter> GateAnatomy::Within(const std::string& given,
                                               const std::string& scope) const {
  LS_ASSIGN_OR_RETURN(GatePattern pattern, GatePattern::Parse(given));
  if (pattern.stop()) return Invalid("a bisection sets stop= itself; take it out of the gate");
  return [pattern = std::move(pattern), part = EscapeSitePart(scope)](const std::string& site) {
    return pattern.Allows(site) &&
           (part.empty() || absl::StrContains("/" + site, "/" + part + "/"));
  };
}

// An oracle may compile several times, and blame goes by the order of the pipeline.
std::vector<std::string> GateAnatomy::InOrder(std::vector<std::string> sites) const {
  std::multimap<const PassInfo*, std::string> by_pass;
  const PassInfo* rank = BuiltinPasses().data();
  for (std::string& site : sites) {
    // A custom pass stays after the built-in one before it.
    if (const PassInfo* pass = FindPass(SplitSite(site).pass))
      rank = pass->name == "inline" ? FindPass("lower") : pass;
    by_pass.emplace(rank, std::move(site));
  }
  sites.clear();
  for (auto& [pass, site] : by_pass) sites.push_back(std::move(site));
  return sites;
}

Culprit GateAnatomy::CulpritAt(const std::string& site) const {
  const SiteParts parts = SplitSite(site);
  return {parts.subsystem, parts.pass, site};
}

std::string GateAnatomy::Workaround(const Culprit& culprit) const {
  const PassInfo* pass = FindPass(culprit.pass);
  if (pass != nullptr && !pass->off.empty() && SplitSite(culprit.site).rule != "capture")
    return pass->off;
  return Anatomy::Workaround(culprit);
}

std::string GateAnatomy::OnlyPassesOf(const std::vector<std::string>& sites) const {
  std::string pattern = "-*";
  for (const std::string& site : sites) {
    const std::string term = absl::StrCat(",+*/", SplitSite(site).pass, "/*");
    if (pattern.find(term) == pattern.npos) pattern += term;
  }
  return pattern;
}

Environment GateAnatomy::VariablesFor(const std::string& folder) {
  return {{"LOCKSTEP_GATE", "@" + folder + "/gate"}, {"LOCKSTEP_SITE_LOG", folder + "/sites"}};
}

absl::StatusOr<Environment> GateAnatomy::Steer(const std::string& folder,
                                               const std::string& pattern, const Settings& changes,
                                               const Culprit* shown) const {
  // One file cannot name another.
  std::string terms;
  for (const std::string& term : Split(pattern)) {
    LS_ASSIGN_OR_RETURN(const std::string text, term[0] == '@' ? ReadFile(term.substr(1)) : term);
    absl::StrAppend(&terms, text, "\n");
  }
  LS_RETURN_IF_ERROR(WriteFile(folder + "/gate", shown != nullptr ? terms + "log=ir\n" : terms));
  Environment variables = VariablesFor(folder);
  for (const auto& [name, value] : changes) variables[VariableFor(name)] = value;
  return variables;
}

absl::Status GateAnatomy::CheckSteerable(const std::string& name, const std::string& value) const {
  return Config().Set(name, value);
}

std::vector<LoggedIr> GateAnatomy::IrLeftIn(const std::string& folder) const {
  return ReadIrLog(IrLogBeside(folder + "/sites"));
}

}  // namespace lockstep
