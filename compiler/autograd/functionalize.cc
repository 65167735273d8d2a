#include "compiler/autograd/functionalize.h"

#include "compiler/ir/definition.h"
#include "compiler/ir/effects.h"
#include "compiler/ir/rewriter.h"

namespace lockstep {
namespace {

// The rewriter maps each root of written memory to its newest value. Views of it are made afresh
// at each use.
class Functionalizer {
 public:
  Functionalizer(const Graph& graph, const OpRegistry& ops, Faults faults)
      : graph_(graph), aliases_(graph), rewriter_(graph, ops), faults_(faults) {}

  absl::StatusOr<Graph> Run() {
    for (int i = 0; i < graph_.size(); ++i) {
      const Node& node = graph_.nodes[i];
      rewriter_.Begin(i, "f");
      Exprs operands;
      for (Value operand : node.operands) operands.push_back(Read(operand));
      if (node.kind() == OpKind::kCopyInto) {
        Write(node.operands[0], ExpandTo(operands[1], node.type().shape));
      } else {
        rewriter_.Keep(i, operands);
      }
    }
    rewriter_.builder().StartScope("final.");
    Exprs outputs;
    for (Value output : graph_.outputs) outputs.push_back(Read(output));
    for (int input : MutatedInputs(graph_)) outputs.push_back(Read({input, 0}));
    return rewriter_.Finish(outputs);
  }

 private:
  Expr Read(Value v) {
    const Node& node = graph_.producer(v);
    if (!aliases_.Mutable(v.node) || !node.op->aliases()) return rewriter_.Map(v);
    if (!node.op->is_view()) return Read(node.operands[0]);
    if (faults_(Fault::kStaleView) && node.kind() == OpKind::kPermute) return rewriter_.Map(v);
    return rewriter_.builder().Add(*node.op, {Read(node.operands[0])}, node.attrs)[0];
  }

  void Write(Value target, Expr value) {
    for (const Node* view; (view = &graph_.producer(target))->op->aliases();
         target = view->operands[0]) {
      const Value base = view->operands[0];
      if (view->kind() == OpKind::kReshape) value = Reshape(value, graph_.type(base).shape);
      if (view->kind() == OpKind::kPermute)
        value = Permute(value, InversePermutation(view->attrs.Ints("perm")));
      if (view->kind() == OpKind::kSlice)
        value = rewriter_.builder().Op("slice_update", {Read(base), value}, view->attrs);
    }
    rewriter_.Remap(target, value);
  }

  const Graph& graph_;
  const Aliases aliases_;
  Rewriter rewriter_;
  const Faults faults_;
};

}  // namespace

absl::StatusOr<Graph> Functionalize(const Graph& graph, const OpRegistry& ops, Faults faults) {
  LS_ASSIGN_OR_RETURN(const Graph copies,
                      InlineDefinitions(graph, ops, "w", [](const Graph&, const Node& node) {
                        return node.op->mutates;
                      }));
  return Functionalizer(copies, ops, faults).Run();
}

}  // namespace lockstep
