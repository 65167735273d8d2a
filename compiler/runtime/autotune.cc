#include "compiler/runtime/autotune.h"

#include <algorithm>

#include "compiler/base/hash.h"
#include "compiler/process/child.h"

namespace lockstep {
namespace {

constexpr int kMostLaunches = 20;
constexpr double kEnoughSeconds = 0.002;

absl::StatusOr<double> Time(Device& device, const Launcher& launch,
                            const std::vector<Span>& arguments) {
  double best = 1e9;
  const double start = Now();
  // The first launch pays for loading the code, so there are at least two.
  for (int i = 0; i < 2 || (i < kMostLaunches && Now() - start < kEnoughSeconds); ++i) {
    const double before = Now();
    LS_RETURN_IF_ERROR(launch(arguments));
    LS_RETURN_IF_ERROR(device.Synchronize());
    best = std::min(best, Now() - before);
  }
  return best;
}

}  // namespace

absl::StatusOr<int> PickFastest(Device& device, std::span<const Candidate> candidates,
                                const std::vector<int64_t>& parameter_bytes, int64_t seed) {
  std::vector<std::unique_ptr<Memory>> scratch;
  std::vector<Span> arguments;
  for (int64_t bytes : seed == 0 ? parameter_bytes : std::vector<int64_t>{}) {
    LS_ASSIGN_OR_RETURN(scratch.emplace_back(), device.Allocate(bytes));
    arguments.push_back({scratch.back().get(), 0, bytes});
    LS_RETURN_IF_ERROR(device.Upload(arguments.back(), Tensor({DType::kU8, {bytes}}).data()));
  }
  std::vector<double> seconds;
  for (const Candidate& candidate : candidates) {
    if (seed != 0) {
      seconds.push_back(static_cast<double>(StableHash(candidate.layout, seed + seconds.size())));
    } else {
      LS_ASSIGN_OR_RETURN(seconds.emplace_back(), Time(device, candidate.launch, arguments));
    }
  }
  return static_cast<int>(std::ranges::min_element(seconds) - seconds.begin());
}

}  // namespace lockstep
