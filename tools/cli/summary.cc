#include "tools/cli/summary.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "compiler/base/files.h"
#include "compiler/base/names.h"
#include "compiler/base/printable.h"
#include "harness/report/judged.h"
#include "harness/report/listing.h"
#include "harness/report/reach.h"
#include "harness/triage/triage.h"
#include "tools/cli/commands.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

constexpr size_t kMostShownSkips = 6;

int64_t CountOf(const Shard& total, const std::string& name) {
  const auto found = total.reached.find(name);
  return found == total.reached.end() ? 0 : found->second;
}

std::string ListCounts(const Counters& counters) {
  std::vector<std::string> parts;
  for (const auto& [name, count] : counters) parts.push_back(absl::StrCat(name, " ", count));
  return Join(parts);
}

// The commonest reasons, one to a line.
std::string DescribeSkips(const Counters& skips, bool verbose) {
  std::string text;
  for (size_t shown = 0; const auto& [reason, count] : ByCount(skips)) {
    text += shown == 0 ? "  skipped:  " : "            ";
    if (shown++ == kMostShownSkips && !verbose)
      return absl::StrCat(text, "and ", skips.size() - kMostShownSkips,
                          " more (`lockstep report` lists them)\n");
    absl::StrAppend(&text, OnOneLine(reason), " (", count, ")\n");
  }
  return text;
}

std::string DescribeReach(const Shard& total, const std::string& target, bool verbose) {
  const Reach reach = ReachOf(total, target);
  const bool has_rules = !reach.rules.empty() || !reach.unfired_rules.empty();
  size_t pairs = 0;
  for (const auto& [op, dtypes] : reach.ops) pairs += dtypes.size();
  std::string text =
      absl::StrCat("  judged:   ", DescribeJudged(total),
                   total.skipped == 0 ? "" : "; " + Counted(total.skipped, "case") + " skipped",
                   "\n  oracles:  ", ListCounts(reach.oracles), "\n");
  text += DescribeSkips(reach.skips, verbose);
  for (const auto& [note, count] : reach.notes)
    absl::StrAppend(&text, "  note:     ", OnOneLine(note), " (", Counted(count, "time"), ")\n");
  absl::StrAppend(
      &text, "  reached:  ", reach.ops.size(), " ops, ", pairs, " pairs of op and dtype",
      has_rules ? absl::StrCat(", ", reach.rules.size(), " rules") : "",
      reach.features.empty() ? "" : ", " + Counted(std::ssize(reach.features), "feature"), "\n");
  Counters by_dialect;
  for (const auto& [op, dtypes] : reach.ops) {
    if (op.find("::") != op.npos && !target.empty()) ++by_dialect[op.substr(0, op.find("::"))];
  }
  if (!by_dialect.empty()) absl::StrAppend(&text, "  of those: ", ListCounts(by_dialect), "\n");
  const std::vector<std::string>& never = reach.unfired_rules;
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
  if (has_rules)
    absl::StrAppend(&text, "  of cases: reorder moved a node in ",
                    share("rule/reorder_for_locality/sink"), changes_plan("reorder"),
                    ";\n            partition cut ", share("rule/graph_partition/cut"),
                    changes_plan("partition"), ";\n            ", share("reduction_across_waves"),
                    " reduce across waves; ", share("training"), " train\n");
  if (!verbose) return text;
  for (const auto& [op, dtypes] : reach.ops) {
    absl::StrAppendFormat(&text, "  %-28s", op);
    for (const auto& [dtype, count] : dtypes) absl::StrAppend(&text, " ", dtype);
    text += "\n";
  }
  for (const Counters& counters : {reach.rules, reach.features}) {
    for (const auto& [name, count] : counters)
      absl::StrAppendFormat(&text, "  %-36s %d\n", name, count);
  }
  return text;
}

}  // namespace

Json AsJson(const Culprit& culprit) {
  return {{"subsystem", culprit.subsystem}, {"pass", culprit.pass}, {"site", culprit.site}};
}

Json AsJson(const std::vector<Culprit>& culprits) {
  Json list = Json::array();
  for (const Culprit& culprit : culprits) list.push_back(AsJson(culprit));
  return list;
}

Json AsJson(const std::optional<Rate>& rate) {
  return rate ? Json{{"failures", rate->failures}, {"runs", rate->runs}} : Json();
}

std::vector<std::string> ReplayFlags(const Flags& flags) {
  std::vector<std::string> words;
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) words.insert(words.end(), {flag, value});
  };
  if (flags.target.starts_with("cmd:")) add("--target", flags.target);
  add("--python",
      flags.python.find('/') == std::string::npos ? flags.python : AbsolutePath(flags.python));
  for (const std::string& path : flags.preloads) add("--preload", AbsolutePath(path));
  add("--timeout", flags.timeout);
  add("--memory", flags.memory);
  for (const auto& [flag, value] : {std::pair("--rtol", flags.rtol), {"--atol", flags.atol}}) {
    if (value) add(flag, FormatValue(DType::kF64, BitsFromDouble(DType::kF64, *value)));
  }
  return words;
}

std::string ReplayCommand(const std::string& path, const std::vector<std::string>& replay_flags) {
  std::vector<std::string> words = {"check", path};
  words.insert(words.end(), replay_flags.begin(), replay_flags.end());
  return CommandLine(words);
}

std::string DescribeFinding(const Finding& finding, const std::string& path,
                            const std::vector<std::string>& replay_flags) {
  std::string text = absl::StrCat(
      finding.failure.signature(), " (",
      finding.oracle.empty() ? "" : "oracle " + finding.oracle + ", ", Counted(finding.nodes, "op"),
      finding.count > 1 ? absl::StrCat(", seen ", finding.count, " times") : "",
      finding.queued ? ", not yet triaged" : "", ")");
  if (!finding.muted_by.empty()) return absl::StrCat(text, ": muted by ", finding.muted_by, "\n");
  absl::StrAppend(&text, "\n", Indented(finding.detail));
  if (!finding.target_version.empty()) {
    absl::StrAppend(&text, "  version:    ", finding.target_version, "\n");
    if (!finding.ops.empty()) absl::StrAppend(&text, "  ops:        ", Join(finding.ops), "\n");
  }
  if (finding.batch > 0) absl::StrAppend(&text, "  batch:      ", DescribeBatch(finding), "\n");
  if (finding.rate) absl::StrAppend(&text, "  rate:       ", DescribeRate(finding), "\n");
  for (const Culprit& culprit : finding.culprits)
    absl::StrAppend(&text, "  culprit:    ", Describe(culprit), "\n");
  text += Indented(finding.change, 4);
  if (!finding.workaround.empty())
    absl::StrAppend(&text, "  workaround: --set ", ShellQuoted(finding.workaround), "\n");
  if (path.empty()) return text;
  for (const std::string& file : finding.attachments)
    absl::StrAppend(&text, "  attached:   ", FolderOf(path), "/", FileNameOf(file), "\n");
  return absl::StrCat(text, "  replay:     ", ReplayCommand(path, replay_flags), "\n");
}

std::string CountFindings(const std::vector<Finding>& findings) {
  const int64_t muted = CountMuted(findings);
  return Counted(std::ssize(findings) - muted, "finding") +
         (muted > 0 ? absl::StrCat(" and ", muted, " muted") : "");
}

int ExitCodeFor(const std::vector<Finding>& findings, const Suppressions& suppressions) {
  for (const std::string& message : suppressions.Unused()) Warn(message);
  return std::ssize(findings) > CountMuted(findings) ? kExitFinding : kExitClean;
}

absl::StatusOr<int> ExitCodeFor(const Shard& total, const RunSpec& spec,
                                const Suppressions& suppressions) {
  const int code = ExitCodeFor(total.findings, suppressions);
  const std::string shortfall = Shortfall(total, spec);
  if (shortfall.empty()) return code;
  if (code == kExitClean) return Invalid(shortfall);
  Warn(shortfall);
  return code;
}

std::string DescribeRun(const Shard& total, const std::string& target, const std::string& folder,
                        bool verbose) {
  const std::vector<ListedFinding> findings = ListFindings(total.findings, folder);
  std::string text;
  for (int number = 1; const ListedFinding& finding : findings)
    absl::StrAppend(&text, number++, ". ", finding.title, "\n",
                    DescribeFinding(finding, folder + "/" + finding.file, total.replay_flags),
                    "\n");
  absl::StrAppendFormat(&text, "%s in %.1f s, %s, in %s\n", Counted(total.cases, "case"),
                        total.seconds, CountFindings(total.findings), folder);
  if (!findings.empty()) absl::StrAppend(&text, "  found:    ", Tally(findings), "\n");
  return text + DescribeReach(total, target, verbose);
}

Json TotalsAsJson(const Shard& total, const std::string& folder, const std::string& target) {
  const std::string prefix = folder.empty() ? "" : folder + "/";
  std::vector<Json> findings;
  for (const Finding& f : total.findings) {
    std::vector<std::string> attachments;
    for (const std::string& file : f.attachments) attachments.push_back(prefix + file);
    findings.push_back(Json::object({{"oracle", f.oracle},
                                     {"signature", f.failure.signature()},
                                     {"case", prefix + f.file},
                                     {"nodes", f.nodes},
                                     {"culprits", AsJson(f.culprits)},
                                     {"count", f.count},
                                     {"detail", f.detail},
                                     {"flaky", f.failure.flaky},
                                     {"rate", AsJson(f.rate)},
                                     {"batch", f.batch},
                                     {"workaround", f.workaround},
                                     {"label", f.failure.label()},
                                     {"target_version", f.target_version},
                                     {"ops", f.ops},
                                     {"attachments", attachments},
                                     {"queued", f.queued},
                                     {"muted", !f.muted_by.empty()}}));
  }
  const std::optional<double> judged = JudgedShare(total);
  Json members = {{"cases", total.cases},
                  {"skipped", total.skipped},
                  {"judged", judged ? Json(*judged) : Json()},
                  {"seconds", total.seconds},
                  {"findings", findings},
                  {"muted", CountMuted(total.findings)}};
  if (folder.empty()) return members;
  for (const ListedFinding& listed : ListFindings(total.findings, folder)) {
    const auto same = std::ranges::find(total.findings, listed.groups, &Finding::groups);
    members["findings"][same - total.findings.begin()]["title"] = listed.title;
  }
  members.update({{"folder", folder},
                  {"reached", total.reached},
                  {"rules_never_fired", ReachOf(total, target).unfired_rules}});
  return members;
}

}  // namespace lockstep
