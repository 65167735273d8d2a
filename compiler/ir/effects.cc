#include "compiler/ir/effects.h"

#include <algorithm>

namespace lockstep {

Aliases::Aliases(const Graph& graph) : roots_(graph.size()), written_(graph.size()) {
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    roots_[i] = node.op->aliases() ? Root(node.operands[0]) : Value{i, 0};
    if (node.op->mutates) written_[roots_[i].node] = true;
  }
}

bool Aliases::TouchesMutable(const Graph& graph, int node) const {
  const std::vector<Value>& operands = graph.nodes[node].operands;
  return Mutable(node) ||
         std::any_of(operands.begin(), operands.end(), [&](Value v) { return Mutable(v.node); });
}

std::vector<int> MutatedInputs(const Graph& graph) {
  const Aliases aliases(graph);
  std::vector<int> inputs = graph.Inputs();
  std::erase_if(inputs, [&](int i) { return !aliases.Mutable(i); });
  return inputs;
}

std::vector<std::vector<int>> EffectEdges(const Graph& graph) {
  const Aliases aliases(graph);
  std::vector<std::vector<int>> edges(graph.size());
  std::vector<std::vector<int>> readers(graph.size());
  std::vector<int> last_write(graph.size(), -1);
  int last_custom = -1;
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (!ReadsOperands(node)) continue;
    std::vector<int>& after = edges[i];
    for (Value operand : node.operands) {
      if (!aliases.Mutable(operand.node)) continue;
      const int root = aliases.Root(operand).node;
      if (last_write[root] >= 0) after.push_back(last_write[root]);
      readers[root].push_back(i);
    }
    if (node.op->mutates) {
      const int root = aliases.Root({i, 0}).node;
      after.insert(after.end(), readers[root].begin(), readers[root].end());
      std::erase(after, i);
      readers[root].clear();
      last_write[root] = i;
    }
    if (node.kind() == OpKind::kCustom) {
      if (last_custom >= 0) after.push_back(last_custom);
      last_custom = i;
    }
    std::sort(after.begin(), after.end());
    after.erase(std::unique(after.begin(), after.end()), after.end());
  }
  return edges;
}

void AttachEffectEdges(Graph& graph) {
  std::vector<std::vector<int>> edges = EffectEdges(graph);
  for (int i = 0; i < graph.size(); ++i) graph.nodes[i].after = std::move(edges[i]);
}

}  // namespace lockstep
