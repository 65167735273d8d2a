#include "tools/cli/summary.h"

#include <set>

#include "absl/strings/str_format.h"
#include "compiler/base/names.h"
#include "compiler/passes/rules.h"
#include "harness/triage/triage.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

int64_t CountOf(const Shard& total, const std::string& name) {
  const auto found = total.reached.find(name);
  return found == total.reached.end() ? 0 : found->second;
}

// The counters under a prefix, without it.
Counters Under(const Shard& total, const std::string& prefix) {
  Counters found;
  for (const auto& [name, count] : total.reached) {
    if (name.starts_with(prefix)) found[name.substr(prefix.size())] = count;
  }
  return found;
}

std::string ListCounts(const Counters& counters) {
  std::vector<std::string> parts;
  for (const auto& [name, count] : counters) parts.push_back(absl::StrCat(name, " ", count));
  return Join(parts);
}

std::vector<std::string> RulesNeverFired(const Shard& total) {
  std::vector<std::string> never;
  for (const PassInfo& pass : BuiltinPasses()) {
    for (const std::string& rule : RuleNames(pass)) {
      if (CountOf(total, "rule/" + rule) == 0) never.push_back(rule);
    }
  }
  return never;
}

}  // namespace

std::string DescribeFinding(const Finding& finding, const std::string& path) {
  std::string text = absl::StrCat(
      finding.signature, " (oracle ", finding.oracle, ", ", Counted(finding.nodes, "op"),
      finding.count > 1 ? absl::StrCat(", seen ", finding.count, " times") : "", ")\n",
      Indented(finding.detail));
  for (const Culprit& culprit : finding.culprits)
    absl::StrAppend(&text, "  culprit:    ", Describe(culprit), "\n");
  text += Indented(finding.change, 4);
  if (!finding.workaround.empty())
    absl::StrAppend(&text, "  workaround: --set ", ShellQuoted(finding.workaround), "\n");
  return path.empty() ? text
                      : absl::StrCat(text, "  replay:     ", CommandLine({"check", path}), "\n");
}

std::string DescribeReach(const Shard& total, bool verbose) {
  std::map<std::string, std::vector<std::string>> dtypes;
  const Counters pairs = Under(total, "op/"), rules = Under(total, "rule/"),
                 skips = Under(total, "skip/");
  for (const auto& [name, count] : pairs)
    dtypes[name.substr(0, name.find('/'))].push_back(name.substr(name.find('/') + 1));
  std::string text = absl::StrCat("  oracles:  ", ListCounts(Under(total, "oracle/")), "\n");
  if (!skips.empty()) absl::StrAppend(&text, "  skipped:  ", ListCounts(skips), "\n");
  absl::StrAppend(&text, "  reached:  ", dtypes.size(), " ops, ", pairs.size(),
                  " pairs of op and dtype, ", rules.size(), " rules\n");
  const std::vector<std::string> never = RulesNeverFired(total);
  if (!never.empty())
    absl::StrAppend(&text, "  unfired:  ",
                    verbose || never.size() <= 4
                        ? Join(never)
                        : absl::StrCat(never.size(), " rules (--verbose lists them)"),
                    "\n");
  const auto share = [&](const char* name) {
    return absl::StrFormat("%.0f%%", 100.0 * static_cast<double>(CountOf(total, name)) /
                                         static_cast<double>(std::max<int64_t>(total.cases, 1)));
  };
  const auto changes_plan = [&](const std::string& oracle) {
    return CountOf(total, "oracle/" + oracle) == 0
               ? ""
               : " and changed the plan in " + share((oracle + "_changes_plan").c_str());
  };
  absl::StrAppend(&text, "  of cases: reorder moved a node in ",
                  share("rule/reorder_for_locality/sink"), changes_plan("reorder"),
                  ";\n            partition cut ", share("rule/graph_partition/cut"),
                  changes_plan("partition"), ";\n            ", share("reduction_across_waves"),
                  " reduce across waves; ", share("training"), " train\n");
  if (!verbose) return text;
  for (const auto& [op, names] : dtypes)
    absl::StrAppendFormat(&text, "  %-28s %s\n", op, Join(names, " "));
  for (const auto& [rule, count] : rules) absl::StrAppendFormat(&text, "  %-36s %d\n", rule, count);
  return text;
}

Json::Members TotalsAsJson(const Shard& total, const std::string& folder) {
  std::vector<Json> findings;
  for (const Finding& f : total.findings) {
    findings.push_back(Json::Object({{"oracle", f.oracle},
                                     {"signature", f.signature},
                                     {"case", folder.empty() ? f.file : folder + "/" + f.file},
                                     {"nodes", f.nodes},
                                     {"culprits", f.culprits},
                                     {"count", f.count},
                                     {"detail", f.detail},
                                     {"flaky", f.flaky},
                                     {"workaround", f.workaround}}));
  }
  Json::Members members = {{"cases", total.cases},
                           {"skipped", total.skipped},
                           {"seconds", total.seconds},
                           {"findings", findings}};
  if (folder.empty()) return members;
  members.insert(members.end(),
                 {{"folder", folder},
                  {"reached", Json::Object({total.reached.begin(), total.reached.end()})},
                  {"rules_never_fired", RulesNeverFired(total)}});
  return members;
}

}  // namespace lockstep
