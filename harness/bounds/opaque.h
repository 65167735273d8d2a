// Steps whose results come from running the op, since Lockstep has no definition of it or the
// target's own counts.

#ifndef LOCKSTEP_HARNESS_BOUNDS_OPAQUE_H_
#define LOCKSTEP_HARNESS_BOUNDS_OPAQUE_H_

#include "harness/bounds/bounds.h"

namespace lockstep {

// For a foreign op, or one that runs on the host. Nothing is known of its worst case, so only
// perturbed runs bound its results.
absl::StatusOr<Estimates> RunOpaque(const Graph& graph, const Node& node, Estimates in,
                                    const BoundsOptions& options, uint64_t step);

// Gives the specification's own answer to the elements of `result` that Lockstep's definition
// leaves undecided although their operands are exact.
absl::Status AskSpecification(const Graph& graph, const Node& node, const Estimates& in,
                              const BoundsOptions& options, Estimate& result);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BOUNDS_OPAQUE_H_
