#include "tools/cli/reduction.h"

#include "harness/triage/bug_report.h"
#include "harness/triage/recurrence.h"

namespace lockstep {
namespace {

constexpr double kSaveSeconds = 2;
// A larger case is saved only at the end, since each of its tensors would stay as a file.
constexpr int64_t kMostBytesToSaveEarly = 16 << 20;

bool IsWorthSavingEarly(const Case& c) {
  int64_t bytes = 0;
  for (const OpenCall& call : c.open ? c.open->calls : std::vector<OpenCall>()) {
    for (const auto& [name, argument] : call) bytes += argument.type.bytes();
  }
  return bytes <= kMostBytesToSaveEarly;
}

// Leaves the bisection of the result in `last`.
absl::StatusOr<ReduceResult> ReduceWithOracle(const Case& c, Prober& prober,
                                              const ReduceOptions& options, Bisection& last) {
  const absl::StatusOr<Bisection> first = BisectBeforeReducing(c, prober);
  if (prober.stopped()) return ReduceResult{.best = c, .stopped = true};
  LS_RETURN_IF_ERROR(first.status());
  // What uninitialised memory holds may differ in a draft, and then it is done again.
  prober.target().draft = c.open && c.conditions.failure.of_values();
  ReduceResult result = ReduceFailure(c, &*first, prober, options);
  if (std::exchange(prober.target().draft, false) && !result.stopped &&
      !(result.input_fails && Recurs(result.best, prober).value_or(false)))
    result = ReduceFailure(c, &*first, prober, options);
  if (!result.input_fails && !result.stopped)
    return Invalid("the failure is flaky: it did not show a second time");
  last = BisectCase(result.best, prober, {.assume_deterministic = true}).value_or(Bisection());
  result.best.conditions.culprits = last.culprits();
  return result;
}

absl::StatusOr<std::vector<std::string>> Report(const Case& best, const Bisection& bisection,
                                                const std::string& out, Prober& prober) {
  const Blame blame = bisection.blames.empty() ? Blame() : bisection.blames[0];
  LS_ASSIGN_OR_RETURN(
      const BugReport report,
      ComposeBugReport(best, blame.workaround, ShowChange(best, bisection, blame, prober), prober));
  return WriteBugReport(out.substr(0, out.rfind('.')), report);
}

}  // namespace

absl::StatusOr<ReducedCase> ReduceAndReport(const Case& c, const std::string& path,
                                            const ReductionSetup& how) {
  how.doing = "reducing";
  ReduceOptions options = {.should_stop = how.should_stop};
  ConsultTarget(how.prober.target(), options);
  options.on_improved = [&, saved_at = 0.0](const Case& best, int probes) mutable {
    how.doing = absl::StrCat(best.CountOps(), " of ", c.CountOps(), " ops after ",
                             Counted(probes, "probe"));
    if (how.progress.due()) how.progress.Show(how.doing);
    if (how.progress.elapsed() - saved_at < kSaveSeconds || !IsWorthSavingEarly(best)) return;
    how.save(best, /*last=*/false).IgnoreError();
    saved_at = how.progress.elapsed();
  };
  ReducedCase reduced;
  LS_ASSIGN_OR_RETURN(reduced.result,
                      how.with_test ? how.with_test(options)
                                    : ReduceWithOracle(c, how.prober, options, reduced.bisection));
  const ReduceResult& result = reduced.result;
  how.progress.Clear();
  if (!result.input_fails && how.with_test)
    return absl::CancelledError("stopped before the test had shown the failure");
  LS_ASSIGN_OR_RETURN(const std::string beside, how.save(result.best, /*last=*/true));
  if (!how.with_test && how.prober.target().Describe().wants_reports && !result.stopped) {
    how.doing = "running the script";
    const auto written = Report(result.best, reduced.bisection, path, how.prober);
    if (!absl::IsCancelled(written.status())) LS_RETURN_IF_ERROR(written.status());
    reduced.attachments = written.value_or(reduced.attachments);
    how.progress.Clear();
  }
  if (!beside.empty()) reduced.attachments.push_back(beside);
  return reduced;
}

absl::StatusOr<ReducedCase> ReduceCall(ProgramBench& bench, const ProgramBench::Failing& failing,
                                       const std::string& path, double seconds, Case& graph) {
  bench.doing = "finding the graph";
  LS_ASSIGN_OR_RETURN(const Case held, bench.Hold(failing));
  LS_ASSIGN_OR_RETURN(graph, bench.GraphOf(held));
  const auto should_stop = [&] { return Interrupted() || bench.progress.elapsed() > seconds; };
  const auto save = [&](const Case& best, bool) {
    const absl::StatusOr<std::string> beside = bench.Save(path, best);
    return absl::IsCancelled(beside.status()) ? "" : beside;
  };
  return ReduceAndReport(graph, path,
                         {bench.prober(), bench.progress, bench.doing, should_stop, save});
}

}  // namespace lockstep
