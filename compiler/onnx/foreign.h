// The payload of a foreign node: a whole ONNX model of that one node, in base64. The model's inputs
// and outputs are the foreign node's operands and results. It also holds the opsets and functions
// that the node needs, and its constants of types that Lockstep lacks.

#ifndef LOCKSTEP_COMPILER_ONNX_FOREIGN_H_
#define LOCKSTEP_COMPILER_ONNX_FOREIGN_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/onnx/model.h"

namespace lockstep::onnx {

// The values that a node reads, each once: its inputs, and what its subgraphs take from outside.
std::vector<std::string> ValuesReadBy(const NodeProto& node);

// `graph` holds the node, which comes from `source`.
absl::StatusOr<std::string> PackForeign(GraphProto graph, const ModelProto& source,
                                        const Opsets& source_opsets);
absl::StatusOr<ModelProto> UnpackForeign(const std::string& payload);

// Renames every value, also within subgraphs.
void Rename(GraphProto& graph, absl::FunctionRef<std::string(const std::string&)> rename);

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_FOREIGN_H_
