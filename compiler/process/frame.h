// Messages with a length and a checksum, so that a torn or foreign one is never taken for an
// answer.

#ifndef LOCKSTEP_COMPILER_PROCESS_FRAME_H_
#define LOCKSTEP_COMPILER_PROCESS_FRAME_H_

#include <cstdint>
#include <optional>
#include <string>

#include "compiler/base/status.h"

namespace lockstep {

inline constexpr uint64_t kMaxFrameBytes = uint64_t{1} << 32;

std::string Frame(absl::string_view payload);

// Removes the first frame from `buffer` and returns its payload, or nothing if it has not all
// arrived. Bytes that cannot start a frame are a DataLoss error.
absl::StatusOr<std::optional<std::string>> TakeFrame(std::string& buffer);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_PROCESS_FRAME_H_
