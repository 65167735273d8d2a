// How each ONNX op is said in Lockstep's ops: one table for each family, and the idioms that
// several families share. A rule covers every version of its op.

#ifndef LOCKSTEP_COMPILER_ONNX_RULES_RULES_H_
#define LOCKSTEP_COMPILER_ONNX_RULES_RULES_H_

#include <string>
#include <utility>
#include <vector>

#include "compiler/onnx/call.h"

namespace lockstep::onnx {

using Rule = Items (*)(Call&);
using Rules = std::vector<std::pair<std::string, Rule>>;

Rules ElementwiseRules();
Rules GeneratorRules();
Rules MovementRules();
Rules IndexingRules();
Rules ReductionRules();
Rules ProductRules();
Rules WindowRules();
Rules ResamplingRules();
Rules NetworkRules();
Rules RecurrentRules();
Rules QuantizationRules();
Rules ControlRules();

// A Lockstep op's name as a template argument, for rules that differ only in that.
template <size_t kSize>
struct OpName {
  constexpr OpName(const char (&name)[kSize]) {  // NOLINT(google-explicit-constructor)
    for (size_t i = 0; i < kSize; ++i) text[i] = name[i];
  }
  char text[kSize] = {};
};

template <Items (*kRule)(Call&, const char*), OpName kOp>
Items As(Call& c) {
  return kRule(c, kOp.text);
}

// f16 and bf16 as f32, so that a rule of several steps rounds once.
Expr Widened(Expr x);
// The one element of `x`, with rank 0.
Expr AsScalar(Expr x);
Expr Flattened(Expr x);
Expr IntScalar(Builder& b, int64_t value);
Expr IntVector(Builder& b, const Shape& values);
Expr Flip(Expr x, int axis);
// Without an axis of size 1.
Expr Squeeze(Expr x, int axis);
// Takes any number of parts but none.
Expr Concat(Builder& b, const Exprs& parts, int axis);
// Joins along a new axis, which is not negative.
Expr Stack(Builder& b, Exprs parts, int axis);
Shape Joined(Shape a, const Shape& b);
// The sizes from axis `first` on.
Shape ShapeFrom(Expr x, int first);

// The rule for a formula of input 0, which sees f16 and bf16 as f32.
template <Expr (*kFormula)(Call&, Expr)>
Items RoundedOnce(Call& c) {
  const Expr x = c.In(0);
  return {Cast(kFormula(c, Widened(x)), x.dtype())};
}

// A seed from the node's attribute.
Expr SeedOf(Call& c);
// NumPy's matmul, which also takes vectors.
Expr NumpyMatmul(Expr a, Expr b);
// Convolves (x, weight, optional bias) as the node's attributes say.
Expr ConvolutionOf(Call& c, const Exprs& operands);

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_RULES_RULES_H_
