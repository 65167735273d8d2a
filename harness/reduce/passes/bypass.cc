// Passes that make the users of a value use an earlier one.

#include <map>

#include "harness/reduce/excise.h"
#include "harness/reduce/passes.h"
#include "harness/reduce/refit.h"

namespace lockstep {
namespace {

constexpr size_t kMostAncestorsSearched = 64;

using Redirections = std::map<Value, Value>;

void Redirect(std::vector<Value>& values, const Redirections& redirections) {
  for (Value& value : values) {
    if (const auto found = redirections.find(value); found != redirections.end())
      value = found->second;
  }
}

Graph Redirected(Graph graph, const Redirections& redirections) {
  for (Node& node : graph.nodes) Redirect(node.operands, redirections);
  Redirect(graph.outputs, redirections);
  return graph;
}

// The nearest value of the same type that `value` is computed from. An op's result is preferred to
// a leaf, because it keeps a path through the graph.
std::optional<Value> AncestorLike(const Graph& graph, Value value) {
  std::optional<Value> leaf;
  std::vector<Value> queue = graph.producer(value).operands;
  for (size_t i = 0; i < queue.size() && i < kMostAncestorsSearched; ++i) {
    const Node& node = graph.producer(queue[i]);
    if (graph.type(queue[i]) == graph.type(value)) {
      if (!node.op->is_leaf()) return queue[i];
      if (!leaf) leaf = queue[i];
    }
    queue.insert(queue.end(), node.operands.begin(), node.operands.end());
  }
  return leaf;
}

std::optional<Case> Bypass(const Subject& subject, std::vector<int> nodes) {
  Graph graph = subject.graph();
  Redirections redirections;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    // So that the search for an ancestor skips what is already bypassed.
    Redirect(graph.nodes[*node].operands, redirections);
    for (int k = 0; k < std::ssize(graph.nodes[*node].results); ++k) {
      if (const std::optional<Value> ancestor = AncestorLike(graph, {*node, k}))
        redirections[{*node, k}] = *ancestor;
    }
  }
  return Excise(subject, Redirected(std::move(graph), redirections),
                {.nodes_if_unused = std::move(nodes), .orphans = Orphans::kReturn});
}

}  // namespace

Moves BypassNodes(const Subject& subject) {
  return RangesOf(OpsOf(subject.graph()),
                  [&subject](std::vector<int> nodes) { return Bypass(subject, std::move(nodes)); });
}

Moves BypassAndRetype(const Subject& subject) {
  std::vector<std::pair<int, Value>> shortcuts;
  for (int node : OpsOf(subject.graph())) {
    for (Value operand : subject.graph().nodes[node].operands)
      shortcuts.emplace_back(node, operand);
  }
  return EachOf(std::move(shortcuts), [&subject](std::pair<int, Value> shortcut) {
    const auto [node, operand] = shortcut;
    Redirections redirections;
    for (int k = 0; k < std::ssize(subject.graph().nodes[node].results); ++k)
      redirections[{node, k}] = operand;
    return Refit(subject, Redirected(subject.graph(), redirections), {.nodes = {node}});
  });
}

Moves ShareLeaves(const Subject& subject) {
  const Graph& graph = subject.graph();
  std::map<std::string, int> first_of_type;
  std::vector<Redirections> merges;
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (!node.op->is_leaf()) continue;
    const auto [first, is_new] = first_of_type.emplace(node.op->name + ToString(node.type()), i);
    if (!is_new) merges.push_back({{{i, 0}, {first->second, 0}}});
  }
  return EachOf(std::move(merges), [&subject](const Redirections& merge) {
    return Excise(subject, Redirected(subject.graph(), merge));
  });
}

}  // namespace lockstep
