// Reverse-mode differentiation. The graph that this builds defines every gradient's bits.

#ifndef LOCKSTEP_COMPILER_AUTOGRAD_AUTOGRAD_H_
#define LOCKSTEP_COMPILER_AUTOGRAD_AUTOGRAD_H_

#include <vector>

#include "compiler/faults/fault.h"
#include "compiler/ir/graph.h"

namespace lockstep {

// Takes a graph without writes, and returns the joint graph: the same inputs, and the same outputs
// followed by one gradient for each of GradientInputs(). Nodes are visited from last to first, and
// each contribution is added to the sum of those before it.
absl::StatusOr<Graph> Differentiate(const Graph& graph, const OpRegistry& ops, Faults faults = {});

// The nodes that a gradient might flow through. Rewriting one before differentiation could change
// the order in which contributions are summed, and so their bits.
std::vector<bool> MayCarryGradient(const Graph& graph);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_AUTOGRAD_AUTOGRAD_H_
