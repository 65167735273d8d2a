#include <algorithm>

#include "compiler/ir/effects.h"
#include "compiler/passes/passes.h"

namespace lockstep {
namespace {

// Marks the nodes that wait until something needs them. The return counts as a user.
std::vector<bool> ChooseSinking(const Graph& graph, Gate& gate) {
  std::vector<int> first_user(graph.size(), -1);
  for (Value output : graph.outputs) first_user[output.node] = graph.size();
  std::vector<bool> sinks(graph.size() + 1);
  int next = graph.size();
  for (int i = graph.size() - 1; i >= 0; --i) {
    const Node& node = graph.nodes[i];
    if (node.op->is_leaf()) continue;
    const bool pinned = node.op->mutates || node.kind() >= OpKind::kBackward || first_user[i] < 0;
    sinks[i] = !pinned && (first_user[i] != next || sinks[next]) && gate.Allow("sink", node.name());
    for (Value operand : node.operands) first_user[operand.node] = i;
    next = i;
  }
  return sinks;
}

std::vector<int> Predecessors(const Node& node, Faults faults) {
  std::vector<int> nodes = faults(Fault::kReorderPastWrite) ? std::vector<int>{} : node.after;
  for (Value operand : node.operands) nodes.push_back(operand.node);

  return nodes;
}

void RenumberDraws(Graph& graph) {
  Shape streams;
  for (const Node& node : graph.nodes) {
    if (node.kind() == OpKind::kRand) streams.push_back(node.attrs.Int("stream"));
  }
  std::sort(streams.begin(), streams.end());
  auto stream = streams.begin();
  for (Node& node : graph.nodes) {
    if (node.kind() == OpKind::kRand) node.attrs.Set({"stream", *stream++});
  }
}

}  // namespace

absl::Status ReorderForLocality(Graph& graph, Gate& gate, const Context& context) {
  const std::vector<bool> sinks = ChooseSinking(graph, gate);
  if (gate.allowed() == 0) return absl::OkStatus();
  std::vector<int> order, stack;
  std::vector<bool> opened(graph.size()), placed(graph.size());
  for (auto output = graph.outputs.rbegin(); output != graph.outputs.rend(); ++output)
    stack.push_back(output->node);
  for (int i = graph.size() - 1; i >= 0; --i) {
    if (!sinks[i] && !graph.nodes[i].op->is_leaf()) stack.push_back(i);
  }
  // Inputs must keep their order, so leaves go first.
  for (int i = graph.size() - 1; i >= 0; --i) {
    if (graph.nodes[i].op->is_leaf()) stack.push_back(i);
  }
  while (!stack.empty()) {
    const int i = stack.back();
    if (!opened[i]) {
      opened[i] = true;
      const std::vector<int> before = Predecessors(graph.nodes[i], context.faults);
      stack.insert(stack.end(), before.rbegin(), before.rend());
      continue;
    }
    stack.pop_back();
    if (!placed[i]) order.push_back(i);
    placed[i] = true;
  }
  graph = Reordered(std::move(graph), order);
  if (context.faults(Fault::kReorderPastWrite)) AttachEffectEdges(graph);
  if (context.faults(Fault::kReorderRenumbersDraws)) RenumberDraws(graph);
  return absl::OkStatus();
}

}  // namespace lockstep
