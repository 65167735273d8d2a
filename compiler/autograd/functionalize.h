// Turns a graph with writes into one without.

#ifndef LOCKSTEP_COMPILER_AUTOGRAD_FUNCTIONALIZE_H_
#define LOCKSTEP_COMPILER_AUTOGRAD_FUNCTIONALIZE_H_

#include "compiler/faults/fault.h"
#include "compiler/ir/graph.h"

namespace lockstep {

// The result returns the graph's outputs, and then the final value of each input that was written.
absl::StatusOr<Graph> Functionalize(const Graph& graph, const OpRegistry& ops, Faults faults = {});

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_AUTOGRAD_FUNCTIONALIZE_H_
