#include "compiler/ir/rewriter.h"
#include "harness/lockstep/steering.h"

namespace lockstep {
namespace {

absl::Status AddUnusedOp(Graph& graph, Gate& gate, const Context& context) {
  if (graph.outputs.empty() || !gate.Allow("add", graph.name(graph.outputs[0])))
    return absl::OkStatus();
  Rewriter rewriter(graph, context.ops);
  for (int i = 0; i < graph.size(); ++i) rewriter.Keep(i);
  rewriter.Begin(graph.outputs[0].node, "c");
  // After the first phase, the pipeline must open a composite op again.
  const Expr output = rewriter.Map(graph.outputs[0]);
  Apply(IsFloat(output.dtype()) ? "square" : "clone", output);
  LS_ASSIGN_OR_RETURN(graph, rewriter.Finish());
  return absl::OkStatus();
}

absl::Status AddAmongPrimitives(Graph& graph, Gate& gate, const Context& context) {
  for (const Node& node : graph.nodes) {
    if (node.kind() == OpKind::kComposite && !node.op->lowered_whole)
      return Internal("passes: a later phase is given a composite op\n", node.name());
  }
  return AddUnusedOp(graph, gate, context);
}

// One thing of one node, such that the graph stays valid.
bool Tamper(const Graph& graph, Node& node) {
  if (node.kind() == OpKind::kConstant && node.data.elements() > 0) {
    const Tensor before = std::exchange(node.data, node.data.Clone());
    node.data.set_bits(0, before.bits(0) == 0);
    return true;
  }
  if (!node.is("sub") && !node.is("div")) return false;
  auto& x = node.operands;
  if (x[0] == x[1] || graph.type(x[0]) != graph.type(x[1])) return false;
  std::swap(x[0], x[1]);
  return true;
}

}  // namespace

CompilerOptions WithIdlePasses(CompilerOptions options) {
  for (const std::string phase : {"pre_grad_passes", "joint_graph_passes", "post_grad_passes"})
    options.passes.push_back(
        {phase, "idle_in_" + phase, phase == "pre_grad_passes" ? AddUnusedOp : AddAmongPrimitives});
  return options;
}

absl::Status CheckPassesMustAsk(CompilerOptions options, const Graph& graph,
                                const std::string& name) {
  bool changed = false;
  const auto run = [&](Graph& own, Gate&, const Context&) {
    for (Node& node : own.nodes) changed = changed || Tamper(own, node);
    return absl::OkStatus();
  };
  options.config.gate.clear();
  options.config.site_log.clear();
  options.passes.push_back({"pre_grad_passes", "unruly", [](Graph&, Gate& gate, const Context&) {
                              gate.Allow("try", "it");
                              return Internal("it gives up");
                            }});
  if (Compiler(options).MakePlans(graph, {.name = name}).ok())
    return Internal("passes: the error of a pass goes unnoticed");
  options.passes.back().run = run;
  const absl::Status status = Compiler(options).MakePlans(graph, {.name = name}).status();
  if (!changed) return status;
  return status.ok() ? Internal("passes: a change without the gate goes unnoticed")
                     : absl::OkStatus();
}

}  // namespace lockstep
