// Turns a legalised graph into ONNX nodes.

#ifndef LOCKSTEP_COMPILER_ONNX_WRITER_H_
#define LOCKSTEP_COMPILER_ONNX_WRITER_H_

#include <map>
#include <string>

#include "compiler/ir/graph.h"
#include "compiler/onnx/model.h"

namespace lockstep::onnx {

// `opsets` are those to write for. `foreign` has the unpacked payload of each foreign node, by the
// payload's text. The result has the graph, the functions that it calls, and their opsets.
absl::StatusOr<ModelProto> WriteModel(const Graph& graph, const Opsets& opsets,
                                      const std::map<std::string, ModelProto>& foreign);

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_WRITER_H_
