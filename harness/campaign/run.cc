#include "harness/campaign/run.h"

#include <algorithm>

#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "compiler/workers/job.h"

namespace lockstep {

Origin OriginOf(const Target& target) {
  const Description& can = target.Describe();
  std::string declared = absl::StrCat(can.name, "\n", Join(can.ops), "\n", Join(can.dtypes), "\n",
                                      target.BatchSize({}, 1), " ", can.generated_share);
  for (const TargetSetting& setting : can.settings)
    absl::StrAppend(&declared, "\n", setting.name, "=", setting.fallback, Join(setting.samples));
  for (const Comparison& comparison : can.comparisons)
    absl::StrAppend(&declared, "\n", comparison.name, " ", comparison.period);
  return {BuildId(), can.version, Fingerprint(declared)};
}

std::string DescribeBatch(const Finding& finding) {
  if (finding.batch == 0) return "";
  return absl::StrCat("compiled together with ", finding.batch, " other graph",
                      finding.batch == 1 ? "" : "s", ", which its case holds");
}

std::string DescribeRate(const Finding& finding) {
  if (!finding.rate) return "";
  return absl::StrCat("failed in ", finding.rate->failures, " of ", finding.rate->runs, " replays");
}

std::vector<Finding> BySeverity(std::vector<Finding> findings) {
  std::ranges::sort(findings, {}, [](const Finding& f) {
    return std::tuple(!f.muted_by.empty(), f.failure.flaky, f.failure.rank(), f.queued,
                      f.first_case, f.file);
  });
  return findings;
}

int64_t CountMuted(const std::vector<Finding>& findings) {
  return std::ranges::count_if(findings, [](const Finding& f) { return !f.muted_by.empty(); });
}

void ElementCounts::Add(const std::vector<Judged>& results) {
  for (const Judged& result : results) Add(ElementCounts{result.elements, result.judged});
}

void ElementCounts::Add(const ElementCounts& more) {
  all += more.all;
  judged += more.judged;
}

void NoteMilestone(Shard& shard) {
  std::vector<Milestone>& timeline = shard.timeline;
  timeline.push_back({shard.seconds, shard.cases});
  if (timeline.size() <= kMostMilestones) return;
  const auto gap_without = [&](size_t i) {
    return timeline[i + 1].seconds - timeline[i - 1].seconds;
  };
  size_t least = 1;
  for (size_t i = 2; i + 1 < timeline.size(); ++i) {
    if (gap_without(i) < gap_without(least)) least = i;
  }
  timeline.erase(timeline.begin() + static_cast<ptrdiff_t>(least));
}

Shard Totals(const FuzzRun& run) {
  Shard total;
  for (const Shard& shard : run.shards) {
    total.cases += shard.cases;
    total.skipped += shard.skipped;
    if (!shard.elements) total.elements.reset();
    if (total.elements) total.elements->Add(*shard.elements);
    total.seconds += shard.seconds;
    if (total.replay_flags.empty()) total.replay_flags = shard.replay_flags;
    for (const auto& [name, count] : shard.reached) total.reached[name] += count;
    std::vector<Finding> findings = shard.findings;
    for (const Suspect& suspect : shard.queue) {
      findings.push_back(
          {.groups = {"queued " + suspect.oracle + ": " + suspect.failure.signature()},
           .oracle = suspect.oracle,
           .failure = suspect.failure,
           .file = suspect.file,
           .nodes = suspect.nodes,
           .detail = suspect.detail,
           .first_case = suspect.index,
           .build = run.spec.origin.build,
           .found_after_seconds = suspect.found_after_seconds,
           .target_version = run.spec.origin.target_version,
           .queued = true});
    }
    for (const Finding& finding : findings) {
      const auto same = std::ranges::find_if(
          total.findings, [&](const Finding& f) { return f.groups[0] == finding.groups[0]; });
      if (same == total.findings.end()) {
        total.findings.push_back(finding);
        continue;
      }
      const int64_t count = same->count + finding.count;
      // Reduced cases are about equally small, and the first is what an unsharded run keeps.
      const auto rank = [&](const Finding& f) {
        return std::pair(run.spec.triage ? 0 : f.nodes, f.first_case);
      };
      const int64_t first_case = std::min(same->first_case, finding.first_case);
      if (rank(finding) < rank(*same)) *same = finding;
      same->count = count;
      same->first_case = first_case;
    }
  }
  std::ranges::sort(total.findings, {}, &Finding::first_case);
  return total;
}

std::string DescribeDifference(const RunSpec& a, const RunSpec& b) {
  if (a.seed != b.seed) return absl::StrCat("--seed (", a.seed, ", not ", b.seed, ")");
  if (a.nodes != b.nodes) return "--nodes";
  if (a.ops != b.ops) return "--ops";
  if (a.dtypes != b.dtypes) return "--dtypes";
  if (a.oracles != b.oracles) return "--oracle";
  if (a.target != b.target) return "--target";
  if (a.triage != b.triage) return "--no-triage";
  if (a.guided != b.guided) return "--guidance";
  if (a.mutated != b.mutated) return "--mutate";
  if (a.preloaded != b.preloaded) return "--preload";
  if (a.tolerance != b.tolerance) return "--rtol or --atol";
  for (const auto& [name, value] : With(a.settings, b.settings)) {
    if (!a.settings.contains(name) || !b.settings.contains(name) || a.settings.at(name) != value)
      return "value of the setting " + name;
  }
  return "";
}

std::string DescribeDifference(const Origin& a, const Origin& b) {
  const bool both_old = a.generator.empty() && b.generator.empty();
  const auto differ = [&](const std::string& x, const std::string& y) {
    return x != y && !(both_old && (x.empty() || y.empty()));
  };
  const auto build = [](const Origin& origin) {
    return origin.build.empty() ? "an earlier one" : origin.build.substr(0, 12);
  };
  if (differ(a.build, b.build) || a.generator.empty() != b.generator.empty())
    return absl::StrCat("build of Lockstep (", build(a), ", not ", build(b), ")");
  if (differ(a.target_version, b.target_version))
    return absl::StrCat("version of the target (\"", a.target_version, "\", not \"",
                        b.target_version, "\")");
  if (a.generator != b.generator)
    return "generator (the target declares other ops, dtypes, oracles, defaults or batches)";
  return "";
}

absl::StatusOr<GeneratorOptions> GeneratorOptionsOf(const RunSpec& spec) {
  GeneratorOptions options = {spec.nodes, spec.ops};
  for (const std::string& name : spec.dtypes) {
    const std::optional<DType> dtype = DTypeNamed(name);
    if (!dtype)
      return Invalid("unknown dtype ", Quoted(name),
                     "; they are named like f32, bf16, i64, u8 and bool");
    options.dtypes.push_back(*dtype);
  }
  LS_RETURN_IF_ERROR(CheckGeneratorOptions(options));
  return options;
}

}  // namespace lockstep
