#include "compiler/ir/expr.h"

#include <algorithm>
#include <numeric>

namespace lockstep {

Expr ScalarLike(Expr like, double value) { return like.builder().Scalar(like.dtype(), value); }

Expr Full(Builder& b, const TensorType& type, double value) {
  return ExpandTo(b.Scalar(type.dtype, value), type.shape);
}

Expr Arange(Builder& b, int64_t size) { return b.Op("iota", {}, {{"size", size}}); }

Expr PositionsAlong(Expr like, int axis) {
  return AlongAxis(Arange(like.builder(), like.dim(axis)), axis, like.rank());
}

Expr Apply(absl::string_view op, Expr x, const Attrs& attrs) {
  return x.builder().Op(op, {x}, attrs);
}
Expr Apply(absl::string_view op, Expr x, Expr y) { return x.builder().Op(op, {x, y}); }
Expr Apply(absl::string_view op, Expr x, double y) { return Apply(op, x, ScalarLike(x, y)); }

Expr Where(Expr condition, Expr yes, Expr no) {
  return condition.builder().Op("where", {condition, yes, no});
}
Expr Where(Expr condition, Expr yes, double no) {
  return Where(condition, yes, ScalarLike(yes, no));
}
Expr Where(Expr condition, double yes, Expr no) {
  return Where(condition, ScalarLike(no, yes), no);
}

Expr Cast(Expr x, DType dtype) {
  return x.dtype() == dtype ? x : Apply("cast", x, {{"dtype", dtype}});
}

Expr Reshape(Expr x, const Shape& shape) {
  return x.shape() == shape ? x : Apply("reshape", x, {{"shape", shape}});
}

Expr Permute(Expr x, const Shape& perm) {
  return perm == AxisRange(0, x.rank()) ? x : Apply("permute", x, {{"perm", perm}});
}

Expr ExpandTo(Expr x, const Shape& shape) {
  return x.shape() == shape ? x : Apply("expand", x, {{"shape", shape}});
}

Expr Slice(Expr x, int axis, int64_t start, int64_t stop, int64_t step) {
  if (start == 0 && stop == x.dim(axis) && step == 1) return x;
  return Apply("slice", x, {{"axis", axis}, {"start", start}, {"stop", stop}, {"step", step}});
}

Expr SumTo(Expr x, const Shape& shape) {
  const int extra = x.rank() - static_cast<int>(shape.size());
  Shape axes;
  for (int i = 0; extra >= 0 && i < x.rank(); ++i) {
    if (x.dim(i) != (i < extra ? 1 : shape[i - extra])) axes.push_back(i);
  }
  return Reshape(axes.empty() ? x : Reduce("sum", x, axes), shape);
}

namespace {

bool NormalizeAxes(Expr x, int& a, int& b) {
  if (a < 0) a += x.rank();
  if (b < 0) b += x.rank();
  return x.builder().Require(std::min(a, b) >= 0 && std::max(a, b) < x.rank(),
                             "an operand has too few dimensions");
}

}  // namespace

Expr SwapAxes(Expr x, int a, int b) {
  if (!NormalizeAxes(x, a, b)) return x.builder().Invalid();
  Shape perm = AxisRange(0, x.rank());
  std::swap(perm[a], perm[b]);
  return Permute(x, perm);
}

Expr MoveAxis(Expr x, int from, int to) {
  if (!NormalizeAxes(x, from, to)) return x.builder().Invalid();
  Shape perm = AxisRange(0, x.rank());
  perm.erase(perm.begin() + from);
  perm.insert(perm.begin() + to, from);
  return Permute(x, perm);
}

Expr Unsqueeze(Expr x, int axis) {
  if (!x.builder().Require(axis >= 0 && axis <= x.rank(), "an operand has too few dimensions"))
    return x.builder().Invalid();
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return Reshape(x, shape);
}

Expr AlongAxis(Expr vector, int axis, int rank) {
  if (!vector.builder().Require(vector.rank() == 1 && axis >= 0 && axis < rank,
                                "expected a vector for one axis")) {
    return vector.builder().Invalid();
  }
  Shape shape(rank - axis, 1);
  shape[0] = vector.dim(0);
  return Reshape(vector, shape);
}

Expr PadAxis(Expr x, Expr fill, int axis, int64_t low, int64_t high, int64_t interior) {
  if (!NormalizeAxes(x, axis, axis)) return x.builder().Invalid();
  const auto only = [&](int64_t amount) {
    Shape amounts(x.rank());
    amounts[axis] = amount;
    return amounts;
  };
  return x.builder().Op("pad", {x, fill},
                        {{"low", only(low)}, {"high", only(high)}, {"interior", only(interior)}});
}

Expr Reduce(absl::string_view op, Expr x, const Shape& axes, bool keepdim) {
  return Apply(op, x, {{"axes", axes}, {"keepdim", keepdim}});
}

Expr Matmul(Expr a, Expr b) { return Apply("matmul", a, b); }

Expr Gather(Expr x, Expr index, int axis) {
  return x.builder().Op("gather", {x, index}, {{"axis", axis}});
}

Expr IndexSelect(Expr x, Expr index, int axis) {
  return x.builder().Op("index_select", {x, index}, {{"axis", axis}});
}

Expr Scatter(Expr x, Expr index, Expr values, int axis, std::string combine) {
  return x.builder().Op("scatter", {x, index, values},
                        {{"axis", axis}, {"combine", std::move(combine)}});
}

Shape AxisRange(int64_t begin, int64_t end) {
  Shape axes(std::max<int64_t>(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Shape InversePermutation(const Shape& perm) {
  Shape inverse(perm.size());
  for (int i = 0; i < std::ssize(perm); ++i) inverse[perm[i]] = i;
  return inverse;
}

}  // namespace lockstep
