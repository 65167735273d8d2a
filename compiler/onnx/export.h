// Writes a graph as an ONNX model. Importing the model gives a graph with the same results, bit for
// bit. docs/onnx.md says what other runtimes may compute differently.

#ifndef LOCKSTEP_COMPILER_ONNX_EXPORT_H_
#define LOCKSTEP_COMPILER_ONNX_EXPORT_H_

#include <string>

#include "compiler/ir/graph.h"

namespace lockstep {

// What becomes of the edges that ONNX leaves undefined, such as an integer division by zero.
enum class OnnxEdges : uint8_t {
  kSpelledOut,  // More ops give Lockstep's result there.
  kLeftOpen,    // A runtime under test meets the plain op.
};

// The model has the graph's inputs under their names, without their `data`. Its outputs are the
// graph's outputs, then the final values of the inputs that it writes to, then the gradients.
//
// It uses opset 20, or that of the graph's foreign nodes. What ONNX cannot say, such as a random
// draw or an op that runs on the host, gives an Unimplemented status that names the nodes.
absl::StatusOr<std::string> ExportOnnx(const Graph& graph, const OpRegistry& ops = {},
                                       OnnxEdges edges = OnnxEdges::kSpelledOut);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_ONNX_EXPORT_H_
