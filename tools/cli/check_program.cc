// `check -- PROGRAM`.

#include <nlohmann/json.hpp>

#include "compiler/base/names.h"
#include "harness/report/judged.h"
#include "tools/cli/commands.h"
#include "tools/cli/reduction.h"
#include "tools/cli/summary.h"

namespace lockstep {
namespace {

Finding FindingOf(const ProgramCall& call, const std::string& oracle) {
  return {.oracle = oracle,
          .failure = call.verdict.failure,
          .detail = absl::StrCat("in ", call.name, "\n", call.verdict.detail),
          .first_case = call.number};
}

absl::Status BlameWithoutCase(ProgramBench& bench, const ProgramBench::Failing& failing,
                              absl::string_view why, Finding& finding) {
  bench.doing = "bisecting";
  LS_ASSIGN_OR_RETURN(const Case held, bench.Hold(failing));
  const absl::StatusOr<Bisection> blame = bench.Blame(failing, held);
  if (blame.ok()) finding.culprits = blame->culprits();
  if (blame.ok() && blame->verdict == Bisection::Verdict::kDoesNotFail)
    why =
        "compiled again it does not fail, so there is no case to write. Either it is flaky, or it "
        "was compiled with a pass, a patch or a setting that is no longer in place";
  absl::StrAppend(&finding.detail, "\n", why);
  return absl::IsCancelled(blame.status()) ? blame.status() : absl::OkStatus();
}

absl::Status WriteFinding(ProgramBench& bench, const ProgramBench::Failing& failing,
                          const std::string& folder, Finding& finding) {
  std::string path = absl::StrCat(folder, "/call-", failing.call.number, ".case");
  for (int n = 2; FileExists(path); ++n)
    path = absl::StrCat(folder, "/call-", failing.call.number, "-", n, ".case");
  Case graph;
  const absl::StatusOr<ReducedCase> reduced = ReduceCall(bench, failing, path, 1e18, graph);
  // The finding stands without a case.
  if (absl::IsUnimplemented(reduced.status()))
    return BlameWithoutCase(bench, failing, reduced.status().message(), finding);
  if (!reduced.ok() && !absl::IsCancelled(reduced.status())) {
    absl::StrAppend(&finding.detail, "\n", reduced.status().message());
    return absl::OkStatus();
  }
  LS_RETURN_IF_ERROR(reduced.status());
  const Case& best = reduced->result.best;
  finding.file = path;
  finding.nodes = best.CountOps();
  finding.ops = OpsIn(best);
  finding.culprits = best.conditions.culprits;
  finding.attachments = reduced->attachments;
  finding.target_version = bench.prober().target().Describe().version;
  if (!reduced->bisection.blames.empty())
    finding.workaround = reduced->bisection.blames[0].workaround;
  return absl::OkStatus();
}

std::string Describe(const Finding& finding) {
  std::string text = absl::StrCat(
      finding.muted_by.empty() ? "FAIL  " : "muted ", finding.failure.signature(), " (oracle ",
      finding.oracle, finding.count > 1 ? absl::StrCat(", seen ", finding.count, " times") : "",
      ")\n", Indented(finding.detail));
  for (const Culprit& culprit : finding.culprits)
    absl::StrAppend(&text, "  culprit: ", Describe(culprit), "\n");
  if (!finding.file.empty())
    absl::StrAppend(&text, "  case:    ", finding.file, " (", Counted(finding.nodes, "op"),
                    ")\n  report:  ", Join(finding.attachments), "\n");
  return text;
}

void Print(const Shard& total, const Tally& tally, const ProgramBench& bench, const Flags& flags) {
  if (flags.json) {
    Json members = TotalsAsJson(total, ""), unjudged = Json::array();
    for (const std::string& reason : tally.unjudged)
      unjudged.push_back({{"case", ""}, {"reason", reason}});
    members.update({{"calls", tally.calls},
                    {"checked", tally.checked},
                    {"graphs", tally.graphs},
                    {"fixed", Json::array()},
                    {"unjudged", unjudged},
                    {"notes", tally.notes}});
    return PrintJson(members);
  }
  for (const Finding& finding : total.findings) Say(Describe(finding));
  for (const std::string& reason : tally.unjudged) Say("skip  ", reason, "\n");
  for (const std::string& note : tally.notes) Say("note: ", note, "\n");
  for (const auto& [oracle, outcome] : bench.compared())
    Say(oracle, ": ", Counted(outcome.first, "call"), " compared",
        outcome.second.empty() ? "" : "; skipped: ", outcome.second, "\n");
  Say("checked ", tally.checked, " of ", Counted(tally.calls, "compiled call"), ", with ",
      Counted(tally.graphs, "graph"), ": ", CountFindings(total.findings), "\n");
  if (tally.elements > 0) Say("judged: ", DescribeJudged(total), "\n");
  if (std::ssize(total.findings) == CountMuted(total.findings) || !flags.out.empty()) return;
  const auto command = [&](std::vector<std::string> words) {
    for (const std::string& word : ProgramReplay(flags, {})) words.push_back(word);
    return CommandLine(words);
  };
  Say("next:   ", command({"bisect"}), "\n        ", command({"reduce", "-o", "small.case"}), "\n");
}

}  // namespace

absl::StatusOr<int> CheckProgramCommand(const Flags& flags) {
  LS_ASSIGN_OR_RETURN(Suppressions suppressions, Suppressions::Read(flags.suppressions));
  if (!flags.out.empty()) LS_RETURN_IF_ERROR(MakeFolders(flags.out));
  LS_ASSIGN_OR_RETURN(const std::unique_ptr<ProgramBench> bench,
                      ProgramBench::Open(flags, /*to_the_end=*/true, Interrupted));
  Shard total;
  const auto collect = [&]() -> absl::Status {
    for (;;) {
      LS_ASSIGN_OR_RETURN(const auto failing, bench->NextFailure());
      if (!failing) return absl::OkStatus();
      Finding& finding = total.findings.emplace_back(FindingOf(failing->call, failing->oracle));
      if (!flags.out.empty())
        LS_RETURN_IF_ERROR(WriteFinding(*bench, *failing, flags.out, finding));
    }
  };
  // What was found before an interrupt or an error is still told.
  const absl::Status status = collect();
  bench->progress.Clear();
  const Tally tally = bench->program().tally();
  for (const auto& [call, count] : tally.findings) {
    const Finding told = FindingOf(call, "reference");
    const auto known = std::ranges::find_if(
        total.findings, [&](const Finding& f) { return f.detail.starts_with(told.detail); });
    (known == total.findings.end() ? total.findings.emplace_back(told) : *known).count = count;
  }
  if (!status.ok() && total.findings.empty()) return status;
  if (!status.ok()) Warn(status.message());
  for (Finding& finding : total.findings) suppressions.Mute(finding, tally.target);
  total.cases = tally.calls;
  total.skipped = tally.calls - tally.checked;
  total.elements = {tally.elements, tally.judged};
  total.seconds = bench->progress.elapsed();
  if (tally.graphs > 0 || !total.findings.empty()) Print(total, tally, *bench, flags);
  const int code = ExitCodeFor(total.findings, suppressions);
  const std::string shortfall = bench->Shortfall(tally);
  if (code == kExitClean && !shortfall.empty()) return Invalid(shortfall);
  return code;
}

}  // namespace lockstep
