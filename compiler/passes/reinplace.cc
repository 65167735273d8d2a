#include "compiler/ir/effects.h"
#include "compiler/ir/rewriter.h"
#include "compiler/passes/passes.h"

namespace lockstep {

absl::Status Reinplace(Graph& graph, Gate& gate, const Context& context) {
  if (!graph.Has(OpKind::kSliceUpdate) && !graph.Has(OpKind::kScatter)) return absl::OkStatus();
  const Aliases aliases(graph);
  std::vector<int> last_use(graph.size());
  for (int i = 0; i < graph.size(); ++i) {
    for (Value operand : graph.nodes[i].operands) last_use[aliases.Root(operand).node] = i;
  }
  if (!context.faults(Fault::kReinplaceLiveTensor)) {
    for (Value output : graph.outputs) last_use[aliases.Root(output).node] = graph.size();
  }
  const auto is_spare = [&](Value base, int user) {
    const Node& node = graph.producer(base);
    const OpDef& op = *node.op;
    // Widened zeros are cheaper to make again than to store and read back.
    if (node.is("cast") && graph.producer(node.operands[0]).kind() == OpKind::kExpand) return false;
    return !op.is_leaf() && !op.aliases() && op.kind != OpKind::kCustom &&
           !aliases.Mutable(base.node) && last_use[base.node] == user;
  };
  Rewriter rewriter(graph, context.ops);
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    const bool is_update = node.kind() == OpKind::kSliceUpdate || node.kind() == OpKind::kScatter;
    if (!is_update || !is_spare(node.operands[0], i) || !gate.Allow(node.op->name, node.name())) {
      rewriter.Keep(i);
      continue;
    }
    const Exprs in = rewriter.Begin(i, "i");
    if (node.kind() == OpKind::kScatter) {
      rewriter.Replace(i, {rewriter.builder().Op("scatter_", in, node.attrs)});
    } else {
      Apply("copy_", Apply("slice", in[0], node.attrs), in[1]);
      rewriter.Replace(i, {in[0]});
    }
  }
  LS_ASSIGN_OR_RETURN(graph, rewriter.Finish());
  return absl::OkStatus();
}

}  // namespace lockstep
