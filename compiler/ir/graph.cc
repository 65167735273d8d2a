#include "compiler/ir/graph.h"

#include <algorithm>

#include "compiler/base/names.h"

namespace lockstep {

std::vector<int> Graph::Inputs() const {
  std::vector<int> inputs;
  for (int i = 0; i < size(); ++i) {
    if (nodes[i].kind() == OpKind::kInput) inputs.push_back(i);
  }
  return inputs;
}

std::vector<int> Graph::GradientInputs() const {
  if (!Has(OpKind::kBackward)) return {};
  std::vector<int> inputs = Inputs();
  std::erase_if(inputs, [&](int i) { return !nodes[i].attrs.Flag("grad"); });
  return inputs;
}

std::vector<Tensor> Graph::InputData() const {
  std::vector<Tensor> data;
  for (int i : Inputs()) data.push_back(nodes[i].data);
  return data;
}

int Graph::CountOps() const {
  return static_cast<int>(
      std::count_if(nodes.begin(), nodes.end(), [](const Node& n) { return !n.op->is_leaf(); }));
}

bool Graph::Has(OpKind kind) const {
  return std::any_of(nodes.begin(), nodes.end(), [&](const Node& n) { return n.kind() == kind; });
}

absl::Status CheckInputs(const Graph& graph, const std::vector<Tensor>& inputs) {
  const std::vector<int> nodes = graph.Inputs();
  if (nodes.size() != inputs.size())
    return Invalid("the graph takes ", nodes.size(), " inputs, not ", inputs.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = graph.nodes[nodes[i]];
    if (!inputs[i].has_value()) return Invalid("input ", Quoted(node.name()), " has no value");
    if (inputs[i].type() != node.type()) {
      return Invalid("input ", Quoted(node.name()), " is ", ToString(node.type()),
                     ", but its value is ", ToString(inputs[i].type()));
    }
  }
  return absl::OkStatus();
}

Graph Reordered(Graph graph, const std::vector<int>& order) {
  LS_CHECK(order.size() == graph.nodes.size());
  std::vector<int> position(order.size());
  for (int i = 0; i < graph.size(); ++i) position[order[i]] = i;
  Graph result;
  result.nodes.reserve(order.size());
  for (int old : order) {
    Node& node = result.nodes.emplace_back(std::move(graph.nodes[old]));
    for (Value& operand : node.operands) operand.node = position[operand.node];
    for (int& earlier : node.after) earlier = position[earlier];
    std::sort(node.after.begin(), node.after.end());
  }
  for (Value output : graph.outputs)
    result.outputs.push_back({position[output.node], output.index});
  return result;
}

}  // namespace lockstep
