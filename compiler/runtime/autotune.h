// Picks the fastest of a kernel's launch configurations.

#ifndef LOCKSTEP_COMPILER_RUNTIME_AUTOTUNE_H_
#define LOCKSTEP_COMPILER_RUNTIME_AUTOTUNE_H_

#include <span>

#include "compiler/runtime/device.h"

namespace lockstep {

struct Candidate {
  Launcher launch;
  std::string layout;
};

// Times each on buffers of zeros. With a `seed`, timings are made up from it and nothing is run.
absl::StatusOr<int> PickFastest(Device& device, std::span<const Candidate> candidates,
                                const std::vector<int64_t>& parameter_bytes, int64_t seed);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_RUNTIME_AUTOTUNE_H_
