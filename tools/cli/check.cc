// `check`.

#include "harness/campaign/run_folder.h"
#include "harness/target/outside.h"
#include "harness/triage/triage.h"
#include "tools/cli/commands.h"
#include "tools/cli/models.h"
#include "tools/cli/summary.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

constexpr double kDefaultTimeoutSeconds = 600;

absl::StatusOr<std::vector<std::string>> ModelsIn(const std::string& path) {
  if (!IsFolder(path)) return std::vector{path};
  std::vector<std::string> paths;
  if (IsRunFolder(path)) {
    LS_ASSIGN_OR_RETURN(const FuzzRun run, ReadRun(path));
    for (const Finding& finding : Totals(run).findings) paths.push_back(path + "/" + finding.file);
  } else {
    paths = ListFolder(path);
    std::erase_if(paths, [](const std::string& p) {
      return ExtensionOf(p) != ".case" && ExtensionOf(p) != ".onnx";
    });
  }
  if (paths.empty()) Warn(path + " holds no case, model or finding");
  return paths;
}

// A run's findings replay under its limits.
absl::StatusOr<Flags> FlagsFor(const std::string& argument, const Flags& flags) {
  if (!IsRunFolder(argument)) return flags;
  LS_ASSIGN_OR_RETURN(const FuzzRun run, ReadRun(argument));
  return WithLimitsOfRun(flags, Totals(run).replay_flags);
}

// Whether a pass says that the recorded failure is gone, and not merely that it was not looked for.
bool ReplaysAsRecorded(const Case& c, const Flags& flags) {
  const bool its_oracle =
      flags.oracles.empty() || std::ranges::count(flags.oracles, c.conditions.oracle) > 0;
  const bool lacks_limit =
      (c.conditions.signature == "hang" && flags.timeout.empty()) ||
      (c.conditions.signature == "crash: out of memory" && flags.memory.empty());
  return !c.conditions.signature.empty() && its_oracle && !lacks_limit && flags.backend.empty() &&
         flags.sets.empty() && flags.inputs.empty();
}

absl::Status CheckOne(const std::string& path, const Flags& flags, Prober& prober,
                      Suppressions& suppressions, Progress& progress, Shard& total,
                      std::vector<std::string>& fixed) {
  LS_ASSIGN_OR_RETURN(const Checked checked, CheckModel(path, flags, prober));
  const Case& c = checked.c;
  const Conditions& conditions = checked.c.conditions;
  ++total.cases;
  std::string line;
  if (checked.verdict.failed()) {
    total.findings.push_back(
        {.oracle = conditions.oracle,
         .signature = conditions.signature,
         .file = path,
         .nodes = c.graph.CountOps(),
         .culprits = conditions.culprits,
         .detail = checked.verdict.detail,
         .target_version =
             prober.target().outside() ? prober.target().outside()->capabilities().version : "",
         .ops = OpsIn(c.graph)});
    suppressions.Mute(total.findings.back(), IsOutside(flags.target) ? flags.target : "");
    line = (total.findings.back().muted_by.empty() ? "FAIL  " : "muted ") + path + ": " +
           DescribeFinding(total.findings.back(), "");
  } else if (checked.verdict.passed()) {
    if (ReplaysAsRecorded(c, flags)) fixed.push_back(path);
    line = (ReplaysAsRecorded(c, flags) ? "fixed " : "ok    ") + path + "\n";
  } else {
    ++total.skipped;
    line = "skip  " + path + ": " + checked.verdict.signature + "\n" +
           Indented(checked.verdict.detail);
  }
  progress.Clear();
  if (!flags.json) Say(line);
  std::fflush(stdout);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int> CheckCommand(const Flags& flags) {
  Progress progress;
  std::string doing;
  LS_ASSIGN_OR_RETURN(Suppressions suppressions, Suppressions::Read(flags.suppressions));
  // By target and limits. Each is opened once, and only if a case needs it.
  std::map<std::vector<std::string>, absl::StatusOr<Bench>> benches;
  Shard total;
  std::vector<std::string> fixed;
  const auto check = [&](const std::string& path, const Flags& limited) -> absl::Status {
    LS_ASSIGN_OR_RETURN(const Flags own, WithTargetOf(path, limited));
    const std::vector key = {own.target, own.timeout, own.memory};
    if (!benches.contains(key))
      benches.emplace(key, OpenBench(own, kDefaultTimeoutSeconds, Heartbeat(progress, doing)));
    absl::StatusOr<Bench>& bench = benches.at(key);
    return bench.ok() ? CheckOne(path, own, bench->prober, suppressions, progress, total, fixed)
                      : bench.status();
  };
  // One bad file does not hide what the others show.
  absl::Status error;
  for (const std::string& argument : flags.arguments) {
    const absl::StatusOr<std::vector<std::string>> paths = ModelsIn(argument);
    error.Update(paths.status());
    // ModelsIn has reported a run that cannot be read.
    const Flags limited = FlagsFor(argument, flags).value_or(flags);
    for (const std::string& path : paths.value_or(std::vector<std::string>{})) {
      doing = "checking " + FileNameOf(path) +
              (flags.backend.empty() && flags.target.empty()
                   ? " (a large model is faster with --backend host)"
                   : "");
      const absl::Status status = check(path, limited);
      if (absl::IsCancelled(status)) return status;
      if (!status.ok() && !error.ok()) Warn(status.message());
      error.Update(status);
    }
  }
  total.seconds = progress.elapsed();
  if (flags.json && total.cases > 0) {
    Json::Members members = TotalsAsJson(total, "");
    members.emplace_back("fixed", fixed);
    Json::Object(members).Print();
  }
  LS_RETURN_IF_ERROR(error);
  if (total.cases == total.skipped) return Unsupported("no case was checked");
  return ExitCodeFor(total.findings, suppressions);
}

}  // namespace lockstep
