// Reductions, scans, and the softmax family.

#include "compiler/onnx/rules/rules.h"

namespace lockstep::onnx {
namespace {

// Reduces `x` over the axes that the node names.
Expr Reduced(Call& c, const char* op, Expr x) {
  Shape axes = c.Axes(c.MovedInts("axes", 1, c.op() == "ReduceSum" ? 13 : 18), x.rank());
  if (!c.Flag("noop_with_empty_axes") && axes.empty()) axes = AxisRange(0, x.rank());
  return Reduce(op, x, axes, c.Flag("keepdims", true));
}

Items Plain(Call& c, const char* op) { return {Reduced(c, op, c.In(0))}; }

Items ReduceMean(Call& c) {
  const Expr x = c.In(0);
  if (IsFloat(x.dtype())) return Plain(c, "mean");
  const Expr sum = Reduced(c, "sum", x);
  const int64_t count = sum.elements() == 0 ? 1 : x.elements() / sum.elements();
  return {sum / static_cast<double>(count)};
}

Expr AsFloat(Expr x) { return IsFloat(x.dtype()) ? x : Cast(x, DType::kF64); }

Expr SumOfMagnitudes(Call& c, Expr x) { return Reduced(c, "sum", Apply("abs", x)); }
Expr SumOfSquares(Call& c, Expr x) { return Reduced(c, "sum", x * x); }
Expr Length(Call& c, Expr x) { return Apply("sqrt", SumOfSquares(c, AsFloat(x))); }
Expr LogSum(Call& c, Expr x) { return Apply("log", Reduced(c, "sum", AsFloat(x))); }
Expr LogSumExp(Call& c, Expr x) { return Reduced(c, "logsumexp", AsFloat(x)); }

Items ArgExtremum(Call& c, const char* op) {
  const Expr x = c.In(0);
  const int axis = c.Axis(c.Int("axis", 0), x.rank());
  const Attrs attrs = {{"axis", axis}, {"keepdim", c.Flag("keepdims", true)}};
  if (!c.Flag("select_last_index")) return {Apply(op, x, attrs)};
  return {IntScalar(c.builder(), x.dim(axis) - 1) - Apply(op, Flip(x, axis), attrs)};
}

Items CumSum(Call& c) {
  Expr x = c.In(0);
  const int axis = c.Axis(c.KnownInt(c.In(1)), x.rank());
  const bool reverse = c.Flag("reverse");
  if (reverse) x = Flip(x, axis);
  if (c.Flag("exclusive")) x = PadAxis(x, ScalarLike(x, 0), axis, 1, -1);
  x = Apply("cumsum", x, {{"axis", axis}});
  return {reverse ? Flip(x, axis) : x};
}

// Before opset 13 these ops took the axis and all after it as one.
Items OverRows(Call& c, const char* op) {
  const Expr x = c.In(0);
  const int axis = c.Axis(c.Int("axis", c.opset() < 13 ? 1 : -1), x.rank());
  if (!c.ok()) return {};
  Shape shape = x.shape();
  if (c.opset() < 13) {
    shape.resize(axis + 1);
    shape[axis] = NumElements(x.shape(), axis);
  }
  const Expr rows = Reshape(x, shape);
  if (c.op() != "Hardmax") return {Reshape(Apply(op, rows, {{"axis", axis}}), x.shape())};
  const Expr winner = Apply(op, rows, {{"axis", axis}, {"keepdim", true}});
  return {Reshape(Cast(Equal(PositionsAlong(rows, axis), winner), x.dtype()), x.shape())};
}

}  // namespace

Rules ReductionRules() {
  return {
      {"ArgMax", As<ArgExtremum, "argmax">},
      {"ArgMin", As<ArgExtremum, "argmin">},
      {"CumSum", CumSum},
      {"Hardmax", As<OverRows, "argmax">},
      {"LogSoftmax", As<OverRows, "log_softmax">},
      {"ReduceL1", RoundedOnce<SumOfMagnitudes>},
      {"ReduceL2", RoundedOnce<Length>},
      {"ReduceLogSum", RoundedOnce<LogSum>},
      {"ReduceLogSumExp", RoundedOnce<LogSumExp>},
      {"ReduceMax", As<Plain, "max">},
      {"ReduceMean", ReduceMean},
      {"ReduceMin", As<Plain, "min">},
      {"ReduceProd", As<Plain, "prod">},
      {"ReduceSum", As<Plain, "sum">},
      {"ReduceSumSquare", RoundedOnce<SumOfSquares>},
      {"Softmax", As<OverRows, "softmax">},
  };
}

}  // namespace lockstep::onnx
