#include "harness/reduce/windows.h"

#include <algorithm>
#include <functional>
#include <map>

#include "compiler/ir/effects.h"
#include "compiler/ir/rewriter.h"
#include "harness/reduce/passes/open.h"
#include "harness/reduce/recording.h"

namespace lockstep {
namespace {

bool CanCopy(const Graph& graph, const Aliases& aliases, int i) {
  return graph.nodes[i].kind() != OpKind::kBackward && !aliases.TouchesMutable(graph, i);
}

absl::StatusOr<Graph> WindowAround(const Graph& graph, const Aliases& aliases, Recording& recording,
                                   int last, int depth) {
  Builder builder;
  std::map<int, Exprs> copies;
  const std::function<Exprs(int, int)> copy = [&](int i, int steps) {
    if (copies.contains(i)) return copies[i];
    const Node& node = graph.nodes[i];
    Exprs operands, results;
    if (node.op->is_leaf() || (steps > 0 && CanCopy(graph, aliases, i))) {
      for (Value operand : node.operands)
        operands.push_back(copy(operand.node, steps - 1)[operand.index]);
      return copies[i] = builder.Copy(node, operands);
    }
    for (const Result& result : node.results)
      results.push_back(
          builder.Input(result.name, result.type, {}, recording.ValuesOf({result})[0]));
    return copies[i] = results;
  };
  return builder.Finish(copy(last, depth));
}

}  // namespace

std::optional<Case> OnlyOutput(const Case& c, int output) {
  if (c.open) return OnlyOpenOutput(c, output);
  if (output >= std::ssize(c.graph.outputs)) return std::nullopt;
  Graph graph = c.graph;
  graph.outputs = {graph.outputs[output]};
  ClearGradientFlags(graph);
  // Not LiveNodes, which keeps every input, custom op and seed.
  const Aliases aliases(graph);
  std::vector<bool> keep(graph.size());
  const auto need = [&](Value v) { keep[v.node] = keep[aliases.Root(v).node] = true; };
  need(graph.outputs[0]);
  for (int i = graph.size() - 1; i >= 0; --i) {
    keep[i] = keep[i] || (graph.nodes[i].op->mutates && keep[aliases.Root({i, 0}).node]);
    if (keep[i]) std::ranges::for_each(graph.nodes[i].operands, need);
  }
  absl::StatusOr<Graph> part = KeepOnly(graph, keep);
  return part.ok() ? std::optional(Case{*std::move(part), c.conditions}) : std::nullopt;
}

std::vector<Case> WindowsOf(const Case& c, int depth) {
  Recording recording(c.graph, {});
  const Aliases aliases(c.graph);
  std::vector<Case> windows;
  for (int i = 0; i < c.graph.size() && recording.holds_all(); ++i) {
    if (c.graph.nodes[i].op->is_leaf() || !CanCopy(c.graph, aliases, i)) continue;
    absl::StatusOr<Graph> graph = WindowAround(c.graph, aliases, recording, i, depth);
    if (!graph.ok() || graph->CountOps() < depth || graph->CountOps() >= c.graph.CountOps())
      continue;
    ClearGradientFlags(*graph);
    windows.push_back({*std::move(graph), c.conditions});
  }
  return windows;
}

}  // namespace lockstep
