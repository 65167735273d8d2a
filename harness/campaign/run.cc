#include "harness/campaign/run.h"

#include <algorithm>

#include "compiler/base/names.h"

namespace lockstep {

Shard Totals(const FuzzRun& run) {
  Shard total;
  for (const Shard& shard : run.shards) {
    total.cases += shard.cases;
    total.skipped += shard.skipped;
    total.seconds += shard.seconds;
    for (const auto& [name, count] : shard.reached) total.reached[name] += count;
    for (const Finding& finding : shard.findings) {
      const auto same = std::ranges::find_if(
          total.findings, [&](const Finding& f) { return f.groups[0] == finding.groups[0]; });
      if (same == total.findings.end()) {
        total.findings.push_back(finding);
        continue;
      }
      const int64_t count = same->count + finding.count;
      if (finding.first_case < same->first_case) *same = finding;
      same->count = count;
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
  if (a.mutated != b.mutated) return "--mutate";
  for (const auto& [name, value] : With(a.settings, b.settings)) {
    if (!a.settings.contains(name) || !b.settings.contains(name) || a.settings.at(name) != value)
      return "value of the setting " + name;
  }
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

void ApplySettings(const Settings& settings, Conditions& conditions) {
  for (const auto& [name, value] : settings) {
    conditions.settings.erase(name);
    if (name == "inject") {
      conditions.inject = value == "none" ? "" : value;
    } else {
      (name == "backend" ? conditions.backend
       : name == "gate"  ? conditions.gate
                         : conditions.settings[name]) = value;
    }
  }
}

}  // namespace lockstep
