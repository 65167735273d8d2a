// Ops that are defined in terms of others, and replacing them by their definitions.

#ifndef LOCKSTEP_COMPILER_IR_DEFINITION_H_
#define LOCKSTEP_COMPILER_IR_DEFINITION_H_

#include "absl/functional/function_ref.h"
#include "compiler/ir/builder.h"

namespace lockstep {

// Whether Builder::Expand applies to this node.
bool HasDefinition(const Graph& graph, const Node& node);

// One step of the node's definition, as a graph with an input for each operand.
absl::StatusOr<Graph> DefinitionOf(const Graph& graph, const Node& node, const OpRegistry& ops);

using NodePredicate = absl::FunctionRef<bool(const Graph&, const Node&)>;

// Replaces each node that has a definition and satisfies `wanted` by that definition, and so on
// within it. New nodes record the outermost op as their source, and have `tag` in their names.
absl::StatusOr<Graph> InlineDefinitions(const Graph& graph, const OpRegistry& ops,
                                        absl::string_view tag, NodePredicate wanted);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_IR_DEFINITION_H_
