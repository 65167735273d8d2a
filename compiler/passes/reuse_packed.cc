#include <algorithm>

#include "compiler/ir/effects.h"
#include "compiler/ir/rewriter.h"
#include "compiler/passes/passes.h"

namespace lockstep {

absl::Status ReusePacked(Graph& graph, Gate& gate, const Context& context) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return node.is("pack"); }))
    return absl::OkStatus();
  const Aliases aliases(graph);
  // For each node, the last one that computes with its value.
  std::vector<int> last_use(graph.size());
  for (int i = 0; i < graph.size(); ++i) {
    for (Value operand : graph.nodes[i].operands) last_use[operand.node] = i;
  }
  Rewriter rewriter(graph, context.ops);
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    rewriter.Keep(i);
    if (!node.is("pack") || aliases.Mutable(i)) continue;
    const Node& permute = graph.producer(node.operands[0]);
    if (permute.kind() != OpKind::kPermute) continue;
    const Value value = permute.operands[0];
    if (graph.producer(value).kind() != OpKind::kPointwise || aliases.Mutable(value.node) ||
        last_use[value.node] < i || std::ranges::count(graph.outputs, value) > 0 ||
        !gate.Allow("reuse", node.name()))
      continue;
    rewriter.Begin(i, "r");
    rewriter.Remap(value,
                   Permute(rewriter.Map({i, 0}), InversePermutation(permute.attrs.Ints("perm"))));
  }
  LS_ASSIGN_OR_RETURN(graph, rewriter.Finish());
  return absl::OkStatus();
}

}  // namespace lockstep
