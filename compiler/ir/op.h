// What an op is. Each is declared once, in compiler/ir/ops, with its attributes, its typing or its
// decomposition, its gradient, and what the generator, the error bounds and export ask about it.

#ifndef LOCKSTEP_COMPILER_IR_OP_H_
#define LOCKSTEP_COMPILER_IR_OP_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "compiler/ir/attrs.h"
#include "compiler/ir/matrix_unit.h"
#include "compiler/ir/scalar_op.h"
#include "compiler/ir/tensor.h"

namespace lockstep {

class Expr;
struct Backprop;
using Exprs = std::vector<Expr>;
using Types = std::vector<TensorType>;

// The reference evaluator and the lowering each implement the primitive kinds, on their own.
enum class OpKind : uint8_t {
  kInput,
  kConstant,
  kIota,
  kRand,
  kPointwise,
  // Views: the result is another way to address the operand's memory.
  kReshape,
  kPermute,
  kExpand,
  kSlice,
  // Rearrangements into new memory.
  kFlip,
  kPad,
  kConcat,
  kUnfold,
  kSliceUpdate,
  kGather,
  kScatter,
  kReduce,
  kScan,
  kRank,
  kMatmul,
  // Writes: they change their first operand, and return a view of it.
  kCopyInto,
  kScatterInto,
  kBackward,   // Seeds the gradient of a value, and returns a view of it.
  kComposite,  // Means what `decompose` builds.
  kCustom,     // A user's op. No pass looks inside it, removes it, or swaps it with another.
  kForeign,    // An imported op that Lockstep can keep and write back, but not run.
};

enum class Accepts : uint8_t { kAny, kNumbers, kFloats, kIntegers, kIntegersAndBool };

bool Accepted(Accepts accepts, DType dtype);

// Where to keep the first operand of an op that is NaN or infinite for some ordinary numbers.
enum class Domain : uint8_t { kAll, kPositive, kWithinOne, kAboveOne };

using InferFn = absl::StatusOr<TensorType> (*)(const struct OpDef&, const Types&, const Attrs&);
using DecomposeFn = std::function<Exprs(const Exprs&, const Attrs&)>;
using HostFn = std::function<absl::StatusOr<Tensor>(const std::vector<Tensor>&, const Attrs&)>;
// Returns one gradient for each operand; trailing ones may be left out, and Expr() stands for none.
// A gradient may still have the shape that its operand was broadcast to.
using GradientFn = std::function<Exprs(const Backprop&)>;

struct OpDef {
  std::string name;
  OpKind kind = OpKind::kComposite;
  int min_operands = 1;
  int max_operands = 0;             // 0: the same as min_operands.
  Accepts accepts = Accepts::kAny;  // The dtypes of the first operand.
  std::vector<AttrSpec> attrs;
  ScalarOp scalar = ScalarOp::kCopy;  // Of kPointwise and kReduce.
  bool mutates = false;               // Writes to its first operand, and returns a view of it.
  bool widens = false;                // Given f16 or bf16, computes in f32 and rounds once.
  // A composite that stays whole until lowering, which has a faster way to the same bits.
  bool lowered_whole = false;
  Domain domain = Domain::kAll;
  // If the second operand holds indices: the axis of the first that they run along.
  int (*indexed_axis)(const Attrs&) = nullptr;

  // Without `infer`, the result types are those of the decomposition.
  InferFn infer = nullptr;
  // Reports operands that it cannot take through Builder::Require. For a custom op this is the code
  // that runs on the device.
  DecomposeFn decompose;
  // What it means for f16 and bf16 on a matrix unit, in place of widening. Results in f32 are
  // rounded. It returns nothing for operands that it leaves to the usual definition.
  DecomposeFn on_unit;
  // Makes a custom op run on the host, between kernels.
  HostFn host;
  // Without one, a composite is differentiated through its decomposition, a custom op is an error,
  // and any other op stops the gradient.
  GradientFn gradient;
  // Of a pointwise primitive that ONNX lacks: a formula of other ops, for export. Unlike a
  // decomposition it need not give the same bits, only be accurate to a few ULPs.
  Expr (*stand_in)(const Exprs&) = nullptr;

  // Whether the result addresses the memory of the first operand.
  bool aliases() const { return is_view() || mutates || kind == OpKind::kBackward; }
  bool is_view() const { return kind >= OpKind::kReshape && kind <= OpKind::kSlice; }
  bool is_leaf() const { return kind == OpKind::kInput || kind == OpKind::kConstant; }
  // The first operand that is not a condition.
  int first_data_operand() const { return scalar == ScalarOp::kWhere ? 1 : 0; }
};

// Lockstep's own ops, with the custom ops under `demo::` that tests and the fuzzer use.
const std::vector<OpDef>& BuiltinOps();

// The built-in ops and a program's custom ones. It must outlive the graphs that use them.
class OpRegistry {
 public:
  // `op.name` is `ns::op` or `ns::op.overload`; the former means `ns::op.default`. The op needs
  // either `decompose`, or `host` and `infer`.
  absl::Status Register(OpDef op);

  // Null if there is none.
  const OpDef* Find(absl::string_view name) const;
  std::vector<std::string> Names() const;

  // The same ops, with the definitions that they have on that unit.
  OpRegistry On(MatrixUnit unit) const;
  MatrixUnit unit() const { return unit_; }

 private:
  MatrixUnit unit_ = MatrixUnit::kNone;
  std::vector<std::shared_ptr<const OpDef>> custom_;
};

// Whether `pattern` names `op`: by its whole name, or as `ns::op` for all of its overloads.
bool NamesOp(absl::string_view pattern, const OpDef& op);

// An InferFn: the result has the type of the first operand.
absl::StatusOr<TensorType> LikeFirstOperand(const OpDef& op, const Types& operands,
                                            const Attrs& attrs);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_IR_OP_H_
