#include "compiler/onnx/foreign.h"

#include <set>

#include "absl/strings/escaping.h"

namespace lockstep::onnx {
namespace {

// Visits `node` and all the nodes of its subgraphs.
void VisitNodes(const NodeDef& node, absl::FunctionRef<void(const NodeDef&)> visit) {
  visit(node);
  for (const Attribute& attribute : node.attributes) {
    if (!attribute.graph) continue;
    for (const NodeDef& inner : attribute.graph->nodes) VisitNodes(inner, visit);
  }
}

void AddCaptures(const GraphDef& graph, std::vector<std::string>& names) {
  std::set<std::string> own;
  const auto read = [&](const std::string& name) {
    if (!own.contains(name)) names.push_back(name);
  };
  for (const ValueInfo& input : graph.inputs) own.insert(input.name);
  for (const StoredTensor& tensor : graph.initializers) own.insert(tensor.name);
  for (const NodeDef& node : graph.nodes) {
    for (const std::string& name : ValuesReadBy(node)) read(name);
    own.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const ValueInfo& output : graph.outputs) read(output.name);
}

}  // namespace

std::vector<std::string> ValuesReadBy(const NodeDef& node) {
  std::vector<std::string> names = node.inputs;
  for (const Attribute& attribute : node.attributes) {
    if (attribute.graph) AddCaptures(*attribute.graph, names);
  }
  std::set<std::string> seen = {""};
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  return names;
}

absl::StatusOr<std::string> PackForeign(GraphDef graph, const Model& source) {
  Model model = {.graph = std::move(graph), .ir_version = source.ir_version};
  std::map<std::string, const FunctionDef*> unused;
  for (const FunctionDef& function : source.functions) unused[FunctionKey(function)] = &function;
  for (std::vector<const GraphDef*> pending = {&model.graph}; !pending.empty();) {
    const GraphDef& body = *pending.back();
    pending.pop_back();
    for (const NodeDef& outer : body.nodes) {
      VisitNodes(outer, [&](const NodeDef& node) {
        if (const auto opset = source.opsets.find(node.domain); opset != source.opsets.end())
          model.opsets.insert(*opset);
        if (const auto called = unused.extract(FunctionKey(node))) {
          model.functions.push_back(*called.mapped());
          pending.push_back(&called.mapped()->body);
        }
      });
    }
  }
  LS_ASSIGN_OR_RETURN(const std::string bytes, EncodeModel(model));
  return absl::Base64Escape(bytes);
}

absl::StatusOr<Model> UnpackForeign(const std::string& payload) {
  std::string bytes;
  if (!absl::Base64Unescape(payload, &bytes)) return Invalid("its payload is not base64");
  return DecodeModel(bytes);
}

GraphDef Renamed(GraphDef graph, absl::FunctionRef<std::string(const std::string&)> rename) {
  const auto change = [&](std::string& name) {
    if (!name.empty()) name = rename(name);
  };
  for (std::vector<ValueInfo>* infos : {&graph.inputs, &graph.outputs, &graph.value_infos}) {
    for (ValueInfo& info : *infos) change(info.name);
  }
  for (StoredTensor& tensor : graph.initializers) change(tensor.name);
  for (NodeDef& node : graph.nodes) {
    for (std::string& name : node.inputs) change(name);
    for (std::string& name : node.outputs) change(name);
    for (Attribute& attribute : node.attributes) {
      if (attribute.graph)
        attribute = Attribute::OfGraph(attribute.name, Renamed(*attribute.graph, rename));
    }
  }
  return graph;
}

}  // namespace lockstep::onnx
