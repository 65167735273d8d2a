// Rewrites a graph, without changing a bit of its results, towards the ops and dtypes of forms.h.

#ifndef LOCKSTEP_COMPILER_ONNX_LEGALIZE_H_
#define LOCKSTEP_COMPILER_ONNX_LEGALIZE_H_

#include "compiler/ir/graph.h"

namespace lockstep::onnx {

// `graph` has no writes. Nodes that cannot be brought into a form stay as they are. Without
// `guard_edges`, results may change where ONNX does not define them.
absl::StatusOr<Graph> Legalize(const Graph& graph, const OpRegistry& ops, int opset,
                               bool guard_edges);

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_LEGALIZE_H_
