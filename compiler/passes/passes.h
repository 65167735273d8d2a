// The built-in passes over graphs. Each changes the graph only where `gate` allows it, and none
// changes a bit of what the graph computes.

#ifndef LOCKSTEP_COMPILER_PASSES_PASSES_H_
#define LOCKSTEP_COMPILER_PASSES_PASSES_H_

#include "compiler/gate/context.h"
#include "compiler/ir/graph.h"

namespace lockstep {

absl::Status RemoveDeadCode(Graph& graph, Gate& gate, const Context& context);

absl::Status FoldConstants(Graph& graph, Gate& gate, const Context& context);

absl::Status MergeEqualNodes(Graph& graph, Gate& gate, const Context& context);

// Makes the later users of a value read its packed copy, so that only the copy is stored.
absl::Status ReusePacked(Graph& graph, Gate& gate, const Context& context);

// Turns slice_update and scatter into writes where nothing reads the old tensor afterwards.
absl::Status Reinplace(Graph& graph, Gate& gate, const Context& context);

// Walks backwards and sinks each producer to just before its first user, or before the write that
// must follow it.
absl::Status ReorderForLocality(Graph& graph, Gate& gate, const Context& context);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_PASSES_PASSES_H_
