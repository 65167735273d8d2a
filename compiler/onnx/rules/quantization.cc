// Linear quantisation to integers, and the products of quantised tensors.

#include <cmath>

#include "compiler/onnx/rules/rules.h"

namespace lockstep::onnx {
namespace {

// A scale or zero point, which is one number or a vector along `axis`, made to broadcast against x.
Expr PerAxis(Call& c, Expr parameter, Expr x, int64_t axis) {
  if (parameter.elements() == 1) return AsScalar(parameter);
  return parameter.rank() == 1 ? AlongAxis(parameter, c.Axis(axis, x.rank()), x.rank()) : parameter;
}

// The same for QuantizeLinear and DequantizeLinear, where one number may also cover a block.
Expr Parameter(Call& c, int input) {
  const Expr x = c.In(0), parameter = c.In(input);
  const int64_t axis = c.Int("axis", 1), block = c.Int("block_size", 0);
  if (block <= 0) return PerAxis(c, parameter, x, axis);
  c.Require(parameter.dim(axis) == (x.dim(axis) + block - 1) / block,
            "needs one scale for each block");
  return IndexSelect(parameter, Arange(c.builder(), x.dim(axis)) / IntScalar(c.builder(), block),
                     c.Axis(axis, x.rank()));
}

// The cast saturates. NaN, as from 0 over a scale of 0, gives the lowest value.
Expr Quantized(Expr scaled, Expr zero) {
  const Expr shifted = Widened(Apply("round", scaled)) + Cast(zero, Widened(scaled).dtype());
  if (IsUnsigned(zero.dtype())) return Cast(shifted, zero.dtype());
  return Cast(Where(Apply("isnan", shifted), -INFINITY, shifted), zero.dtype());
}

Items QuantizeLinear(Call& c) {
  c.Ignore("saturate");
  const DType dtype = c.Type("output_dtype", DType::kU8);
  const Expr scale = Parameter(c, 1),
             zero = c.Has(2) ? Parameter(c, 2) : c.builder().Scalar(dtype, 0);
  const DType precision = c.Type("precision", IsFloat(scale.dtype()) ? scale.dtype() : DType::kF64);
  c.Require(IsInteger(zero.dtype()), "quantises to integers");
  return {Quantized(Cast(c.In(0), precision) / Cast(scale, precision), zero)};
}

Items DequantizeLinear(Call& c) {
  const Expr scale = Parameter(c, 1);
  c.Require(IsInteger(c.In(0).dtype()), "takes integers");
  Expr x = Cast(c.In(0), DType::kI32);
  if (c.Has(2)) x = x - Cast(Parameter(c, 2), DType::kI32);
  return {
      Cast(Cast(x, DType::kF32) * Cast(scale, DType::kF32), c.Type("output_dtype", scale.dtype()))};
}

Items DynamicQuantizeLinear(Call& c) {
  const Expr x = c.In(0), low = Apply("minimum", Apply("min", x), 0),
             high = Apply("maximum", Apply("max", x), 0);
  // For an empty range ONNX Runtime has a scale of 1, and ONNX's reference one of 1/255.
  const Expr scale = Where(Equal(high, low), 1, (high - low) / 255);
  // If the scale underflows or is infinite this may be NaN, which both take for the highest value.
  const Expr offset = -low / scale;
  const Expr zero = Cast(Apply("round", Where(offset < 255, offset, 255)), DType::kU8);
  return {Quantized(x / scale, zero), scale, zero};
}

// Input `input` less the zero point in input `zero`, if there is one.
Expr Centred(Call& c, int input, int zero, int64_t axis) {
  c.Require(IsInteger(c.In(input).dtype()), "takes integers");
  const Expr x = Cast(c.In(input), DType::kI32);
  return c.Has(zero) ? x - PerAxis(c, Cast(c.In(zero), DType::kI32), x, axis) : x;
}

// The conv op takes floats, and f64 holds every sum of products of bytes exactly.
Expr IntegerConvolution(Call& c, Expr x, Expr weight) {
  return Cast(
      Cast(ConvolutionOf(c, {Cast(x, DType::kF64), Cast(weight, DType::kF64)}), DType::kI64),
      DType::kI32);
}

// Inputs 1 and 4 are the scales of the factors, and 6 and 7 quantise their product.
Items Requantized(Call& c, Expr product, int first_axis, int second_axis) {
  const auto scale = [&](int input, int axis) {
    return PerAxis(c, Cast(c.In(input), DType::kF32), product, axis);
  };
  const Expr factor = scale(1, first_axis) * scale(4, second_axis) / scale(6, first_axis);
  return {Quantized(Cast(product, DType::kF64) * Cast(factor, DType::kF64),
                    PerAxis(c, c.In(7), product, first_axis))};
}

Items QLinearConv(Call& c) {
  Expr sum = IntegerConvolution(c, Centred(c, 0, 2, 1), Centred(c, 3, 5, 0));
  if (c.Has(8)) sum = sum + AlongAxis(c.In(8), 1, sum.rank());
  return Requantized(c, sum, 1, 1);
}

}  // namespace

Rules QuantizationRules() {
  return {
      {"ConvInteger",
       [](Call& c) {
         return Items{IntegerConvolution(c, Centred(c, 0, 2, 1), Centred(c, 1, 3, 0))};
       }},
      {"DequantizeLinear", DequantizeLinear},
      {"DynamicQuantizeLinear", DynamicQuantizeLinear},
      {"MatMulInteger",
       [](Call& c) { return Items{NumpyMatmul(Centred(c, 0, 2, -2), Centred(c, 1, 3, -1))}; }},
      {"QLinearConv", QLinearConv},
      {"QLinearMatMul",
       [](Call& c) {
         return Requantized(c, NumpyMatmul(Centred(c, 0, 2, -2), Centred(c, 3, 5, -1)), -2, -1);
       }},
      {"QuantizeLinear", QuantizeLinear},
  };
}

}  // namespace lockstep::onnx
