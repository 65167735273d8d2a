// Checks everything that the rest of the compiler assumes of a graph.

#ifndef LOCKSTEP_COMPILER_IR_VERIFIER_H_
#define LOCKSTEP_COMPILER_IR_VERIFIER_H_

#include "compiler/ir/graph.h"

namespace lockstep {

// Operands come before their users, types and attributes fit the ops, names are unique, writes have
// writable targets, and the effect edges are exactly those that the order of the nodes implies. The
// error names the node.
absl::Status Verify(const Graph& graph, const OpRegistry& ops = {});

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_IR_VERIFIER_H_
