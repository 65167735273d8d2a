#include <algorithm>

#include "compiler/ir/effects.h"
#include "compiler/ir/rewriter.h"
#include "compiler/passes/passes.h"
#include "compiler/reference/primitives.h"

namespace lockstep {
namespace {

// Larger results are cheaper to compute on the device than to carry.
constexpr int64_t kMostFoldedElements = 4096;

bool WorthFolding(const Node& node, const std::vector<Tensor>& operands) {
  if (operands.empty() || node.op->mutates || node.kind() >= OpKind::kBackward) return false;
  int64_t elements = 0;
  for (const Tensor& operand : operands) {
    if (!operand.has_value() || operand.elements() > kMostFoldedElements) return false;
    elements += operand.elements();
  }
  return node.type().elements() <= std::min(elements, kMostFoldedElements);
}

}  // namespace

absl::Status FoldConstants(Graph& graph, Gate& gate, const Context& context) {
  const Aliases aliases(graph);
  std::vector<Tensor> known(graph.size());
  std::vector<bool> folded(graph.size());
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (node.kind() == OpKind::kConstant) known[i] = node.data;
    std::vector<Tensor> operands;
    for (Value operand : node.operands) operands.push_back(known[operand.node]);
    if (aliases.Mutable(i) && !context.faults(Fault::kFoldWrittenTensor)) continue;
    if (!WorthFolding(node, operands) || !gate.Allow("fold", node.name())) continue;
    known[i] = EvaluatePrimitive(node, operands);
    folded[i] = !aliases.Mutable(i);
  }
  if (gate.allowed() == 0) return absl::OkStatus();
  Rewriter rewriter(graph, context.ops);
  for (int i = 0; i < graph.size(); ++i) {
    if (folded[i]) {
      rewriter.Begin(i, "k");
      rewriter.Replace(i, {rewriter.builder().Constant(known[i])});
    } else {
      rewriter.Keep(i);
    }
  }
  LS_ASSIGN_OR_RETURN(graph, rewriter.Finish());
  return absl::OkStatus();
}

}  // namespace lockstep
