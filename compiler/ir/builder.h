// Builds graphs that are valid by construction.
//
//   Builder b;
//   Expr x = b.Input("x", {DType::kF32, {4, 8}});
//   absl::StatusOr<Graph> graph = b.Finish({b.Op("softmax", {x * 2}, {{"axis", -1}})});
//
// The first error sticks: later calls do nothing and return invalid Exprs, and Finish reports it.
// compiler/ir/expr.h has operators and shorthands.

#ifndef LOCKSTEP_COMPILER_IR_BUILDER_H_
#define LOCKSTEP_COMPILER_IR_BUILDER_H_

#include <deque>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"

namespace lockstep {

class Builder;

// A value in a graph that is being built. An invalid one has the type f32[].
class Expr {
 public:
  Expr() = default;
  Expr(Builder* builder, Value value) : builder_(builder), value_(value) {}

  bool valid() const { return value_.node >= 0; }
  Builder& builder() const { return *builder_; }
  Value value() const { return value_; }

  // References stay good until the builder finishes or rolls back.
  const TensorType& type() const;
  const Node& node() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return type().rank(); }
  int64_t elements() const { return type().elements(); }
  // A negative axis counts from the back. An axis that does not exist has size 1.
  int64_t dim(int64_t axis) const;

 private:
  Builder* builder_ = nullptr;
  Value value_;
};

// What a gradient rule is given. Results that received no gradient have zeros in `grads`.
struct Backprop {
  const Exprs& in;
  const Attrs& attrs;
  Expr out;   // The first result,
  Expr grad;  // and its gradient.
  const Exprs& grads;
};

class Builder {
 public:
  explicit Builder(OpRegistry ops = {}) : ops_(std::move(ops)) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  // Attributes: `grad` asks for its gradient; `strides` gives its layout in memory, in elements.
  Expr Input(std::string name, TensorType type, const Attrs& attrs = {}, Tensor data = {});
  Expr Constant(Tensor data);
  // Rank-0 constants.
  Expr Scalar(DType dtype, double value);
  Expr ScalarBits(DType dtype, Bits bits);

  // Adds an op and returns its first result, or all of them.
  Expr Op(absl::string_view name, const Exprs& operands, const Attrs& attrs = {});
  Exprs MultiOp(absl::string_view name, const Exprs& operands, const Attrs& attrs = {});
  Exprs Add(const OpDef& op, const Exprs& operands, const Attrs& attrs);
  // A foreign op's types cannot be inferred, so they are given.
  Exprs Foreign(const Exprs& operands, const Attrs& attrs, const Types& results);
  // A node of another graph, over operands of the same types as it had there. Results without a
  // name get one from the scope.
  Exprs Copy(Node node, const Exprs& operands);

  // Adds what one step of `op`'s definition says in place of the op itself: if it widens these
  // operands, what it means on the matrix unit or else the same op in f32 between casts; and
  // otherwise its decomposition.
  Exprs Expand(const OpDef& op, const Exprs& operands, const Attrs& attrs);

  // Values are named v0, v1, ...; after this call, `prefix`0, `prefix`1, ..., with `source` as
  // their Node::source. Finish makes names unique.
  void StartScope(std::string prefix, const OpDef* source = nullptr);
  void SetName(Expr value, std::string name);

  // Records an error unless `condition` holds. Returns whether the builder is still free of errors.
  bool Require(bool condition, absl::string_view message);
  void Fail(absl::Status status);
  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  Expr Invalid() { return {this, {}}; }

  int size() const { return static_cast<int>(nodes_.size()); }
  const Node& node(int i) const { return nodes_[i]; }
  const OpRegistry& ops() const { return ops_; }
  // Forgets all but the first `size` nodes, and any error.
  void RollBack(int size);
  // Why `target` cannot be written to in place, if it cannot.
  absl::Status CheckWritable(Expr target) const;

  // Hands over the graph, with its effect edges. The builder is empty afterwards.
  absl::StatusOr<Graph> Finish(const Exprs& outputs);

 private:
  Exprs Append(Node node, const Exprs& operands, const Types& results);
  Exprs Push(Node node, const Exprs& operands);
  bool CheckOperands(const Exprs& operands);

  OpRegistry ops_;
  std::deque<Node> nodes_;
  std::vector<int> view_depths_;
  absl::Status status_;
  std::string prefix_ = "v";
  int names_in_scope_ = 0;
  const OpDef* source_ = nullptr;
  int64_t next_stream_ = 0;
};

// Whether Builder::Expand would widen `op` on a first operand of this dtype.
inline bool Widens(const OpDef& op, DType dtype) { return op.widens && IsHalf(dtype); }

// The result types of an op, given normalised attributes. Not for leaves and foreign ops.
absl::StatusOr<Types> InferTypes(const OpRegistry& ops, const OpDef& op, const Types& operands,
                                 const Attrs& attrs);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_IR_BUILDER_H_
