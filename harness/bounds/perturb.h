// The primitive ops on estimates: one step of the baseline and of all perturbed runs together.

#ifndef LOCKSTEP_HARNESS_BOUNDS_PERTURB_H_
#define LOCKSTEP_HARNESS_BOUNDS_PERTURB_H_

#include "harness/bounds/estimate.h"

namespace lockstep {

// As EnclosePrimitive, with `rules.perturbed`. `step` is a number that no other step has.
Estimate PerturbPrimitive(const Graph& graph, const Node& node, Estimates in, const Rules& rules,
                          uint64_t step, Hazards& hazards);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BOUNDS_PERTURB_H_
