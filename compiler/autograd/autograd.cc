#include "compiler/autograd/autograd.h"

#include <algorithm>

#include "compiler/ir/definition.h"
#include "compiler/ir/effects.h"
#include "compiler/ir/rewriter.h"

namespace lockstep {
namespace {

bool HasFloatResult(const Node& node) {
  return std::any_of(node.results.begin(), node.results.end(),
                     [](const Result& r) { return IsFloat(r.type.dtype); });
}

// Exact, for a graph whose composites all have gradient rules.
std::vector<bool> CarriesGradient(const Graph& graph) {
  std::vector<bool> carries(graph.size());
  for (int input : graph.GradientInputs()) carries[input] = true;
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    const bool passes =
        node.op->gradient || node.kind() == OpKind::kCustom || node.kind() == OpKind::kBackward;
    if (!passes || !HasFloatResult(node)) continue;
    carries[i] = std::any_of(node.operands.begin(), node.operands.end(),
                             [&](Value v) { return carries[v.node]; });
  }
  return carries;
}

class Differentiator {
 public:
  Differentiator(const Graph& graph, const OpRegistry& ops, Faults faults)
      : graph_(graph), carries_(CarriesGradient(graph)), rewriter_(graph, ops), faults_(faults) {}

  absl::StatusOr<Graph> Run() {
    for (int i = 0; i < graph_.size(); ++i) {
      grads_.emplace_back(graph_.nodes[i].results.size());
      if (graph_.nodes[i].kind() == OpKind::kBackward) {
        rewriter_.Replace(i, {rewriter_.Operands(i)[0]});
      } else {
        rewriter_.Keep(i);
      }
    }
    for (int i = graph_.size() - 1; i >= 0; --i) {
      if (carries_[i] && !graph_.nodes[i].op->is_leaf()) LS_RETURN_IF_ERROR(Propagate(i));
    }
    Exprs outputs;
    for (Value output : graph_.outputs) outputs.push_back(rewriter_.Map(output));
    for (int input : graph_.GradientInputs()) {
      rewriter_.Begin(input, "g");
      outputs.push_back(GradientsOf(input)[0]);
    }
    LS_ASSIGN_OR_RETURN(const Graph joint, rewriter_.Finish(outputs));
    return KeepOnly(joint, LiveNodes(joint));
  }

 private:
  Exprs GradientsOf(int i) {
    Exprs grads = grads_[i];
    for (size_t k = 0; k < grads.size(); ++k) {
      if (!grads[k].valid())
        grads[k] = Full(rewriter_.builder(), graph_.nodes[i].results[k].type, 0);
    }
    return grads;
  }

  void Accumulate(Value v, Expr grad) {
    const TensorType& type = graph_.type(v);
    if (!carries_[v.node] || !grad.valid() || !IsFloat(type.dtype)) return;
    grad = SumTo(grad, type.shape);
    rewriter_.builder().Require(grad.type() == type, "a gradient rule gave the wrong type");
    Expr& sum = grads_[v.node][v.index];
    if (faults_(Fault::kGradientOverwritten) && graph_.producer(v).op->is_view()) sum = {};
    sum = sum.valid() ? sum + grad : grad;
  }

  absl::Status Propagate(int i) {
    const Node& node = graph_.nodes[i];
    const Exprs in = rewriter_.Begin(i, "g");
    if (node.kind() == OpKind::kBackward) {
      Accumulate(node.operands[0], grads_[i][0]);
      Accumulate(node.operands[0],
                 in.size() > 1 ? in[1] : Full(rewriter_.builder(), node.type(), 1));
      return absl::OkStatus();
    }
    if (std::none_of(grads_[i].begin(), grads_[i].end(), [](Expr g) { return g.valid(); }))
      return absl::OkStatus();
    if (!node.op->gradient)
      return Unsupported(node.op->name, " has no gradient; give it one, or detach its operands");
    const Exprs grads = GradientsOf(i);
    const Exprs contributions =
        node.op->gradient({in, node.attrs, rewriter_.Map({i, 0}), grads[0], grads});
    for (size_t k = 0; k < std::min(contributions.size(), in.size()); ++k)
      Accumulate(node.operands[k], contributions[k]);
    return Annotate(rewriter_.builder().status(), absl::StrCat("the gradient of ", node.op->name));
  }

  const Graph& graph_;
  const std::vector<bool> carries_;
  Rewriter rewriter_;
  const Faults faults_;
  std::vector<Exprs> grads_;
};

}  // namespace

absl::StatusOr<Graph> Differentiate(const Graph& graph, const OpRegistry& ops, Faults faults) {
  LS_ASSIGN_OR_RETURN(
      const Graph simple, InlineDefinitions(graph, ops, "a", [](const Graph& g, const Node& node) {
        if (node.op->lowered_whole && !HasFloatResult(node)) return false;
        return node.kind() != OpKind::kCustom &&
               (!node.op->gradient || Widens(*node.op, g.type(node.operands[0]).dtype));
      }));
  return Differentiator(simple, ops, faults).Run();
}

std::vector<bool> MayCarryGradient(const Graph& graph) {
  std::vector<bool> carries(graph.size());
  const std::vector<int> inputs = graph.GradientInputs();
  if (inputs.empty()) return carries;
  for (int input : inputs) carries[input] = true;
  const Aliases aliases(graph);
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    const bool fed = std::any_of(node.operands.begin(), node.operands.end(),
                                 [&](Value v) { return carries[v.node]; });
    if (HasFloatResult(node) && (fed || aliases.Mutable(i))) carries[i] = true;
  }
  return carries;
}

}  // namespace lockstep
