// Files that Lockstep names by itself and that users go on to edit. Each ends in a comment with a
// hash of the rest, which tells a file that may be written again from one that is somebody's work.

#ifndef LOCKSTEP_HARNESS_TRIAGE_SEALED_H_
#define LOCKSTEP_HARNESS_TRIAGE_SEALED_H_

#include <string>

#include "compiler/base/status.h"

namespace lockstep {

// Whether there is nothing at `path`, or a file as WriteSealed left it.
bool IsFreeOrSealed(const std::string& path);

// Writes the first of STEM.EXTENSION, STEM.2.EXTENSION, ... that is free or sealed, and returns its
// path. `extension` has its dot, and ends in .py or .md.
absl::StatusOr<std::string> WriteSealed(const std::string& stem, const std::string& extension,
                                        std::string text);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_TRIAGE_SEALED_H_
