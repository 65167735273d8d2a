// Short ways to write small ONNX models in tests.

#ifndef LOCKSTEP_COMPILER_ONNX_TESTING_H_
#define LOCKSTEP_COMPILER_ONNX_TESTING_H_

#include <string>
#include <vector>

#include "compiler/onnx/model.h"

namespace lockstep::onnx {

// Its inputs and outputs have only names.
inline GraphProto MakeGraph(const std::vector<std::string>& inputs,
                            const std::vector<NodeProto>& nodes,
                            const std::vector<std::string>& outputs) {
  GraphProto graph;
  for (const std::string& name : inputs) graph.add_input()->set_name(name);
  for (const NodeProto& node : nodes) *graph.add_node() = node;
  for (const std::string& name : outputs) graph.add_output()->set_name(name);
  return graph;
}

inline ModelProto MakeModel(const GraphProto& graph, int opset) {
  ModelProto model;
  model.set_ir_version(8);
  *model.mutable_graph() = graph;
  SetOpsets({{"", opset}}, *model.mutable_opset_import());
  return model;
}

// Without a value.
inline AttributeProto EmptyAttribute(const std::string& name, AttributeProto::AttributeType type) {
  AttributeProto attribute;
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

inline AttributeProto GraphAttribute(const std::string& name, const GraphProto& graph) {
  AttributeProto attribute = EmptyAttribute(name, AttributeProto::GRAPH);
  *attribute.mutable_g() = graph;
  return attribute;
}

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_TESTING_H_
