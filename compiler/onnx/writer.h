// Turns a legalised graph into ONNX nodes.

#ifndef LOCKSTEP_COMPILER_ONNX_WRITER_H_
#define LOCKSTEP_COMPILER_ONNX_WRITER_H_

#include <map>
#include <string>

#include "compiler/ir/graph.h"
#include "compiler/onnx/model.h"

namespace lockstep::onnx {

// `model` has the opsets to write for, and receives the graph and the functions that it calls.
// `foreign` has the unpacked payload of each foreign node, by the payload's text.
absl::Status WriteGraph(const Graph& graph, const std::map<std::string, Model>& foreign,
                        Model& model);

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_WRITER_H_
