// Ops that make values out of nothing: inputs, constants, ranges and random draws.

#include <numbers>

#include "compiler/ir/ops/tables.h"

namespace lockstep {
namespace {

using Spec = AttrSpec;

absl::StatusOr<TensorType> InferIota(const OpDef&, const Types&, const Attrs& attrs) {
  return TensorType{DType::kI64, {attrs.Int("size")}};
}

absl::StatusOr<TensorType> InferRand(const OpDef&, const Types& in, const Attrs& attrs) {
  if (in[0] != TensorType{DType::kI64, {}}) return Invalid("the seed must be i64[]");
  if (!IsFloat(attrs.Type("dtype"))) return Invalid("draws floats only");
  return TensorType{attrs.Type("dtype"), attrs.Ints("shape")};
}

// Box and Muller's transform of elements 2i and 2i + 1 of the stream.
Exprs Randn(const Exprs& in, const Attrs& attrs) {
  const DType dtype = attrs.Type("dtype");
  const Shape& shape = attrs.Ints("shape");
  const Expr pairs = Apply("rand", in[0],
                           attrs.With({"shape", Shape{NumElements(shape), 2}})
                               .With({"dtype", IsHalf(dtype) ? DType::kF32 : dtype}));
  const Expr radius = Apply("sqrt", Apply("log", 1 - Slice(pairs, 1, 0, 1)) * -2);
  const Expr angle = Slice(pairs, 1, 1, 2) * (2 * std::numbers::pi);
  return {Reshape(Cast(radius * Apply("cos", angle), dtype), shape)};
}

Exprs Dropout(const Exprs& in, const Attrs& attrs) {
  const double p = attrs.Real("p");
  if (!in[0].builder().Require(p >= 0 && p <= 1, "p must be between 0 and 1")) return {};
  const Expr draw =
      Apply("rand", in[1], {{"shape", in[0].shape()}, {"stream", attrs.Int("stream")}});
  return {Where(draw >= p, in[0] * (p == 1 ? 0 : 1 / (1 - p)), 0)};
}

}  // namespace

std::vector<OpDef> SourceOps() {
  const std::vector<Spec> draw = {Spec::Required("shape", Spec::Kind::kInts),
                                  Spec::Type(DType::kF32), Spec::Stream()};
  return {
      {.name = "input",
       .kind = OpKind::kInput,
       .min_operands = 0,
       .attrs = {Spec::Flag("grad"), Spec::Ints("strides")}},
      {.name = "const", .kind = OpKind::kConstant, .min_operands = 0},
      {.name = "iota",
       .kind = OpKind::kIota,
       .min_operands = 0,
       .attrs = {Spec::Required("size", Spec::Kind::kInt)},
       .infer = InferIota},
      // Uniform in [0, 1). The operand is the seed.
      {.name = "rand", .kind = OpKind::kRand, .attrs = draw, .infer = InferRand},
      {.name = "randn", .attrs = draw, .decompose = Randn},
      FloatComposite("dropout", 2, 2, {Spec::Real("p", 0.5), Spec::Stream()}, Dropout),
  };
}

}  // namespace lockstep
