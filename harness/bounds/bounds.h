// What a compiler that promises no particular bits may return for a graph: a run in f64, and for
// each element of it a bound on the error, derived from the steps that lead there.
//
// An element is exact if every step to it is, as with small integers in floats. It is open if the
// usual specifications leave it so, or if a rounding error could tip a comparison on the way.

#ifndef LOCKSTEP_HARNESS_BOUNDS_BOUNDS_H_
#define LOCKSTEP_HARNESS_BOUNDS_BOUNDS_H_

#include <vector>

#include "harness/bounds/enclosure.h"

namespace lockstep {

struct Bounds {
  std::vector<Enclosure> results;  // Outputs, then mutated inputs, then gradients.
  Hazards hazards;
};

// The graph has no foreign op and no random draw.
absl::StatusOr<Bounds> ComputeBounds(const Graph& graph, const std::vector<Tensor>& inputs,
                                     const OpRegistry& ops = {}, bool extrema_keep_nan = true);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BOUNDS_BOUNDS_H_
