// Guesses at the few ops that a failure needs, for when each probe is slow. All the guesses of a
// graph together cost about as much to compile as the graph does.

#ifndef LOCKSTEP_HARNESS_REDUCE_WINDOWS_H_
#define LOCKSTEP_HARNESS_REDUCE_WINDOWS_H_

#include <optional>
#include <vector>

#include "harness/case/case.h"

namespace lockstep {

// The case with only what output number `output` depends on, and no gradient.
std::optional<Case> OnlyOutput(const Case& c, int output);

// For each op that touches no written memory, a case of that op and of those up to `depth` - 1
// steps before it, on the values that they have in `c`. Each has `depth` ops or more.
std::vector<Case> WindowsOf(const Case& c, int depth);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REDUCE_WINDOWS_H_
