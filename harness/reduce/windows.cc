#include "harness/reduce/windows.h"

#include <algorithm>
#include <map>

#include "compiler/ir/effects.h"
#include "compiler/ir/rewriter.h"
#include "harness/reduce/recording.h"

namespace lockstep {
namespace {

class Window {
 public:
  Window(const Graph& graph, const Aliases& aliases, Recording& recording)
      : graph_(graph), aliases_(aliases), recording_(recording) {}

  bool CanCopy(int i) const {
    const OpKind kind = graph_.nodes[i].kind();
    return kind != OpKind::kBackward && !aliases_.TouchesMutable(graph_, i);
  }

  absl::StatusOr<Graph> Around(int node, int depth) { return builder_.Finish(Copy(node, depth)); }

 private:
  Exprs Copy(int i, int depth) {
    if (copies_.contains(i)) return copies_[i];
    const Node& node = graph_.nodes[i];
    Exprs operands, results;
    if (node.op->is_leaf() || (depth > 0 && CanCopy(i))) {
      for (Value operand : node.operands)
        operands.push_back(Copy(operand.node, depth - 1)[operand.index]);
      return copies_[i] = builder_.Copy(node, operands);
    }
    for (const Result& result : node.results)
      results.push_back(
          builder_.Input(result.name, result.type, {}, recording_.ValuesOf({result})[0]));
    return copies_[i] = results;
  }

  const Graph& graph_;
  const Aliases& aliases_;
  Recording& recording_;
  Builder builder_;
  std::map<int, Exprs> copies_;
};

}  // namespace

std::optional<Case> OnlyOutput(const Case& c, int output) {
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
    Window window(c.graph, aliases, recording);
    if (c.graph.nodes[i].op->is_leaf() || !window.CanCopy(i)) continue;
    absl::StatusOr<Graph> graph = window.Around(i, depth);
    if (!graph.ok() || graph->CountOps() < depth || graph->CountOps() >= c.graph.CountOps())
      continue;
    ClearGradientFlags(*graph);
    windows.push_back({*std::move(graph), c.conditions});
  }
  return windows;
}

}  // namespace lockstep
