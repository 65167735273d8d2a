// `reduce`.

#include <future>
#include <mutex>
#include <nlohmann/json.hpp>

#include "compiler/base/names.h"
#include "compiler/onnx/export.h"
#include "compiler/process/child.h"
#include "harness/triage/triage.h"
#include "tools/cli/commands.h"
#include "tools/cli/models.h"
#include "tools/cli/reduction.h"
#include "tools/cli/scratch.h"
#include "tools/cli/summary.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

constexpr double kDefaultTimeoutSeconds = 600;

// Gives the user's command each candidate in the format of the input.
class UsersTest {
 public:
  UsersTest(const Flags& flags, Prober& prober, std::function<bool()> should_stop)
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

  absl::StatusOr<CommandResult> RunOn(const std::string& path) const {
    return RunCommand({"/bin/sh", "-c", flags_.test + " \"$1\"", "sh", path}, UsersEnvironment(),
                      prober_.options().timeout_seconds, should_stop_);
  }

  absl::StatusOr<CommandResult> last;

 private:
  absl::StatusOr<CommandResult> Run(const Case& candidate) {
    LS_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create(prober_.scratch()));
    const std::string given = ExtensionOf(flags_.arguments[0]);
    const std::string path =
        folder.path() + "/candidate" + (given == ".onnx" || given == ".mlir" ? given : ".case");
    {
      const std::scoped_lock one_at_a_time(saving_);
      LS_RETURN_IF_ERROR(SaveModel(path, candidate, {}, &prober_.target()));
    }
    return RunOn(path);
  }

  const Flags& flags_;
  Prober& prober_;
  std::mutex saving_;  // The target may have to write the file.
  std::function<bool()> should_stop_;
};

absl::StatusOr<ReduceResult> ReduceWithTest(const Case& c, const Flags& flags, Prober& prober,
                                            ReduceOptions options) {
  UsersTest test(flags, prober, options.should_stop);
  // The user's command may not be safe to run twice at once.
  options.jobs = std::max(flags.jobs, 1);
  ReduceResult result = ReduceCase(c, std::ref(test), options);
  if (result.input_fails || result.stopped) return result;
  LS_RETURN_IF_ERROR(test.last.status());
  if (const auto original = test.RunOn(AbsolutePath(flags.arguments[0]));
      original.ok() && original->exit_code == 0) {
    return Unsupported(
        flags.arguments[0],
        " fails the test, but no longer once Lockstep has read it and written it back");
  }
  return Invalid(
      flags.arguments[0], " does not fail: the test ",
      test.last->timed_out ? "timed out" : absl::StrCat("exits with ", test.last->exit_code),
      " on it, and 0 means interesting\n", Indented(test.last->output));
}

// Another runtime should get back the very ops that it was given, where the model allows that.
absl::StatusOr<Case> LoadForUsersTest(const Flags& flags, Target& target) {
  if (ExtensionOf(flags.arguments[0]) == ".onnx") {
    absl::StatusOr<Case> whole =
        LoadModel(flags.arguments[0], flags, {.keep_unsupported = true, .keep_every_node = true});
    if (whole.ok() && ExportOnnx(whole->graph).ok()) return whole;
  }
  return LoadModel(flags.arguments[0], flags,
                   {.keep_unsupported = true,
                    .target = IsModule(flags.arguments[0]) ? &target : nullptr,
                    .may_be_open = true});
}

// A result that the chosen format cannot hold is not lost, and overwrites nothing.
absl::Status SaveResult(const std::string& path, const Case& best, const InputFiles& inputs,
                        Target* writer) {
  const absl::Status saved = SaveModel(path, best, inputs, writer);
  std::string spare = path + ".case";
  for (int n = 2; FileExists(spare); ++n) spare = absl::StrCat(path, ".", n, ".case");
  return !saved.ok() && WriteCase(spare, best).ok()
             ? Annotate(saved, "the result is in " + spare + " instead")
             : saved;
}

int Tell(const Case& c, const ReducedCase& reduced, const Flags& flags) {
  const ReduceResult& result = reduced.result;
  const std::vector<std::string>& report = reduced.attachments;
  const int before = c.CountOps(), after = result.best.CountOps();
  if (flags.json) {
    PrintJson({{"nodes_before", before},
               {"nodes", after},
               {"probes", result.probes},
               {"stopped", result.stopped},
               {"case", flags.out},
               {"attachments", report},
               {"culprits", AsJson(result.best.conditions.culprits)}});
    return kExitClean;
  }
  Say(Counted(before, "op"), " to ", after, " in ", Counted(result.probes, "probe"),
      result.stopped ? ", stopped early" : "", ": ", flags.out, "\n");
  for (const Culprit& culprit : result.best.conditions.culprits)
    Say("  culprit: ", Describe(culprit), "\n");
  if (result.stopped) Say("  reduce that file to go on, and to get a culprit and any script\n");
  if (!report.empty()) Say("  report:  ", Join(report), "\n");
  return kExitClean;
}

absl::StatusOr<int> ReduceProgram(const Flags& flags, double seconds) {
  if (ExtensionOf(flags.out) != ".case" && !IsModule(flags.out))
    return Invalid("a program is reduced to a .case, or a JAX program also to a .mlir");
  LS_RETURN_IF_ERROR(CheckIsNoInput(flags.out, flags.program));
  LS_ASSIGN_OR_RETURN(const std::unique_ptr<ProgramBench> bench,
                      ProgramBench::Open(flags, /*to_the_end=*/false, Interrupted));
  LS_ASSIGN_OR_RETURN(const ProgramBench::Failing failing, bench->FirstFailure());
  if (!flags.json) Say(DescribeFailure(failing));
  std::fflush(stdout);
  Case graph;
  LS_ASSIGN_OR_RETURN(const ReducedCase reduced,
                      ReduceCall(*bench, failing, flags.out, seconds, graph));
  return Tell(graph, reduced, flags);
}

}  // namespace

absl::StatusOr<int> ReduceCommand(const Flags& given) {
  LS_RETURN_IF_ERROR(CheckSubject("reduce", given));
  LS_ASSIGN_OR_RETURN(const double seconds, ParseSeconds(given.time, 1e18));
  if (!given.program.empty()) return ReduceProgram(given, seconds);
  ReadLog reads;
  // Only its target can tell what the values within an open graph are.
  const auto is_open = [&] {
    return ReadGivenCase(given.arguments[0], given).value_or(Case()).open;
  };
  const bool needs_target = given.test.empty() || IsModule(given.arguments[0]) ||
                            (ExtensionOf(given.arguments[0]) == ".case" && is_open());
  LS_ASSIGN_OR_RETURN(const Flags flags,
                      needs_target ? WithTargetOf(given.arguments[0], given) : given);
  LS_RETURN_IF_ERROR(CheckOutputName(flags.out));
  LS_RETURN_IF_ERROR(CheckIsNoInput(flags.out, flags.arguments));
  Progress progress;
  std::string doing = "confirming the failure";
  const auto should_stop = [&] { return Interrupted() || progress.elapsed() > seconds; };
  LS_ASSIGN_OR_RETURN(Bench bench, OpenBench(flags, kDefaultTimeoutSeconds, [&] {
                        return Heartbeat(progress, doing)() || should_stop();
                      }));
  LS_ASSIGN_OR_RETURN(const Case c, flags.test.empty() ? LoadFailure(flags, bench.prober)
                                                       : LoadForUsersTest(flags, *bench.target));
  if (c.conditions.settings.contains(kSavedModel))
    return Unsupported(flags.arguments[0],
                       " fails only with the nodes that compute its shapes and constants, which a "
                       "reduction would fold. `bisect` names the culprit");
  const InputFiles inputs = InputsOf(flags, reads);
  LS_RETURN_IF_ERROR(CheckOutputFree(flags.out, c, inputs));
  const auto save = [&](const Case& best, bool last) -> absl::StatusOr<std::string> {
    LS_RETURN_IF_ERROR(
        (last ? SaveResult : SaveModel)(flags.out, best, inputs, bench.target.get()));
    return "";
  };
  ReductionSetup reduction = {bench.prober, progress, doing, should_stop, save};
  if (!flags.test.empty())
    reduction.with_test = [&](const ReduceOptions& options) {
      return ReduceWithTest(c, flags, bench.prober, options);
    };
  LS_ASSIGN_OR_RETURN(const ReducedCase reduced, ReduceAndReport(c, flags.out, reduction));
  return Tell(c, reduced, flags);
}
}  // namespace lockstep
