// `fuzz` and `merge`.

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "harness/campaign/campaign.h"
#include "harness/campaign/cases.h"
#include "harness/target/case_settings.h"
#include "tools/cli/commands.h"
#include "tools/cli/models.h"
#include "tools/cli/recorded.h"
#include "tools/cli/shard.h"
#include "tools/cli/summary.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

constexpr double kDefaultSeconds = 30;

std::string ProgressLine(const Shard& shard, int64_t at_start, double elapsed,
                         const FuzzOptions& options) {
  const double rate = static_cast<double>(shard.cases - at_start) / elapsed;
  const int64_t cases_left = options.cases / shard.count - shard.cases;
  const double left = std::min(options.seconds - elapsed, static_cast<double>(cases_left) / rate);
  return absl::StrFormat(
      "%s, %.*f a second, %s%s%s", Counted(shard.cases, "case"), rate < 10 ? 1 : 0, rate,
      CountFindings(shard.findings),
      shard.queue.empty() ? "" : absl::StrCat(", ", shard.queue.size(), " in triage"),
      left < 1e9
          ? ", " + absl::FormatDuration(absl::Seconds(std::max<int64_t>(std::llround(left), 0))) +
                " left"
          : "");
}

void Print(const Shard& total, const std::string& target, const std::string& folder,
           const Flags& flags) {
  if (flags.json) return PrintJson(TotalsAsJson(total, folder, target));
  Say(DescribeRun(total, target, folder, flags.verbose));
}

absl::StatusOr<int> Conclude(const FuzzRun& run, const std::string& folder, const Flags& flags,
                             Suppressions suppressions) {
  Shard total = Totals(run);
  for (Finding& finding : total.findings) suppressions.Mute(finding, run.spec.target);
  Print(total, run.spec.target, folder, flags);
  return ExitCodeFor(total, run.spec, suppressions);
}

absl::StatusOr<Case> LoadToMutate(const std::string& path, const Flags& flags, Target& target) {
  const bool of_target = target.Describe().generated_share > 0;
  LS_ASSIGN_OR_RETURN(
      Case c,
      LoadModel(path, flags, {.target = of_target ? &target : nullptr, .may_be_open = of_target}));
  if (c.open) LS_RETURN_IF_ERROR(LoadHeldValues(*c.open));
  return c;
}

absl::Status AdoptCorpus(const Flags& flags, Target& target, const Corpus& corpus) {
  LS_RETURN_IF_ERROR(MakeFolders(flags.corpus));
  for (const std::string& path : ListFolder(flags.corpus)) {
    if (ExtensionOf(path) != ".case") continue;
    LS_ASSIGN_OR_RETURN(const Case c, LoadToMutate(path, flags, target));
    LS_RETURN_IF_ERROR(corpus.Adopt(c, path));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int> FuzzCommand(const Flags& flags) {
  LS_ASSIGN_OR_RETURN(const Shard own, ChooseShard(flags.shard, CurrentEnvironment()));
  // The run asks often whether to stop, which keeps the progress line alive.
  std::function<void()> show_progress = [] {};

  LS_ASSIGN_OR_RETURN(Bench bench, OpenBench(WithLimitsOfRun(flags, {}), 0, [&, self = getpid()] {
                        if (getpid() == self) show_progress();
                        return Interrupted();
                      }));
  RunSpec spec = {flags.seed.value_or(0),
                  flags.nodes,
                  flags.ops,
                  flags.dtypes,
                  flags.oracles,
                  flags.target == kLockstepTarget ? "" : flags.target,
                  {},
                  !flags.no_triage};
  LS_ASSIGN_OR_RETURN(spec.settings, GivenSettings(flags, *bench.target));
  spec.tolerance = ToleranceIn(flags);
  spec.origin = OriginOf(*bench.target);
  LS_RETURN_IF_ERROR(CaseSource::Create(spec, *bench.target).status());
  const bool unlimited = !flags.cases && !flags.findings && flags.time.empty();
  FuzzOptions options = {.cases = flags.cases.value_or(INT64_MAX),
                         .findings = flags.findings.value_or(unlimited ? 1 : INT64_MAX),
                         .command = flags.command_line};
  LS_ASSIGN_OR_RETURN(options.seconds,
                      ParseSeconds(flags.time, unlimited ? kDefaultSeconds : options.seconds));
  LS_ASSIGN_OR_RETURN(options.suppressions, Suppressions::Read(flags.suppressions));
  LS_ASSIGN_OR_RETURN(options.preloads, PreloadsIn(flags));
  for (const Preload& preload : options.preloads) spec.preloaded.push_back(preload.fingerprint);
  for (const std::string& path : flags.mutate) {
    LS_ASSIGN_OR_RETURN(Case seed, LoadToMutate(path, flags, *bench.target));
    spec.mutated.push_back(Fingerprint(PrintCase({.graph = seed.graph, .open = seed.open})));
    options.seeds.push_back(std::move(seed));
  }
  spec.guided = IsGuided(flags);
  if (!flags.corpus.empty() && !spec.guided) return Invalid("--corpus needs --guidance on");
  if (spec.guided && !flags.mutate.empty())
    return Invalid("with --mutate only those models are mutated, so there is no corpus");
  const std::string path =
      !flags.out.empty()
          ? flags.out
          : absl::StrCat("lockstep-run/",
                         absl::FormatTime("%Y%m%d-%H%M%S", absl::Now(), absl::LocalTimeZone()), "-",
                         getpid());
  LS_ASSIGN_OR_RETURN(const std::unique_ptr<RunFolder> folder, RunFolder::Lock(path));
  LS_ASSIGN_OR_RETURN(FuzzRun run, folder->Resume(spec, own.index, own.count));
  const Corpus corpus(path, *bench.target, own.index, own.count);
  if (!flags.corpus.empty() && run.shards[0].cases == 0)
    LS_RETURN_IF_ERROR(AdoptCorpus(flags, *bench.target, corpus));
  run.shards[0].replay_flags = ReplayFlags(flags);
  for (const auto& [name, value] : NeedingConsent(spec.settings, *bench.target))
    run.shards[0].replay_flags.insert(run.shards[0].replay_flags.end(),
                                      {"--set", name + "=" + value});
  if (flags.shard.empty() && own.count > 1)
    Warn(absl::StrCat("this task is shard ", own.index, "/", own.count));
  Progress progress;
  show_progress = [&, at_start = run.shards[0].cases] {
    if (progress.due())
      progress.Show(ProgressLine(run.shards[0], at_start, progress.elapsed(), options));
  };
  absl::Status status = Fuzz(run, *folder, bench.prober, options);
  if (!flags.corpus.empty()) status.Update(corpus.Publish(flags.corpus));
  progress.Clear();
  if (status.ok()) return Conclude(run, path, flags, options.suppressions);
  if (run.shards[0].cases == 0) return status;
  // What could not be saved is at least shown.
  Print(Totals(run), run.spec.target, path, flags);
  return absl::Status(status.code(), absl::StrCat(status.message(), "\nthe run resumes with --out ",
                                                  ShellQuoted(path)));
}

absl::StatusOr<int> MergeCommand(const Flags& flags) {
  LS_ASSIGN_OR_RETURN(const Suppressions suppressions, Suppressions::Read(flags.suppressions));
  LS_ASSIGN_OR_RETURN(const FuzzRun run, MergeRuns(flags.arguments, flags.out));
  if (std::ssize(run.shards) < run.shards[0].count)
    Warn(absl::StrCat("this has ", run.shards.size(), " of ", run.shards[0].count, " shards"));
  return Conclude(run, flags.out, flags, suppressions);
}

}  // namespace lockstep
