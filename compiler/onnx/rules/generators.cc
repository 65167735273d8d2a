// Ops whose results depend on no tensor's data: constants, shapes, ranges and random draws.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "compiler/onnx/rules/rules.h"

namespace lockstep::onnx {
namespace {

Items Constant(Call& c) {
  Builder& b = c.builder();
  if (c.Given("value")) return {c.Constant("value")};
  if (c.Given("value_int")) return {IntScalar(b, c.ExactInt("value_int"))};
  if (c.Given("value_ints")) return {IntVector(b, c.ExactInts("value_ints"))};
  if (c.Given("value_float")) return {b.Scalar(DType::kF32, c.Real("value_float"))};
  if (c.Given("value_floats")) {
    const std::vector<double> values = c.Reals("value_floats");
    return {b.Constant(Tensor::OfDoubles({DType::kF32, {std::ssize(values)}}, values))};
  }
  c.CheckAllRead();
  c.Require(false, "it has no value");
  return {};
}

Items ConstantOfShape(Call& c) {
  const Expr fill =
      c.Given("value") ? c.TensorOf(c.Constant("value")) : c.builder().Scalar(DType::kF32, 0);
  return {ExpandTo(AsScalar(fill), c.KnownInts(0))};
}

Items ShapeRule(Call& c) {
  const Expr x = c.In(0);
  const auto position = [&](int64_t i) {
    return x.shape().begin() + std::clamp<int64_t>(i < 0 ? i + x.rank() : i, 0, x.rank());
  };
  const auto first = position(c.Int("start", 0)), last = position(c.Int("end", x.rank()));
  return {IntVector(c.builder(), {first, std::max(first, last)})};
}

Items Range(Call& c) {
  c.Ignore("stash_type");
  const Expr start = AsScalar(c.In(0)), delta = AsScalar(c.In(2));
  const Tensor first = c.Known(start), limit = c.Known(AsScalar(c.In(1))), step = c.Known(delta);
  if (!c.Require(first.dtype() == limit.dtype() && first.dtype() == step.dtype(),
                 "the inputs must have the same type") ||
      !c.Require(step.AsDouble(0) != 0, "the step is zero"))
    return {};
  // Large integers may be closer together than doubles can tell.
  const double span =
      IsFloat(first.dtype())
          ? limit.AsDouble(0) - first.AsDouble(0)
          : static_cast<double>(static_cast<__int128>(limit.AsInt(0)) - first.AsInt(0));
  const double count = std::ceil(span / step.AsDouble(0));
  if (!c.Require(count <= kMaxAttrMagnitude, "the range is too long")) return {};
  Expr values = Cast(Arange(c.builder(), count > 0 ? static_cast<int64_t>(count) : 0),
                     IsHalf(start.dtype()) ? DType::kF32 : start.dtype());
  if (step.AsDouble(0) != 1) values = values * Widened(delta);
  if (first.AsDouble(0) != 0) values = values + Widened(start);
  return {Cast(values, start.dtype())};
}

Items EyeLike(Call& c) {
  const Expr x = c.In(0);
  if (!c.Require(x.rank() == 2, "takes a matrix")) return {};
  const Expr offset = PositionsAlong(x, 1) - PositionsAlong(x, 0);
  return {Cast(Equal(offset, IntScalar(c.builder(), c.Int("k", 0))), c.Type("dtype", x.dtype()))};
}

// a0 - a1 cos(w) + a2 cos(2w).
Items CosineWindow(Call& c, double a0, double a1, double a2) {
  const int64_t size = c.KnownInt(c.In(0)), period = c.Flag("periodic", true) ? size : size - 1;
  const Expr angle = Cast(Arange(c.builder(), size), DType::kF64) *
                     (2 * std::numbers::pi / static_cast<double>(std::max<int64_t>(period, 1)));
  const Expr window = a0 - Apply("cos", angle) * a1 + Apply("cos", angle * 2) * a2;
  return {Cast(window, c.Type("output_datatype", DType::kF32))};
}

Expr Draw(Call& c, const char* op, const TensorType& type) {
  return Apply(op, SeedOf(c), {{"shape", type.shape}, {"dtype", type.dtype}});
}

TensorType TypeToDraw(Call& c) {
  if (!c.op().ends_with("Like")) return {c.Type("dtype", DType::kF32), c.Ints("shape")};
  return {c.Type("dtype", c.In(0).dtype()), c.In(0).shape()};
}

Items RandomUniform(Call& c) {
  const double low = c.Real("low", 0);
  return {Draw(c, "rand", TypeToDraw(c)) * (c.Real("high", 1) - low) + low};
}

Items RandomNormal(Call& c) {
  return {Draw(c, "randn", TypeToDraw(c)) * c.Real("scale", 1) + c.Real("mean", 0)};
}

Items Bernoulli(Call& c) {
  const Expr p = Widened(c.In(0));
  return {Cast(Draw(c, "rand", p.type()) < p, c.Type("dtype", c.In(0).dtype()))};
}

}  // namespace

Expr SeedOf(Call& c) {
  if (c.GivenAsInt("seed")) return IntScalar(c.builder(), c.ExactInt("seed"));
  return IntScalar(c.builder(), std::bit_cast<int64_t>(c.Real("seed", 0)));
}

Rules GeneratorRules() {
  return {
      {"Bernoulli", Bernoulli},
      {"BlackmanWindow", [](Call& c) { return CosineWindow(c, 0.42, 0.5, 0.08); }},
      {"Constant", Constant},
      {"ConstantOfShape", ConstantOfShape},
      {"EyeLike", EyeLike},
      {"HammingWindow", [](Call& c) { return CosineWindow(c, 25.0 / 46, 21.0 / 46, 0); }},
      {"HannWindow", [](Call& c) { return CosineWindow(c, 0.5, 0.5, 0); }},
      {"RandomNormal", RandomNormal},
      {"RandomNormalLike", RandomNormal},
      {"RandomUniform", RandomUniform},
      {"RandomUniformLike", RandomUniform},
      {"Range", Range},
      {"Shape", ShapeRule},
      {"Size", [](Call& c) { return Items{IntScalar(c.builder(), c.In(0).elements())}; }},
  };
}

}  // namespace lockstep::onnx
