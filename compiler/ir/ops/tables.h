// The tables that together declare every built-in op, and what their entries share.

#ifndef LOCKSTEP_COMPILER_IR_OPS_TABLES_H_
#define LOCKSTEP_COMPILER_IR_OPS_TABLES_H_

#include <vector>

#include "compiler/ir/expr.h"

namespace lockstep {

std::vector<OpDef> SourceOps();
std::vector<OpDef> PointwiseOps();
std::vector<OpDef> ActivationOps();
std::vector<OpDef> MovementOps();
std::vector<OpDef> IndexingOps();
std::vector<OpDef> ReductionOps();
std::vector<OpDef> ContractionOps();
std::vector<OpDef> WindowOps();
std::vector<OpDef> NetworkOps();
std::vector<OpDef> EffectOps();

// What importers and other ops' definitions are written in. These are not among BuiltinOps(), which
// are generated and which adapters must know.
const std::vector<OpDef>& InternalOps();

absl::StatusOr<TensorType> InferMatmul(const OpDef& op, const Types& in, const Attrs& attrs);
// a times b in f32 or wider: on the builder's matrix unit if they are f16 or bf16.
Expr Product(Expr a, Expr b);
// `value` in the dtype of the products of `operand`.
inline Expr WidenedLike(Expr value, Expr operand) {
  return IsHalf(operand.dtype()) ? Cast(value, DType::kF32) : value;
}
// For an op whose decomposition also takes f16 and bf16, through Product.
inline OpDef AlsoOnUnit(OpDef op) {
  op.on_unit = op.decompose;
  return op;
}
// A scale of 0 stands for 1 / sqrt(features).
double AttentionScale(int64_t features, const Attrs& attrs);
// The scores of attention, scaled and masked, given the product of its queries and keys.
Expr MaskedScores(Expr product, const Exprs& in, const Attrs& attrs);

// The typing of scatter and scatter_.
absl::StatusOr<TensorType> InferScatter(const OpDef& op, const Types& in, const Attrs& attrs);
std::vector<AttrSpec> ScatterAttrs();

inline OpDef Within(Domain domain, OpDef op) {
  op.domain = domain;
  return op;
}

// For OpDef::indexed_axis.
inline int AxisAttr(const Attrs& attrs) { return attrs.axis(); }

// A composite op of floats that computes f16 and bf16 in f32.
inline OpDef FloatComposite(std::string name, int min_operands, int max_operands,
                            std::vector<AttrSpec> attrs, DecomposeFn decompose,
                            GradientFn gradient = nullptr) {
  return {.name = std::move(name),
          .min_operands = min_operands,
          .max_operands = max_operands,
          .accepts = Accepts::kFloats,
          .attrs = std::move(attrs),
          .widens = true,
          .decompose = std::move(decompose),
          .gradient = std::move(gradient)};
}

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_IR_OPS_TABLES_H_
