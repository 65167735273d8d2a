#include "tools/cli/shard.h"

#include <optional>

#include "absl/strings/numbers.h"
#include "compiler/base/names.h"

namespace lockstep {
namespace {

constexpr int64_t kMostShards = 1'000'000;

std::optional<Shard> IfInRange(int64_t index, int64_t count) {
  if (index < 0 || index >= count || count > kMostShards) return std::nullopt;
  return Shard{index, count};
}

// -1 if it is missing or no such number.
int Number(const Environment& environment, const char* name) {
  const auto found = environment.find(name);
  int number = 0;
  return found != environment.end() && absl::SimpleAtoi(found->second, &number) && number >= 0
             ? number
             : -1;
}

std::optional<Shard> InSlurmArray(const Environment& environment) {
  const int64_t id = Number(environment, "SLURM_ARRAY_TASK_ID");
  const int64_t count = Number(environment, "SLURM_ARRAY_TASK_COUNT");
  const int64_t first = std::max(Number(environment, "SLURM_ARRAY_TASK_MIN"), 0);
  const int64_t last = Number(environment, "SLURM_ARRAY_TASK_MAX");
  const int64_t step = std::max(Number(environment, "SLURM_ARRAY_TASK_STEP"), 1);
  const bool even = last < 0 || last - first == (count - 1) * step;
  return even && (id - first) % step == 0 ? IfInRange((id - first) / step, count) : std::nullopt;
}

}  // namespace

absl::StatusOr<Shard> ChooseShard(const std::string& flag, const Environment& environment) {
  if (!flag.empty()) {
    const std::vector<std::string> parts = Split(flag, '/');
    int64_t index = 0, count = 0;
    if (parts.size() == 2 && absl::SimpleAtoi(parts[0], &index) &&
        absl::SimpleAtoi(parts[1], &count)) {
      if (const auto shard = IfInRange(index, count)) return *shard;
    }
    return Invalid("--shard takes I/N with 0 <= I < N, not ", Quoted(flag));
  }
  if (environment.contains("SLURM_ARRAY_TASK_ID")) {
    if (const auto shard = InSlurmArray(environment)) return *shard;
    return Invalid(
        "the SLURM_ARRAY_TASK_ variables do not describe an evenly spaced array, such as "
        "--array=0-7; give --shard I/N");
  }
  if (environment.contains("JOB_COMPLETION_INDEX")) {
    // Kubernetes does not tell a pod how many there are.
    if (const auto shard = IfInRange(Number(environment, "JOB_COMPLETION_INDEX"),
                                     Number(environment, "JOB_COMPLETIONS")))
      return *shard;
    return Invalid(
        "JOB_COMPLETION_INDEX is set; set JOB_COMPLETIONS to the Job's `completions`, which must "
        "be above it, or give --shard I/N");
  }
  return Shard{};
}

}  // namespace lockstep
