// What a compiler that promises no particular bits may return for a graph: a run in f64, and for
// each element of it a radius.
//
// An element is exact if every step to it is, as with small integers in floats. It is open if the
// usual specifications leave it so. The radius of any other is found in one of two ways:
//
// - The worst case, derived from the steps that lead there. It is sound and cheap, but outgrows the
//   values within a few layers, and leaves open whatever follows a comparison that could tip.
// - The spread of perturbed runs (estimate.h), which grows as real errors do.

#ifndef LOCKSTEP_HARNESS_BOUNDS_BOUNDS_H_
#define LOCKSTEP_HARNESS_BOUNDS_BOUNDS_H_

#include <functional>
#include <vector>

#include "harness/bounds/estimate.h"

namespace lockstep {

struct Bounds {
  Estimates results;  // Outputs, then mutated inputs, then gradients.
  Hazards hazards;
};

// Runs a graph of one op, on its inputs' `data`.
using OpRunner = std::function<absl::StatusOr<std::vector<Tensor>>(const Graph&)>;

struct BoundsOptions {
  OpRegistry ops;
  bool extrema_keep_nan = true;
  bool perturbed = false;
  // With that, keeps the results that are only a convention, and marks them in the odd run.
  bool usual = false;
  // The target in its plainest form. It evaluates foreign ops.
  OpRunner plain;
  // Whether that form defines the ops, as eager PyTorch does. It then says what an op gives where
  // the operands are exact and rounding is not the question, as in 1.0 // 0.1.
  bool plain_is_specification = false;
};

// The graph has no random draw.
absl::StatusOr<Bounds> ComputeBounds(const Graph& graph, const std::vector<Tensor>& inputs,
                                     const BoundsOptions& options = {});

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BOUNDS_BOUNDS_H_
