// `reduce`.

#include <future>

#include "compiler/process/child.h"
#include "harness/triage/triage.h"
#include "tools/cli/commands.h"
#include "tools/cli/json.h"
#include "tools/cli/models.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

constexpr double kDefaultTimeoutSeconds = 600;
constexpr double kSaveSeconds = 2;

// Gives the user's command each candidate in the format of the input.
class OutsideTest {
 public:
  OutsideTest(const Flags& flags, const Prober& prober, std::function<bool()> should_stop)
      : flags_(flags), prober_(prober), should_stop_(std::move(should_stop)) {}

  std::vector<bool> operator()(const std::vector<Case>& candidates) {
    std::vector<std::future<absl::StatusOr<CommandResult>>> runs;
    for (const Case& candidate : candidates)
      runs.push_back(std::async(std::launch::async, [&] { return Run(candidate); }));
    std::vector<bool> interesting;
    for (auto& run : runs) {
      last = run.get();
      interesting.push_back(last.ok() && !last->timed_out && last->exit_code == 0);
    }
    return interesting;
  }

  absl::StatusOr<CommandResult> last;

 private:
  absl::StatusOr<CommandResult> Run(const Case& candidate) const {
    LS_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create(prober_.scratch()));
    const std::string path =
        folder.path() +
        (ExtensionOf(flags_.arguments[0]) == ".onnx" ? "/candidate.onnx" : "/candidate.case");
    LS_RETURN_IF_ERROR(SaveModel(path, candidate));
    return RunCommand({"/bin/sh", "-c", flags_.test + " \"$1\"", "sh", path}, CurrentEnvironment(),
                      prober_.options().timeout_seconds, should_stop_);
  }

  const Flags& flags_;
  const Prober& prober_;
  std::function<bool()> should_stop_;
};

absl::StatusOr<ReduceResult> ReduceWithTest(const Case& c, const Flags& flags, const Prober& prober,
                                            ReduceOptions options) {
  OutsideTest test(flags, prober, options.should_stop);
  // The user's command may not be safe to run twice at once.
  options.jobs = std::max(flags.jobs, 1);
  ReduceResult result = ReduceCase(c, std::ref(test), options);
  if (result.input_fails || result.stopped) return result;
  LS_RETURN_IF_ERROR(test.last.status());
  return Invalid(
      flags.arguments[0], " does not fail: the test ",
      test.last->timed_out ? "timed out" : absl::StrCat("exits with ", test.last->exit_code),
      " on it, and 0 means interesting\n", Indented(test.last->output));
}

absl::StatusOr<ReduceResult> ReduceWithOracle(const Case& c, Prober& prober,
                                              const ReduceOptions& options) {
  LS_ASSIGN_OR_RETURN(const Bisection first,
                      BisectCase(c, prober, {.assume_deterministic = true, .max_causes = 1}));
  ReduceResult result = ReduceFailure(c, &first, prober, options);
  if (!result.input_fails && !result.stopped)
    return Invalid("the failure is flaky: it did not show a second time");
  if (const auto last = BisectCase(result.best, prober, {.assume_deterministic = true}); last.ok())
    result.best.conditions.culprits = last->culprits();
  return result;
}

}  // namespace

absl::StatusOr<int> ReduceCommand(const Flags& flags) {
  LS_RETURN_IF_ERROR(CheckOutputName(flags.out));
  if (SameFile(flags.arguments[0], flags.out))
    return Invalid("reduce never changes its input; give -o another file");
  LS_ASSIGN_OR_RETURN(const double seconds, ParseSeconds(flags.time, 1e18));
  LS_ASSIGN_OR_RETURN(Bench bench, OpenBench(flags, kDefaultTimeoutSeconds));
  Progress progress;
  LS_ASSIGN_OR_RETURN(const Case c, flags.test.empty() ? LoadFailure(flags, bench.prober)
                                                       : LoadModel(flags.arguments[0], flags,
                                                                   {.keep_unsupported = true}));
  ReduceOptions options = {
      .should_stop = [&] { return Interrupted() || progress.elapsed() > seconds; }};
  options.on_improved = [&, saved_at = 0.0](const Case& best, int probes) mutable {
    if (progress.due())
      progress.Show(absl::StrCat(best.graph.CountOps(), " of ", c.graph.CountOps(), " ops after ",
                                 probes, " probes"));
    if (progress.elapsed() - saved_at < kSaveSeconds) return;
    SaveModel(flags.out, best).IgnoreError();
    saved_at = progress.elapsed();
  };
  LS_ASSIGN_OR_RETURN(const ReduceResult result,
                      flags.test.empty() ? ReduceWithOracle(c, bench.prober, options)
                                         : ReduceWithTest(c, flags, bench.prober, options));
  progress.Clear();
  if (const absl::Status saved = SaveModel(flags.out, result.best); !saved.ok()) {
    const bool kept = WriteCase(flags.out + ".case", result.best).ok();
    return Annotate(saved, kept ? "the result is in " + flags.out + ".case instead" : flags.out);
  }
  const int before = c.graph.CountOps(), after = result.best.graph.CountOps();
  if (flags.json) {
    Json::Object({{"nodes_before", before},
                  {"nodes", after},
                  {"probes", result.probes},
                  {"stopped", result.stopped},
                  {"case", flags.out},
                  {"culprits", result.best.conditions.culprits}})
        .Print();
    return kExitClean;
  }
  Say(before, " ops to ", after, " in ", result.probes, " probes",
      result.stopped ? ", stopped early" : "", ": ", flags.out, "\n");
  for (const Culprit& culprit : result.best.conditions.culprits)
    Say("  culprit: ", Describe(culprit), "\n");
  return kExitClean;
}

}  // namespace lockstep
