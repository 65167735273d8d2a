// Decisions that a rounding error could tip. Noisy runs would meet each too rarely to show its
// effect, so the tipped runs force them all.

#ifndef LOCKSTEP_HARNESS_BOUNDS_TIPPING_H_
#define LOCKSTEP_HARNESS_BOUNDS_TIPPING_H_

#include "harness/bounds/estimate.h"

namespace lockstep {

// Whether the result of a pointwise op on operands of this dtype jumps as they move.
bool Jumps(const Node& node, DType operands);

// `x` with radii that also cover what earlier close calls may do to it.
Estimate WithSwings(Estimate x);

// Tipped run `k` of such an op's operand, moved to an end of its radius where `close` says so.
Tensor Pushed(const Estimate& x, int k, const std::vector<bool>& close, double sign = 1);

// `x` with tipped runs in which neighbours in its order along the axis move towards each other.
Estimate Shuffled(Estimate x, int axis);

// Tipped run `k` of the op `sort_rank`, in which ties come in another order too.
Tensor TippedRanks(const Node& node, const Estimate& shuffled, int k);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BOUNDS_TIPPING_H_
