// Passes that drop outputs and nodes, with recorded values in place of those that are still used.

#include <algorithm>
#include <numeric>

#include "harness/reduce/passes.h"

namespace lockstep {
namespace {

Moves NodeRanges(const Subject& subject, std::vector<int> nodes, const Excision& how) {
  return RangesOf(std::move(nodes), [&subject, how](std::vector<int> chosen) {
    Excision excision = how;
    excision.nodes = std::move(chosen);
    return Excise(subject, subject.graph(), excision);
  });
}

}  // namespace

Moves DropOutputs(Orphans orphans, const Subject& subject) {
  return {static_cast<int>(subject.graph().outputs.size()), true,
          [&subject, orphans](int begin, int end) {
            Graph graph = subject.graph();
            graph.outputs.erase(graph.outputs.end() - end, graph.outputs.end() - begin);
            return Excise(subject, std::move(graph), {.orphans = orphans});
          }};
}

Moves ReplaceOps(const Excision& how, const Subject& subject) {
  return NodeRanges(subject, OpsOf(subject.graph()), how);
}

// Keeps gradients flowing through what comes before the range.
Moves ReplaceOpsAndSeed(const Subject& subject) {
  const Graph& graph = subject.graph();
  if (graph.GradientInputs().empty()) return {};
  return RangesOf(OpsOf(graph), [&subject, &graph](std::vector<int> nodes) {
    const int first = nodes.back(), last = nodes.front();
    for (int i = last + 1; i < graph.size(); ++i) {
      if (graph.nodes[i].kind() != OpKind::kBackward) continue;
      const Value seeded = graph.nodes[i].operands[0];
      if (seeded.node >= first && seeded.node <= last) nodes.push_back(i);
    }
    return Excise(subject, graph, {.nodes = std::move(nodes), .orphans = Orphans::kReturnAndSeed});
  });
}

Moves ReturnInnerValue(const Subject& subject) {
  std::vector<Value> values;
  for (int node : OpsOf(subject.graph())) {
    for (int k = 0; k < std::ssize(subject.graph().nodes[node].results); ++k)
      values.push_back({node, k});
  }
  std::reverse(values.begin(), values.end());
  return EachOf(std::move(values), [&subject](Value value) {
    Graph graph = subject.graph();
    graph.outputs = {value};
    std::vector<int> later(graph.size() - value.node - 1);
    std::iota(later.begin(), later.end(), value.node + 1);
    return Excise(subject, std::move(graph), {.nodes = std::move(later)});
  });
}

Moves DropUnusedLeaves(const Subject& subject) {
  const std::vector<int> uses = CountUses(subject.graph());
  std::vector<int> leaves = LeavesOf(subject.graph());
  std::erase_if(leaves, [&](int leaf) { return uses[leaf] > 0; });
  return NodeRanges(subject, std::move(leaves), {});
}

}  // namespace lockstep
