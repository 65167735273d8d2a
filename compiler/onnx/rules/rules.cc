#include "compiler/onnx/rules/rules.h"

#include <algorithm>

namespace lockstep::onnx {

Expr Widened(Expr x) { return IsHalf(x.dtype()) ? Cast(x, DType::kF32) : x; }

Expr AsScalar(Expr x) { return Reshape(x, {}); }

Expr Flattened(Expr x) { return Reshape(x, {x.elements()}); }

Expr IntScalar(Builder& b, int64_t value) { return b.ScalarBits(DType::kI64, value); }

Expr IntVector(Builder& b, const Shape& values) {
  return b.Constant(Tensor::OfInts({DType::kI64, {std::ssize(values)}}, values));
}

Expr Flip(Expr x, int axis) { return Apply("flip", x, {{"axes", Shape{axis}}}); }

Expr Squeeze(Expr x, int axis) {
  if (!x.builder().Require(axis < x.rank() && x.dim(axis) == 1,
                           "only an axis of size 1 can be removed"))
    return x.builder().Invalid();
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  return Reshape(x, shape);
}

Expr Concat(Builder& b, const Exprs& parts, int axis) {
  const size_t most = b.ops().Find("concat")->max_operands;
  if (parts.size() <= most) return b.Op("concat", parts, {{"axis", axis}});
  Exprs groups;
  for (size_t first = 0; first < parts.size(); first += most)
    groups.push_back(Concat(
        b, {parts.begin() + first, parts.begin() + std::min(first + most, parts.size())}, axis));
  return Concat(b, groups, axis);
}

Expr Stack(Builder& b, Exprs parts, int axis) {
  for (Expr& part : parts) part = Unsqueeze(part, axis);
  return parts.size() == 1 ? parts[0] : Concat(b, parts, axis);
}

Shape Joined(Shape a, const Shape& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Shape ShapeFrom(Expr x, int first) {
  return {x.shape().begin() + std::min(first, x.rank()), x.shape().end()};
}

}  // namespace lockstep::onnx
