// Reductions and scans. docs/exactness.md gives the order in which each combines its elements.

#include <algorithm>

#include "compiler/ir/ops/tables.h"

namespace lockstep {
namespace {

using Spec = AttrSpec;

// A cumulative sum runs left to right within blocks of this many elements.
constexpr int64_t kScanBlock = 256;

Shape ReducedShape(const Shape& shape, const Shape& axes, bool keepdim) {
  Shape result;
  for (int i = 0; i < std::ssize(shape); ++i) {
    const bool reduced = std::binary_search(axes.begin(), axes.end(), i);
    if (!reduced || keepdim) result.push_back(reduced ? 1 : shape[i]);
  }
  return result;
}

absl::StatusOr<TensorType> InferReduce(const OpDef&, const Types& in, const Attrs& attrs) {
  return TensorType{in[0].dtype,
                    ReducedShape(in[0].shape, attrs.Ints("axes"), attrs.Flag("keepdim"))};
}

// A reduction's result, or its gradient, in a shape that broadcasts against the operand.
Expr Kept(const Backprop& p, Expr reduced) {
  return Reshape(reduced, ReducedShape(p.in[0].shape(), p.attrs.Ints("axes"), true));
}

Exprs ProdGradient(const Backprop& p) {
  const Expr x = p.in[0];
  const Expr is_zero = Cast(Equal(x, 0), x.dtype()), nonzero = Where(Equal(x, 0), 1, x);
  const Expr others_nonzero = Equal(Reduce("sum", is_zero, p.attrs.Ints("axes"), true), is_zero);
  return {Where(others_nonzero,
                Kept(p, p.grad) * Reduce("prod", nonzero, p.attrs.Ints("axes"), true) / nonzero,
                0)};
}

// Ties share the gradient.
Exprs ExtremumGradient(const Backprop& p) {
  const Expr wins = Equal(p.in[0], Kept(p, p.out));
  return {Where(
      wins, Kept(p, p.grad) / Reduce("sum", Cast(wins, p.grad.dtype()), p.attrs.Ints("axes"), true),
      0)};
}

std::vector<Spec> ReduceAttrs() { return {Spec::Axes(), Spec::Flag("keepdim")}; }

OpDef Reduction(const char* name, ScalarOp combine, Accepts accepts, GradientFn gradient) {
  return {.name = name,
          .kind = OpKind::kReduce,
          .accepts = accepts,
          .attrs = ReduceAttrs(),
          .scalar = combine,
          .widens = true,
          .infer = InferReduce,
          .gradient = std::move(gradient)};
}

double ReducedCount(Expr x, const Attrs& attrs) {
  int64_t count = 1;
  for (int64_t axis : attrs.Ints("axes")) count *= x.dim(axis);
  return static_cast<double>(count);
}

Exprs Variance(const Exprs& in, const Attrs& attrs) {
  const Shape& axes = attrs.Ints("axes");
  const Expr centred = in[0] - Reduce("mean", in[0], axes, true);
  const double count =
      std::max(ReducedCount(in[0], attrs) - static_cast<double>(attrs.Int("correction")), 0.0);
  return {Reduce("sum", centred * centred, axes, attrs.Flag("keepdim")) / count};
}

Exprs LogSumExp(const Exprs& in, const Attrs& attrs) {
  const Expr largest = Apply("detach", Reduce("max", in[0], attrs.Ints("axes"), true));
  const Expr shift = Where(Apply("isinf", largest), 0, largest);
  const Expr log = Apply("log", Apply("sum", Apply("exp", in[0] - shift), attrs));
  return {log + Reshape(shift, log.shape())};
}

// The first position of the extreme value. NaN beats everything, and an empty axis gives 0.
OpDef ArgExtremum(const char* name, const char* extremum) {
  return {.name = name,
          .attrs = {Spec::Axis(-1), Spec::Flag("keepdim")},
          .decompose = [extremum](const Exprs& in, const Attrs& attrs) -> Exprs {
            const Expr x = in[0];
            const Shape axes = {attrs.axis()};
            if (x.dim(attrs.axis()) == 0)
              return {Full(x.builder(),
                           {DType::kI64, ReducedShape(x.shape(), axes, attrs.Flag("keepdim"))}, 0)};
            Expr wins = Equal(x, Reduce(extremum, x, axes, true));
            if (IsFloat(x.dtype())) wins = wins | Apply("isnan", x);
            const Expr candidates = Where(wins, PositionsAlong(x, attrs.axis()),
                                          static_cast<double>(x.dim(attrs.axis())));
            return {Reduce("min", candidates, axes, attrs.Flag("keepdim"))};
          }};
}

// Scans each block, and adds to it the cumulative sum of the totals of the blocks before it.
Expr BlockedScan(Expr x, int axis) {
  const int64_t size = x.dim(axis);
  if (size <= kScanBlock) return Apply("scan", x, {{"axis", axis}});
  const int64_t blocks = (size + kScanBlock - 1) / kScanBlock;
  const Expr nothing = ScalarLike(x, -0.0);
  const Expr padded = PadAxis(x, nothing, axis, 0, blocks * kScanBlock - size);
  const Shape split = {NumElements(x.shape(), 0, axis), blocks, kScanBlock,
                       NumElements(x.shape(), axis + 1)};
  const Expr within = Apply("scan", Reshape(padded, split), {{"axis", 2}});
  const Expr through = BlockedScan(Slice(within, 2, kScanBlock - 1, kScanBlock), 1);
  return Slice(Reshape(PadAxis(through, nothing, 1, 1, -1) + within, padded.shape()), axis, 0,
               size);
}

Exprs ScanGradient(const Backprop& p) {
  const Attrs axes = {{"axes", Shape{p.attrs.axis()}}};
  return {Apply("flip", Apply("cumsum", Apply("flip", p.grad, axes), p.attrs), axes)};
}

OpDef Logical(const char* name, const char* extremum) {
  return {.name = name,
          .attrs = ReduceAttrs(),
          .decompose = [extremum](const Exprs& in, const Attrs& a) {
            return Exprs{Apply(extremum, Cast(in[0], DType::kBool), a)};
          }};
}

}  // namespace

std::vector<OpDef> ReductionOps() {
  using A = const Attrs&;
  using In = const Exprs&;
  const std::vector spread = {Spec::Axes(), Spec::Flag("keepdim"), Spec::Int("correction", 0)};
  return {
      Reduction(
          "sum", ScalarOp::kAdd, Accepts::kNumbers,
          [](const Backprop& p) { return Exprs{ExpandTo(Kept(p, p.grad), p.in[0].shape())}; }),
      Reduction("prod", ScalarOp::kMul, Accepts::kNumbers, ProdGradient),
      Reduction("max", ScalarOp::kMax, Accepts::kAny, ExtremumGradient),
      Reduction("min", ScalarOp::kMin, Accepts::kAny, ExtremumGradient),
      Logical("any", "max"),
      Logical("all", "min"),
      FloatComposite(
          "mean", 1, 1, ReduceAttrs(),
          [](In in, A a) { return Exprs{Apply("sum", in[0], a) / ReducedCount(in[0], a)}; }),
      FloatComposite("var", 1, 1, spread, Variance),
      FloatComposite("std", 1, 1, spread,
                     [](In in, A a) { return Exprs{Apply("sqrt", Variance(in, a)[0])}; }),
      FloatComposite("logsumexp", 1, 1, ReduceAttrs(), LogSumExp),
      ArgExtremum("argmax", "max"),
      ArgExtremum("argmin", "min"),
      // A running sum, strictly left to right.
      {.name = "scan",
       .kind = OpKind::kScan,
       .accepts = Accepts::kNumbers,
       .attrs = {Spec::Axis(-1)},
       .widens = true,
       .infer = LikeFirstOperand,
       .gradient = ScanGradient},
      {.name = "cumsum",
       .accepts = Accepts::kNumbers,
       .attrs = {Spec::Axis(-1)},
       .widens = true,
       .decompose = [](In in, A a) { return Exprs{BlockedScan(in[0], a.axis())}; },
       .gradient = ScanGradient},
  };
}

}  // namespace lockstep
