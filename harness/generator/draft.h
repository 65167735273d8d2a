// A graph under construction, which grows in steps.
//
// A step adds any nodes to the builder, without checking for errors, and then calls Commit, which
// keeps them or takes them all back. Commit runs the new nodes on the reference, so that later
// steps can avoid values that have decayed into NaN or a constant. Those runs only steer choices:
// they do not follow a write into the other views of its memory.

#ifndef LOCKSTEP_HARNESS_GENERATOR_DRAFT_H_
#define LOCKSTEP_HARNESS_GENERATOR_DRAFT_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ir/expr.h"
#include "harness/generator/profile.h"
#include "harness/generator/values.h"

namespace lockstep {

class Draft {
 public:
  Draft(Builder& builder, Choices& choices, const Profile& profile)
      : builder_(builder), choices_(&choices), profile_(profile) {}

  Builder& builder() { return builder_; }
  Choices& choices() { return *choices_; }
  void set_choices(Choices& choices) { choices_ = &choices; }
  const Profile& profile() const { return profile_; }
  bool Allows(absl::string_view op) const { return profile_.Allows(*builder_.ops().Find(op)); }
  // The committed ops, not counting inputs and constants.
  int ops() const { return ops_; }

  // A committed value that `fits`, most likely a recent and lively one that nothing uses yet.
  std::optional<Expr> Find(absl::FunctionRef<bool(Expr)> fits);
  // The float value with the longest way back to an input that no gradient is seeded at yet.
  std::optional<Expr> TakeLoss();

  // Say what becomes of a value of this step: it is returned, or nothing ever uses it.
  void Return(Expr value) { marks_.push_back({value, Fate::kReturned}); }
  void Discard(Expr value) { marks_.push_back({value, Fate::kDiscarded}); }
  // This step's results may be much larger than their operands.
  void LetGrow() { may_grow_ = true; }

  // Keeps the step, cut short after `max_ops` ops. Returns false, and takes it back, if it failed,
  // added no op, left the profile or made a large tensor; if `picky`, also if it ends in a dull
  // value.
  bool Commit(int max_ops, bool picky);
  // Takes over, as they are and without running them, nodes that came from another graph.
  void Adopt();

  // What the graph should return: above all, the values that nothing uses.
  Exprs ChooseOutputs();

 private:
  enum class Fate : uint8_t { kUnused, kUsed, kReturned, kDiscarded };

  struct Facts {
    Tensor value;  // None if it was not computed.
    Health health = Health::kLively;
    Fate fate = Fate::kUnused;
    int gradient_depth = 0;  // The nodes on its longest differentiable path from an input.
  };

  Facts& facts(Value v) { return facts_[v.node][v.index]; }
  Expr At(Value v) { return {&builder_, v}; }
  Value RootOf(Value v) const;
  int Appeal(Value v);
  bool WithinBounds(const Node& node);
  std::vector<Facts> Study(const Node& node, bool run);
  bool EndsDull(int first);
  void Record(int first);

  Builder& builder_;
  Choices* choices_;
  const Profile& profile_;
  std::vector<std::vector<Facts>> facts_;  // For each result of each committed node.
  std::vector<Value> pool_;                // What Find looks through, oldest first.
  std::vector<std::pair<Expr, Fate>> marks_;
  int ops_ = 0;
  bool may_grow_ = false;
};

// Whether a gradient can flow from the node's results to its float operands.
bool PassesGradient(const Node& node);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_GENERATOR_DRAFT_H_
