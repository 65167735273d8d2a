// Turns a graph of primitives and custom ops into a plan with one step for each stored value.

#ifndef LOCKSTEP_COMPILER_LOWERING_LOWER_H_
#define LOCKSTEP_COMPILER_LOWERING_LOWER_H_

#include "compiler/gate/context.h"
#include "compiler/lowering/plan.h"

namespace lockstep {

absl::StatusOr<Plan> Lower(const Graph& graph, const Context& context);

// What `op` leaves every value unchanged with. For a float sum that is -0.
Bits ReductionIdentity(ScalarOp op, DType dtype);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_LOWERING_LOWER_H_
