// The definition of right: runs a graph one op at a time, as it is written. It shares only the ops'
// decompositions and the elementary functions with the compiler.

#ifndef LOCKSTEP_COMPILER_REFERENCE_EVALUATE_H_
#define LOCKSTEP_COMPILER_REFERENCE_EVALUATE_H_

#include <functional>
#include <vector>

#include "compiler/ir/graph.h"

namespace lockstep {

// Told each node's results as they are just after it has run.
using NodeObserver = std::function<void(int node, const std::vector<Tensor>& results)>;

// Leaves `inputs` as they are; what the graph wrote to them is in the result.
absl::StatusOr<RunResult> Evaluate(const Graph& graph, const std::vector<Tensor>& inputs,
                                   const OpRegistry& ops = {},
                                   const NodeObserver& observer = nullptr);

// The results of one node of `graph` that writes nothing, given its operands' values.
absl::StatusOr<std::vector<Tensor>> EvaluateNode(const Graph& graph, const Node& node,
                                                 const std::vector<Tensor>& operands,
                                                 const OpRegistry& ops = {});

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_REFERENCE_EVALUATE_H_
