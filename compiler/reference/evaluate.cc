#include "compiler/reference/evaluate.h"

#include <algorithm>

#include "compiler/autograd/autograd.h"
#include "compiler/autograd/functionalize.h"
#include "compiler/base/names.h"
#include "compiler/ir/definition.h"
#include "compiler/ir/effects.h"
#include "compiler/ir/expr.h"
#include "compiler/reference/primitives.h"

namespace lockstep {
namespace {

using Tensors = std::vector<Tensor>;

absl::StatusOr<RunResult> RunDefinition(const Graph& graph, const Node& node,
                                        const Tensors& operands, const OpRegistry& ops) {
  LS_ASSIGN_OR_RETURN(const Graph definition, DefinitionOf(graph, node, ops));
  return Evaluate(definition, operands, ops);
}

// Tensors are never changed. A write gives the root of its target a new tensor, and views of
// written memory are worked out again at each read.
class Evaluator {
 public:
  Evaluator(const Graph& graph, const OpRegistry& ops)
      : graph_(graph), ops_(ops), aliases_(graph), values_(graph.size()), uses_(graph.size()) {
    for (const Node& node : graph.nodes) {
      for (Value operand : node.operands) ++uses_[operand.node];
    }
    for (Value output : graph.outputs) ++uses_[output.node];
  }

  absl::StatusOr<RunResult> Run(const Tensors& inputs, const NodeObserver& observer) {
    auto input = inputs.begin();
    for (int i = 0; i < graph_.size(); ++i) {
      const Node& node = graph_.nodes[i];
      if (node.kind() == OpKind::kInput) {
        values_[i] = {*input++};
      } else {
        LS_RETURN_IF_ERROR(Step(i));
      }
      if (observer) observer(i, node.op->aliases() ? Tensors{Read({i, 0})} : values_[i]);
      for (Value operand : node.operands) {
        if (--uses_[operand.node] == 0 && !aliases_.Mutable(operand.node))
          values_[operand.node].clear();
      }
    }
    RunResult result;
    for (Value output : graph_.outputs) result.outputs.push_back(Read(output));
    for (int i : graph_.Inputs()) {
      if (aliases_.Mutable(i)) result.mutated.push_back(Read({i, 0}));
    }
    return result;
  }

 private:
  absl::Status Step(int i) {
    const Node& node = graph_.nodes[i];
    LS_RETURN_IF_ERROR(CheckFitsInMemory(node.type().bytes()));
    if (aliases_.Mutable(i) && node.op->aliases() && !node.op->mutates) return absl::OkStatus();
    Tensors operands;
    for (Value operand : node.operands) operands.push_back(Read(operand));
    if (node.kind() == OpKind::kCopyInto) {
      Write(node.operands[0], BroadcastTo(operands[1], node.type().shape));
    } else if (node.op->mutates) {
      LS_ASSIGN_OR_RETURN(const RunResult result, RunDefinition(graph_, node, operands, ops_));
      Write(node.operands[0], result.outputs[0]);
    } else {
      LS_ASSIGN_OR_RETURN(values_[i], EvaluateNode(graph_, node, operands, ops_));
    }
    return absl::OkStatus();
  }

  Tensor Read(Value v) const {
    const Node& node = graph_.producer(v);
    if (!aliases_.Mutable(v.node) || !node.op->aliases()) return values_[v.node][v.index];
    const Tensor base = Read(node.operands[0]);
    return node.op->is_view() ? EvaluatePrimitive(node, {base}) : base;
  }

  void Write(Value target, Tensor value) {
    for (const Node* view; (view = &graph_.producer(target))->op->aliases();
         target = view->operands[0]) {
      if (view->op->is_view()) value = WriteThroughView(*view, Read(view->operands[0]), value);
    }
    values_[target.node][target.index] = std::move(value);
  }

  const Graph& graph_;
  const OpRegistry& ops_;
  const Aliases aliases_;
  std::vector<Tensors> values_;
  std::vector<int> uses_;
};

}  // namespace

absl::StatusOr<Tensors> EvaluateNode(const Graph& graph, const Node& node, const Tensors& operands,
                                     const OpRegistry& ops) {
  if (node.kind() == OpKind::kForeign) {
    return Unsupported("cannot run ", Quoted(node.attrs.Text("op")), " (node ", Quoted(node.name()),
                       ")");
  }
  if (HasDefinition(graph, node)) {
    LS_ASSIGN_OR_RETURN(RunResult result, RunDefinition(graph, node, operands, ops));
    return std::move(result.outputs);
  }
  if (node.kind() != OpKind::kCustom) return Tensors{EvaluatePrimitive(node, operands)};
  LS_ASSIGN_OR_RETURN(Tensor result, node.op->host(operands, node.attrs));
  if (result.type() != node.type())
    return Invalid(node.op->name, " returned ", ToString(result.type()), ", not ",
                   ToString(node.type()));
  return Tensors{std::move(result)};
}

absl::StatusOr<RunResult> Evaluate(const Graph& graph, const Tensors& inputs, const OpRegistry& ops,
                                   const NodeObserver& observer) {
  LS_RETURN_IF_ERROR(CheckInputs(graph, inputs));
  LS_ASSIGN_OR_RETURN(RunResult result, Evaluator(graph, ops).Run(inputs, observer));
  const auto gradients = std::ssize(graph.GradientInputs());
  if (gradients == 0) return result;
  LS_ASSIGN_OR_RETURN(Graph pure, Functionalize(graph, ops));
  pure.outputs.clear();
  LS_ASSIGN_OR_RETURN(const Graph joint, Differentiate(pure, ops));
  LS_ASSIGN_OR_RETURN(RunResult backward, Evaluator(joint, ops).Run(inputs, nullptr));
  result.gradients = std::move(backward.outputs);
  return result;
}

}  // namespace lockstep
