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
