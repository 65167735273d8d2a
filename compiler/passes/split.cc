#include "compiler/passes/split.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "compiler/ir/effects.h"
#include "compiler/ir/rewriter.h"

namespace lockstep {
namespace {

bool IsCheap(const Node& node) {
  if (node.kind() == OpKind::kPointwise) return !IsElementary(node.op->scalar);
  return node.kind() >= OpKind::kIota && node.kind() <= OpKind::kUnfold;
}

class Splitter {
 public:
  Splitter(const Graph& joint, const Graph& source, const Context& context)
      : joint_(joint),
        context_(context),
        outputs_(std::ssize(source.outputs)),
        in_forward_(joint.size()),
        in_backward_(joint.size()) {
    const Aliases aliases(source);
    const std::vector<int> old_inputs = source.Inputs(), inputs = joint.Inputs();
    for (size_t k = 0; k < inputs.size(); ++k) {
      if (aliases.Mutable(old_inputs[k])) written_.push_back(inputs[k]);
    }
    MarkForward(source);
  }

  absl::StatusOr<Graphs> Run(Gate& gate) {
    MarkBackward(gate);
    LS_ASSIGN_OR_RETURN(Graph forward, Forward());
    LS_ASSIGN_OR_RETURN(Graph backward, Backward());
    return Graphs{std::move(forward), std::move(backward)};
  }

 private:
  int64_t first_gradient() const { return outputs_ + std::ssize(written_); }

  void MarkForward(const Graph& source) {
    // Custom ops are never removed or reordered, so the first ones are the source's own.
    auto custom = std::count_if(source.nodes.begin(), source.nodes.end(),
                                [](const Node& n) { return n.kind() == OpKind::kCustom; });
    for (int i = 0; i < joint_.size(); ++i) {
      const OpKind kind = joint_.nodes[i].kind();
      in_forward_[i] = kind == OpKind::kInput || (kind == OpKind::kCustom && custom-- > 0);
    }
    for (int k = 0; k < first_gradient(); ++k) in_forward_[joint_.outputs[k].node] = true;
    for (int i = joint_.size() - 1; i >= 0; --i) {
      if (!in_forward_[i]) continue;
      for (Value operand : joint_.nodes[i].operands) in_forward_[operand.node] = true;
    }
  }

  void MarkBackward(Gate& gate) {
    std::vector<bool> needed(joint_.size());
    for (size_t k = first_gradient(); k < joint_.outputs.size(); ++k)
      needed[joint_.outputs[k].node] = true;
    for (int i = joint_.size() - 1; i >= 0; --i) {
      const Node& node = joint_.nodes[i];
      if (!needed[i] && (in_forward_[i] || node.kind() != OpKind::kCustom)) continue;
      int64_t more_bytes = 0;
      for (Value operand : node.operands) {
        if (!needed[operand.node] && !joint_.producer(operand).op->is_leaf())
          more_bytes += joint_.type(operand).bytes();
      }
      in_backward_[i] = !in_forward_[i] || node.kind() == OpKind::kConstant ||
                        (IsCheap(node) && more_bytes <= node.type().bytes() &&
                         gate.Allow("recompute", node.name()));
      if (in_backward_[i]) {
        for (Value operand : node.operands) needed[operand.node] = true;
      } else {
        for (int k = 0; k < std::ssize(node.results); ++k) saved_.push_back({i, k});
      }
    }
    std::sort(saved_.begin(), saved_.end());
  }

  absl::StatusOr<Graph> Forward() const {
    Rewriter rewriter(joint_, context_.ops);
    for (int i = 0; i < joint_.size(); ++i) {
      if (in_forward_[i]) rewriter.Keep(i);
    }
    rewriter.builder().StartScope("kept.");
    const Aliases aliases(joint_);
    // The joint graph's inputs stand for their first values, which the writes below destroy.
    const auto kept = [&](Value v) {
      const bool overwritten = std::ranges::binary_search(written_, aliases.Root(v).node);
      return overwritten ? Apply("clone", rewriter.Map(v)) : rewriter.Map(v);
    };
    Exprs outputs, finals;
    for (int k = 0; k < first_gradient(); ++k)
      (k < outputs_ ? outputs : finals).push_back(kept(joint_.outputs[k]));
    for (Value v : saved_)
      outputs.push_back(context_.faults(Fault::kRecomputeAfterWrite) ? rewriter.Map(v) : kept(v));
    for (size_t k = 0; k < written_.size(); ++k)
      Apply("copy_", rewriter.Map({written_[k], 0}), finals[k]);
    return rewriter.Finish(outputs);
  }

  absl::StatusOr<Graph> Backward() const {
    Rewriter rewriter(joint_, context_.ops);
    for (Value v : saved_)
      rewriter.Remap(v, rewriter.builder().Input(joint_.name(v), joint_.type(v)));
    for (int i = 0; i < joint_.size(); ++i) {
      if (in_backward_[i]) rewriter.Keep(i);
    }
    Exprs gradients;
    for (size_t k = first_gradient(); k < joint_.outputs.size(); ++k)
      gradients.push_back(rewriter.Map(joint_.outputs[k]));
    return rewriter.Finish(gradients);
  }

  const Graph& joint_;
  const Context& context_;
  const int64_t outputs_;
  std::vector<int> written_;
  std::vector<bool> in_forward_, in_backward_;
  std::vector<Value> saved_;
};

}  // namespace

absl::StatusOr<Graphs> SplitJoint(const Graph& joint, const Graph& source, Gate& gate,
                                  const Context& context) {
  return Splitter(joint, source, context).Run(gate);
}

}  // namespace lockstep
