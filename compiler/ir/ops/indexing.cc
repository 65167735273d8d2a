// Ops that take positions from a tensor. A negative index counts from the end; one that is still
// out of range reads 0 and writes nothing.

#include "compiler/ir/ops/tables.h"

namespace lockstep {
namespace {

using Spec = AttrSpec;

absl::StatusOr<TensorType> InferGather(const OpDef&, const Types& in, const Attrs& attrs) {
  if (in[1].dtype != DType::kI64 && in[1].dtype != DType::kI32)
    return Invalid("indices must be i32 or i64");
  Shape shape = in[0].shape;
  if (in[1].rank() == in[0].rank()) shape[attrs.axis()] = in[1].shape[attrs.axis()];
  if (shape != in[1].shape)
    return Invalid("indices must have the shape of the data, except along the axis");
  return TensorType{in[0].dtype, shape};
}

Exprs GatherGradient(const Backprop& p) {
  return {
      Scatter(Full(p.grad.builder(), p.in[0].type(), 0), p.in[1], p.grad, p.attrs.axis(), "add")};
}

// Each factor gets the product of the others, which takes care when one is zero.
Exprs ScatterProductGradient(const Backprop& p) {
  const Expr x = p.in[0], index = p.in[1], values = p.in[2];
  const int axis = p.attrs.axis();
  const auto zeros_of = [](Expr v) { return Cast(Equal(v, 0), v.dtype()); };
  const auto nonzero = [](Expr v) { return Where(Equal(v, 0), 1, v); };
  const Expr zeros = Scatter(zeros_of(x), index, zeros_of(values), axis, "add");
  const Expr product = p.grad * Scatter(nonzero(x), index, nonzero(values), axis, "mul");
  return {Where(Equal(zeros, zeros_of(x)), product / nonzero(x), 0),
          {},
          Where(Equal(Gather(zeros, index, axis), zeros_of(values)),
                Gather(product, index, axis) / nonzero(values), 0)};
}

Exprs ScatterGradient(const Backprop& p) {
  Builder& b = p.grad.builder();
  const Expr x = p.in[0], index = p.in[1], values = p.in[2];
  const int axis = p.attrs.axis();
  const std::string& combine = p.attrs.Text("combine");
  if (combine == "add") return {p.grad, {}, Gather(p.grad, index, axis)};
  if (combine == "mul") return ScatterProductGradient(p);
  if (combine == "none") {
    // Of the values written to one place, only the last reaches the result.
    const Expr writer = ExpandTo(PositionsAlong(index, axis) + 1, index.shape());
    const Expr last = Scatter(Full(b, {DType::kI64, x.shape()}, 0), index, writer, axis);
    return {Where(Equal(last, 0), p.grad, 0),
            {},
            Where(Equal(Gather(last, index, axis), writer), Gather(p.grad, index, axis), 0)};
  }
  const Expr x_wins = Equal(x, p.out), value_wins = Equal(values, Gather(p.out, index, axis));
  const Expr share =
      p.grad / Scatter(Cast(x_wins, x.dtype()), index, Cast(value_wins, x.dtype()), axis, "add");
  return {Where(x_wins, share, 0), {}, Where(value_wins, Gather(share, index, axis), 0)};
}

// The axis is replaced by all the axes of the index.
Expr Select(Expr x, Expr index, int axis) {
  Shape flat = x.shape(), shape = x.shape();
  flat[axis] = index.elements();
  shape.insert(shape.erase(shape.begin() + axis), index.shape().begin(), index.shape().end());
  const Expr spread = ExpandTo(AlongAxis(Reshape(index, {index.elements()}), axis, x.rank()), flat);
  return Reshape(Gather(x, spread, axis), shape);
}

Exprs Embedding(const Exprs& in, const Attrs&) {
  if (!in[0].builder().Require(in[0].rank() == 2, "the table must be a matrix")) return {};
  return {Select(in[0], in[1], 0)};
}

absl::StatusOr<TensorType> InferRank(const OpDef&, const Types& in, const Attrs&) {
  return TensorType{DType::kI64, in[0].shape};
}

Exprs TopK(const Exprs& in, const Attrs& attrs) {
  const Expr index = Apply("top_indices", in[0], attrs);
  return {Gather(in[0], index, attrs.axis()), index};
}

}  // namespace

absl::StatusOr<TensorType> InferScatter(const OpDef& op, const Types& in, const Attrs& attrs) {
  LS_ASSIGN_OR_RETURN(const TensorType values, InferGather(op, in, attrs));
  if (in[2] != values) return Invalid("the values must be ", ToString(values));
  if (values.dtype == DType::kBool &&
      (attrs.Text("combine") == "add" || attrs.Text("combine") == "mul")) {
    return Invalid("bool has no arithmetic; combine with min or max");
  }
  return in[0];
}

std::vector<Spec> ScatterAttrs() {
  return {Spec::Axis(0), Spec::Choice("combine", {"none", "add", "mul", "min", "max"})};
}

std::vector<OpDef> IndexingOps() {
  return {
      {.name = "gather",
       .kind = OpKind::kGather,
       .min_operands = 2,
       .attrs = {Spec::Axis(0)},
       .indexed_axis = AxisAttr,
       .infer = InferGather,
       .gradient = GatherGradient},
      // (data, indices, values). Updates apply one by one, in their order along the axis.
      {.name = "scatter",
       .kind = OpKind::kScatter,
       .min_operands = 3,
       .attrs = ScatterAttrs(),
       .widens = true,
       .indexed_axis = AxisAttr,
       .infer = InferScatter,
       .gradient = ScatterGradient},
      {.name = "index_select",
       .min_operands = 2,
       .attrs = {Spec::Axis(0)},
       .indexed_axis = AxisAttr,
       .decompose = [](const Exprs& in,
                       const Attrs& a) { return Exprs{Select(in[0], in[1], a.axis())}; }},
      {.name = "embedding",
       .min_operands = 2,
       .indexed_axis = [](const Attrs&) { return 0; },
       .decompose = Embedding},
      // Each element's place after a stable sort. NaN is the largest, and the zeros are equal.
      {.name = "sort_rank",
       .kind = OpKind::kRank,
       .attrs = {Spec::Axis(-1), Spec::Flag("descending")},
       .infer = InferRank},
      // Returns values and indices, best first.
      {.name = "topk",
       .attrs = {Spec::Required("k", Spec::Kind::kInt), Spec::Axis(-1),
                 Spec::Flag("largest", true)},
       .decompose = TopK},
  };
}

}  // namespace lockstep
