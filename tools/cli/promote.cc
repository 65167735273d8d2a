// `promote`: makes a golden case of a finding.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "compiler/base/files.h"
#include "compiler/base/hash.h"
#include "compiler/gate/pattern.h"
#include "compiler/ir/effects.h"
#include "compiler/reference/evaluate.h"
#include "harness/target/case_settings.h"
#include "harness/target/lockstep_target.h"
#include "tools/cli/commands.h"
#include "tools/cli/models.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

constexpr char kGoldenFindings[] = "golden/findings";

absl::StatusOr<std::vector<Expectation>> ReferenceResults(const Graph& graph,
                                                          const OpRegistry& ops) {
  LS_RETURN_IF_ERROR(CheckInputs(graph, graph.InputData()));
  LS_ASSIGN_OR_RETURN(const RunResult result, Evaluate(graph, graph.InputData(), ops));
  std::vector<Expectation> expectations;
  for (const Value output : graph.outputs) expectations.push_back({graph.name(output)});
  for (const int input : MutatedInputs(graph)) expectations.push_back({graph.nodes[input].name()});
  for (const int input : graph.GradientInputs())
    expectations.push_back({graph.nodes[input].name(), true});
  for (size_t i = 0; const Tensor& value : Flatten(result)) expectations[i++].value = value;
  return expectations;
}

// Its rule or pass, and enough of a hash that promoting again gives the same file.
std::string FileNameFor(const Case& c) {
  const std::vector<Culprit>& culprits = c.conditions.culprits;
  const std::string cause = culprits.empty()           ? c.conditions.oracle
                            : culprits[0].site.empty() ? culprits[0].pass
                                                       : SplitSite(culprits[0].site).rule;
  std::string name = cause.empty() ? "case" : cause;
  std::ranges::replace_if(name, [](char letter) { return !absl::ascii_isalnum(letter); }, '_');
  return absl::StrCat(name, "_", Fingerprint(PrintCase(c)).substr(0, 6), ".case");
}

// Gives the new file.
absl::StatusOr<std::string> Promote(const std::string& from, const Flags& flags) {
  if (IsFolder(from))
    return Invalid(from, " is a folder; name one case, as in ", from, "/findings/NAME.case");
  LS_ASSIGN_OR_RETURN(Case c, ReadGivenCase(from, flags));
  if (flags.out.empty() && !IsFolder(kGoldenFindings))
    return Invalid(
        "give --out DIR, the folder of your regression cases; `lockstep check DIR` runs them");
  if (c.open && c.conditions.target.empty()) return Invalid(from, " needs a 'target' line");
  // Another compiler is not held to the reference's bits, and only `check` can run it.
  if (const std::unique_ptr<Target> target = BuiltInTarget(c.conditions.target)) {
    c.conditions = WithoutLocalPaths(std::move(c.conditions), *target);
    LS_ASSIGN_OR_RETURN(const Settings variables, target->EnvironmentSettings());
    for (const TargetSetting& setting : target->Describe().settings) {
      if (setting.changes_results && variables.contains(setting.name))
        c.conditions.settings.emplace(setting.name, variables.at(setting.name));
    }
    const Settings found_with = SettingsOf(c.conditions);
    c.conditions.inject.clear();
    // So that the test runs without the GPU that found it. LOCKSTEP_BACKEND chooses one.
    if (c.conditions.backend == "hip" || c.conditions.backend == "cuda")
      c.conditions.backend.clear();
    c.conditions.settings.erase("gpu_library");
    // A pass without those does not say that the finding is fixed.
    if (SettingsOf(c.conditions) != found_with) c.conditions.failure = {};
    if (c.expectations.empty()) {
      LS_ASSIGN_OR_RETURN(c.expectations, ReferenceResults(c.graph, target->OpsUnder(found_with)));
    }
  } else if (flags.out.empty()) {
    return Invalid(from, " is a finding in ", c.conditions.target, ", and ", kGoldenFindings,
                   " tests Lockstep's own compiler; give --out, and run `check` on that folder");
  }
  const std::string to =
      ExtensionOf(flags.out) == ".case"
          ? flags.out
          : (flags.out.empty() ? kGoldenFindings : flags.out) + "/" + FileNameFor(c);
  if (!FileExists(to)) {
    LS_RETURN_IF_ERROR(WriteCase(to, c));
  } else if (const absl::StatusOr<Case> there = ReadCase(to);
             !there.ok() || PrintCase(*there) != PrintCase(c)) {
    return Invalid(to, " holds something else; choose another --out");
  }
  return to;
}

}  // namespace

absl::StatusOr<int> PromoteCommand(const Flags& flags) {
  if (flags.arguments.size() > 1 && ExtensionOf(flags.out) == ".case")
    return Invalid("several cases need a folder as --out, not ", flags.out);
  std::vector<std::string> files;
  for (const std::string& from : flags.arguments) {
    LS_ASSIGN_OR_RETURN(files.emplace_back(), Promote(from, flags));
    if (!flags.json) Say(files.back(), "\n");
  }
  if (flags.json) PrintJson({{"case", files[0]}, {"cases", files}});
  return kExitClean;
}

}  // namespace lockstep
