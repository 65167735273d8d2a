// Golden files. Beside NAME.case, whose `expect` lines hold the bits for every backend, may lie
//
//   NAME.after-PASS   the IR after that pass
//   NAME.plan         the kernels, partitions and buffers
//   NAME.hip          the HIP text, without the prelude
//
// To add one, make an empty file of that name and run `tools/bazel run //golden:update`.

#ifndef LOCKSTEP_GOLDEN_GOLDEN_H_
#define LOCKSTEP_GOLDEN_GOLDEN_H_

#include <map>
#include <string>

#include "compiler/base/status.h"

namespace lockstep {

// For each of those files that exists, what it should hold.
absl::StatusOr<std::map<std::string, std::string>> ExpectedTexts(const std::string& case_path);

}  // namespace lockstep

#endif  // LOCKSTEP_GOLDEN_GOLDEN_H_
