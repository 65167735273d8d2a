// What a compile promises that no result would show. A breach is an Internal error.

#ifndef LOCKSTEP_HARNESS_LOCKSTEP_PROMISES_H_
#define LOCKSTEP_HARNESS_LOCKSTEP_PROMISES_H_

#include "compiler/compiler.h"

namespace lockstep {

// An oracle that turns a pass off would otherwise compare a compile with itself, and pass.
absl::Status CheckSwitchesHeld(const Config& config, bool training, const Trace& trace);

// The forward plan calls the source's host ops, in its order, and captures all else but the ops in
// custom_should_partition_ops. Its arena is no larger than its temporaries side by side.
absl::Status CheckForwardPlan(const Config& config, const Graph& source, const Trace& trace,
                              const Plan& plan);

// Each `asm` statement uses each of its operands once, or leaves out an immediate. An assembler
// accepts a wrong register of the right width, and only a GPU would show it.
absl::Status CheckAsmOperands(absl::string_view source);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_LOCKSTEP_PROMISES_H_
