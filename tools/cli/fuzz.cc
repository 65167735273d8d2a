// `fuzz` and `merge`.

#include <unistd.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "harness/campaign/campaign.h"
#include "harness/campaign/cases.h"
#include "tools/cli/commands.h"
#include "tools/cli/models.h"
#include "tools/cli/summary.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

constexpr double kDefaultSeconds = 30, kDefaultTimeoutSeconds = 60;

absl::StatusOr<Shard> ParseShard(const std::string& text) {
  Shard shard;
  const std::vector<std::string> parts = Split(text, '/');
  const bool numbers = parts.size() == 2 && absl::SimpleAtoi(parts[0], &shard.index) &&
                       absl::SimpleAtoi(parts[1], &shard.count);
  if (text.empty() ||
      (numbers && shard.index >= 0 && shard.index < shard.count && shard.count <= 1'000'000))
    return shard;
  return Invalid("--shard takes I/N with 0 <= I < N, not ", Quoted(text));
}

std::string ProgressLine(const Shard& shard, int64_t at_start, double elapsed,
                         const FuzzOptions& options) {
  const double rate = static_cast<double>(shard.cases - at_start) / elapsed;
  const int64_t cases_left = options.cases / shard.count - shard.cases;
  const double left = std::min(options.seconds - elapsed, static_cast<double>(cases_left) / rate);
  return absl::StrFormat(
      "%d cases, %.0f a second, %s%s", shard.cases, rate, CountFindings(shard.findings),
      left < 1e9
          ? ", " + absl::FormatDuration(absl::Seconds(std::max<int64_t>(std::llround(left), 0))) +
                " left"
          : "");
}

absl::StatusOr<int> Report(const FuzzRun& run, const std::string& folder, const Flags& flags,
                           Suppressions suppressions) {
  Shard total = Totals(run);
  for (Finding& finding : total.findings) suppressions.Mute(finding, run.spec.target);
  if (flags.json) {
    Json::Object(TotalsAsJson(total, folder, run.spec.target)).Print();
  } else {
    for (const Finding& finding : BySeverity(total.findings))
      Say(DescribeFinding(finding, folder + "/" + finding.file, total.replay_flags), "\n");
    Say(absl::StrFormat("%s in %.1f s, %s, in %s\n", Counted(total.cases, "case"), total.seconds,
                        CountFindings(total.findings), folder),
        DescribeReach(total, run.spec.target, flags.verbose));
  }
  if (total.cases == total.skipped) return Invalid("no case was checked");
  return ExitCodeFor(total.findings, suppressions);
}

}  // namespace

absl::StatusOr<int> FuzzCommand(const Flags& flags) {
  LS_ASSIGN_OR_RETURN(Bench bench, OpenBench(flags, kDefaultTimeoutSeconds));
  LS_ASSIGN_OR_RETURN(const Shard own, ParseShard(flags.shard));
  RunSpec spec = {flags.seed.value_or(0),
                  flags.nodes,
                  flags.ops,
                  flags.dtypes,
                  flags.oracles,
                  flags.target == "lockstep" ? "" : flags.target,
                  {},
                  !flags.no_triage};
  LS_ASSIGN_OR_RETURN(spec.settings, GivenSettings(flags, *bench.target));
  LS_RETURN_IF_ERROR(CaseSource::Create(spec).status());
  const bool unlimited = !flags.cases && !flags.findings && flags.time.empty();
  FuzzOptions options = {.cases = flags.cases.value_or(INT64_MAX),
                         .findings = flags.findings.value_or(unlimited ? 1 : INT64_MAX),
                         .command = flags.command_line};
  LS_ASSIGN_OR_RETURN(options.seconds,
                      ParseSeconds(flags.time, unlimited ? kDefaultSeconds : options.seconds));
  LS_ASSIGN_OR_RETURN(options.suppressions, Suppressions::Read(flags.suppressions));
  for (const std::string& path : flags.preloads) {
    LS_ASSIGN_OR_RETURN(const std::string content, ReadFile(path));
    spec.preloaded.push_back(Fingerprint(content));
  }
  for (const std::string& path : flags.mutate) {
    LS_ASSIGN_OR_RETURN(Case seed, LoadModel(path, flags));
    spec.mutated.push_back(Fingerprint(PrintCase({seed.graph})));
    options.seeds.push_back(std::move(seed.graph));
  }
  const std::string path =
      !flags.out.empty()
          ? flags.out
          : absl::StrCat("lockstep-run/",
                         absl::FormatTime("%Y%m%d-%H%M%S", absl::Now(), absl::LocalTimeZone()), "-",
                         getpid());
  LS_ASSIGN_OR_RETURN(const std::unique_ptr<RunFolder> folder, RunFolder::Lock(path));
  LS_ASSIGN_OR_RETURN(FuzzRun run, folder->Resume(spec, own.index, own.count));
  run.shards[0].replay_flags = ReplayFlags(flags);
  Progress progress;
  options.on_progress = [&, at_start = run.shards[0].cases](const Shard& shard) {
    if (progress.due()) progress.Show(ProgressLine(shard, at_start, progress.elapsed(), options));
  };
  LS_RETURN_IF_ERROR(Fuzz(run, *folder, bench.prober, options));
  progress.Clear();
  return Report(run, path, flags, options.suppressions);
}

absl::StatusOr<int> MergeCommand(const Flags& flags) {
  LS_ASSIGN_OR_RETURN(const Suppressions suppressions, Suppressions::Read(flags.suppressions));
  LS_ASSIGN_OR_RETURN(const FuzzRun run, MergeRuns(flags.arguments, flags.out));
  if (std::ssize(run.shards) < run.shards[0].count)
    Warn(absl::StrCat("this has ", run.shards.size(), " of ", run.shards[0].count, " shards"));
  return Report(run, flags.out, flags, suppressions);
}

}  // namespace lockstep
