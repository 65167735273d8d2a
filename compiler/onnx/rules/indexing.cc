// Ops that take positions from a tensor.

#include <algorithm>

#include "compiler/onnx/rules/rules.h"

namespace lockstep::onnx {
namespace {

Items GatherRule(Call& c) {
  const int axis = c.Axis(c.Int("axis", 0), c.In(0).rank());
  c.CheckIndex(c.In(1), c.In(0).dim(axis));
  return {IndexSelect(c.In(0), c.In(1), axis)};
}

// ONNX lets the indices cover only a corner of the data on the other axes.
Items GatherElements(Call& c) {
  Expr x = c.In(0);
  const Expr index = c.In(1);
  const int axis = c.Axis(c.Int("axis", 0), x.rank());
  for (int other = 0; other < x.rank(); ++other) {
    if (other != axis) x = Slice(x, other, 0, index.dim(other));
  }
  c.CheckIndex(index, x.dim(axis));
  return {Gather(x, index, axis)};
}

std::string CombinerOf(Call& c) {
  return c.Choice("reduction", {"none", "add", "mul", "min", "max"});
}

// Scatters into the corner of `x` that the indices cover, on the axes from `other` on.
Expr ScatterInCorner(Call& c, Expr x, int axis, int other) {
  const Expr index = c.In(1);
  if (other >= x.rank()) return Scatter(x, index, c.In(2), axis, CombinerOf(c));
  const int64_t size = index.dim(other);
  if (other == axis || size == x.dim(other)) return ScatterInCorner(c, x, axis, other + 1);
  const Expr corner = ScatterInCorner(c, Slice(x, other, 0, size), axis, other + 1);
  return c.builder().Op("slice_update", {x, corner}, {{"axis", other}, {"stop", size}});
}

Items ScatterElements(Call& c) {
  const int axis = c.Axis(c.Int("axis", 0), c.In(0).rank());
  c.CheckIndex(c.In(1), c.In(0).dim(axis));
  return {ScatterInCorner(c, c.In(0), axis, 0)};
}

// For each tuple along the last axis of `index`, the row that it names when the first `batch` axes
// of `x` and those that the tuple indexes are flattened. A tuple out of range names no row.
Expr RowsOf(Call& c, Expr x, Expr index, int64_t batch) {
  Builder& b = c.builder();
  const int last = index.rank() - 1;
  const int64_t depth = index.dim(-1);
  if (!c.Require(
          IsInteger(index.dtype()) && batch >= 0 && batch <= last && batch + depth <= x.rank() &&
              std::equal(x.shape().begin(), x.shape().begin() + batch, index.shape().begin()),
          "the indices do not fit the data"))
    return b.Invalid();
  const Shape sizes(x.shape().begin() + batch, x.shape().begin() + batch + depth);
  for (int64_t k = 0; k < depth; ++k) c.CheckIndex(Slice(index, last, k, k + 1), sizes[k]);
  const Expr limits = IntVector(b, sizes), given = Cast(index, DType::kI64);
  const Expr position = Where(given < 0, given + limits, given);
  Shape batch_shape(x.shape().begin(), x.shape().begin() + batch);
  batch_shape.resize(last, 1);
  const Expr first =
      Reshape(Arange(b, NumElements(batch_shape)), batch_shape) * IntScalar(b, NumElements(sizes));
  return Where(Reduce("all", (position >= 0) & (position < limits), {last}),
               first + Reduce("sum", position * IntVector(b, DenseStrides(sizes)), {last}),
               IntScalar(b, NumElements(x.shape(), 0, batch + depth)));
}

Items GatherNd(Call& c) {
  const Expr x = c.In(0), index = c.In(1);
  const int64_t batch = c.Int("batch_dims", 0);
  const Expr rows = RowsOf(c, x, index, batch);
  if (!c.ok()) return {};
  const int indexed = static_cast<int>(batch + index.dim(-1));
  return {IndexSelect(
      Reshape(x, Joined({NumElements(x.shape(), 0, indexed)}, ShapeFrom(x, indexed))), rows, 0)};
}

Items ScatterNd(Call& c) {
  const Expr x = c.In(0), index = c.In(1), updates = c.In(2), rows = RowsOf(c, x, index, 0);
  if (!c.ok()) return {};
  const int indexed = static_cast<int>(index.dim(-1));
  c.Require(updates.shape() == Joined(rows.shape(), ShapeFrom(x, indexed)),
            "the updates do not fit the indices");
  const Shape written = {rows.elements(), NumElements(x.shape(), indexed)};
  const Expr table = Reshape(x, {NumElements(x.shape(), 0, indexed), written[1]});
  return {Reshape(Scatter(table, ExpandTo(Reshape(rows, {written[0], 1}), written),
                          Reshape(updates, written), 0, CombinerOf(c)),
                  x.shape())};
}

Items OneHot(Call& c) {
  Expr index = Cast(c.In(0), DType::kI64);
  const Expr values = Reshape(c.In(2), {2});
  const int64_t depth = c.KnownInt(c.In(1));
  const int axis = c.Axis(c.Int("axis", -1), index.rank() + 1);
  if (c.opset() >= 11) index = Where(index < 0, index + IntScalar(c.builder(), depth), index);
  const Expr hot =
      Equal(Unsqueeze(index, axis), AlongAxis(Arange(c.builder(), depth), axis, index.rank() + 1));
  return {Where(hot, Slice(values, 0, 1, 2), Slice(values, 0, 0, 1))};
}

Shape NonzeroPositions(Call& c, Expr x) {
  const Tensor known = c.Known(x);
  Shape positions;
  for (int64_t i = 0; i < known.elements(); ++i) {
    if (known.AsDouble(i) != 0) positions.push_back(i);
  }
  return positions;
}

Items Compress(Call& c) {
  const Expr x = c.Given("axis") ? c.In(0) : Flattened(c.In(0));
  const int axis = c.Axis(c.Int("axis", 0), x.rank());
  Shape positions = NonzeroPositions(c, c.In(1));
  std::erase_if(positions, [&](int64_t position) { return position >= x.dim(axis); });
  return {IndexSelect(x, IntVector(c.builder(), positions), axis)};
}

Items NonZero(Call& c) {
  Builder& b = c.builder();
  const Expr x = c.In(0);
  const auto column = [&](const Shape& values) { return Unsqueeze(IntVector(b, values), 1); };
  return {Apply("rem", IntVector(b, NonzeroPositions(c, x)) / column(DenseStrides(x.shape())),
                column(x.shape()))};
}

Items ReverseSequence(Call& c) {
  const Expr x = c.In(0);
  const int time = c.Axis(c.Int("time_axis", 0), x.rank()),
            batch = c.Axis(c.Int("batch_axis", 1), x.rank());
  const Expr length = AlongAxis(c.In(1), batch, x.rank()), step = PositionsAlong(x, time);
  c.Require(time != batch, "the time and batch axes must differ");
  c.CheckIndex(c.In(1), 0, x.dim(time));
  return {Gather(x, ExpandTo(Where(step < length, length - 1 - step, step), x.shape()), time)};
}

Items TensorScatter(Call& c) {
  const Expr cache = c.In(0), update = c.In(1);
  const int axis = c.Axis(c.Int("axis", -2), cache.rank());
  Expr index = PositionsAlong(update, axis);
  if (c.Has(2)) index = index + AlongAxis(c.In(2), 0, cache.rank());
  const bool circular = c.Choice("mode", {"linear", "circular"}) == "circular";
  if (c.Has(2))
    c.CheckIndex(c.In(2), 0, circular ? kMaxAttrMagnitude : cache.dim(axis) - update.dim(axis));
  if (circular) index = Apply("mod", index, IntScalar(c.builder(), cache.dim(axis)));
  return {Scatter(cache, ExpandTo(index, update.shape()), update, axis)};
}

Items TopK(Call& c) {
  // Sorted results are right either way.
  c.Ignore("sorted");
  const int64_t k = c.opset() < 10 ? c.Int("k") : c.KnownInt(c.In(1));
  const Exprs results = c.builder().MultiOp(
      "topk", {c.In(0)},
      {{"k", k}, {"axis", c.Int("axis", -1)}, {"largest", c.Flag("largest", true)}});
  return {results.begin(), results.end()};
}

}  // namespace

Rules IndexingRules() {
  return {
      {"Compress", Compress},
      {"Gather", GatherRule},
      {"GatherElements", GatherElements},
      {"GatherND", GatherNd},
      {"NonZero", NonZero},
      {"OneHot", OneHot},
      {"ReverseSequence", ReverseSequence},
      {"Scatter", ScatterElements},
      {"ScatterElements", ScatterElements},
      {"ScatterND", ScatterNd},
      {"TensorScatter", TensorScatter},
      {"TopK", TopK},
  };
}

}  // namespace lockstep::onnx
