#include "compiler/onnx/foreign.h"

#include <set>

#include "absl/strings/escaping.h"
#include "compiler/onnx/decode.h"

namespace lockstep::onnx {
namespace {

// Visits `node` and all the nodes of its subgraphs.
void VisitNodes(const NodeProto& node, absl::FunctionRef<void(const NodeProto&)> visit) {
  visit(node);
  for (const AttributeProto& attribute : node.attribute()) {
    for (const NodeProto& inner : attribute.g().node()) VisitNodes(inner, visit);
  }
}

void AddCaptures(const GraphProto& graph, std::vector<std::string>& names) {
  std::set<std::string> own;
  const auto read = [&](const std::string& name) {
    if (!own.contains(name)) names.push_back(name);
  };
  for (const ValueInfoProto& input : graph.input()) own.insert(input.name());
  for (const TensorProto& tensor : graph.initializer()) own.insert(tensor.name());
  for (const NodeProto& node : graph.node()) {
    for (const std::string& name : ValuesReadBy(node)) read(name);
    own.insert(node.output().begin(), node.output().end());
  }
  for (const ValueInfoProto& output : graph.output()) read(output.name());
}

}  // namespace

std::vector<std::string> ValuesReadBy(const NodeProto& node) {
  std::vector<std::string> names(node.input().begin(), node.input().end());
  for (const AttributeProto& attribute : node.attribute()) {
    if (attribute.has_g()) AddCaptures(attribute.g(), names);
  }
  std::set<std::string> seen = {""};
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  return names;
}

absl::StatusOr<std::string> PackForeign(GraphProto graph, const ModelProto& source,
                                        const Opsets& source_opsets) {
  ModelProto model;
  model.set_ir_version(source.ir_version());
  *model.mutable_graph() = std::move(graph);
  Opsets opsets;
  std::map<std::string, const FunctionProto*> unused;
  for (const FunctionProto& function : source.functions())
    unused[FunctionKey(function)] = &function;
  for (std::vector pending = {&model.graph().node()}; !pending.empty();) {
    const Repeated<NodeProto>& body = *pending.back();
    pending.pop_back();
    for (const NodeProto& outer : body) {
      VisitNodes(outer, [&](const NodeProto& node) {
        if (const auto opset = source_opsets.find(node.domain()); opset != source_opsets.end())
          opsets.insert(*opset);
        if (const auto called = unused.extract(FunctionKey(node))) {
          *model.add_functions() = *called.mapped();
          pending.push_back(&called.mapped()->node());
        }
      });
    }
  }
  SetOpsets(opsets, *model.mutable_opset_import());
  LS_ASSIGN_OR_RETURN(const std::string bytes, EncodeModel(std::move(model)));
  return absl::Base64Escape(bytes);
}

absl::StatusOr<ModelProto> UnpackForeign(const std::string& payload) {
  std::string bytes;
  if (!absl::Base64Unescape(payload, &bytes)) return Invalid("its payload is not base64");
  return DecodeModel(bytes);
}

void Rename(GraphProto& graph, absl::FunctionRef<std::string(const std::string&)> rename) {
  const auto change = [&](std::string& name) {
    if (!name.empty()) name = rename(name);
  };
  for (auto* infos : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
    for (ValueInfoProto& info : *infos) change(*info.mutable_name());
  }
  for (TensorProto& tensor : *graph.mutable_initializer()) change(*tensor.mutable_name());
  for (NodeProto& node : *graph.mutable_node()) {
    for (std::string& name : *node.mutable_input()) change(name);
    for (std::string& name : *node.mutable_output()) change(name);
    for (AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) Rename(*attribute.mutable_g(), rename);
    }
  }
}

}  // namespace lockstep::onnx
