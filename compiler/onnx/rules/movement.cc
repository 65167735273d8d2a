// Ops that rearrange elements by a rule that is known on import.

#include <algorithm>

#include "compiler/onnx/rules/rules.h"

namespace lockstep::onnx {
namespace {

Items ReshapeRule(Call& c) {
  const Expr x = c.In(0);
  Shape shape = c.opset() < 5 ? c.Ints("shape") : c.KnownInts(1);
  const bool literal_zeros = c.Flag("allowzero");
  if (!c.Require(shape.size() <= kMaxRank, "the new rank is past the limit")) return {};
  for (int i = 0; i < std::ssize(shape); ++i) {
    if (shape[i] == 0 && !literal_zeros && c.Require(i < x.rank(), "a 0 has no axis to copy"))
      shape[i] = x.dim(i);
  }
  if (const auto open = std::find(shape.begin(), shape.end(), -1); open != shape.end()) {
    *open = 1;
    const int64_t rest = NumElements(shape);
    if (c.Require(rest > 0, "the size that -1 stands for cannot be worked out"))
      *open = x.elements() / rest;
  }
  return {Reshape(x, shape)};
}

Items Flatten(Call& c) {
  const Expr x = c.In(0);
  const int64_t given = c.Int("axis", 1),
                axis = given == x.rank() ? given : c.Axis(given, x.rank());
  return {Reshape(x, {NumElements(x.shape(), 0, axis), NumElements(x.shape(), axis)})};
}

Items SqueezeRule(Call& c) {
  const Expr x = c.In(0);
  const Shape axes = c.Axes(c.MovedInts("axes", 1, 13), x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool named = std::count(axes.begin(), axes.end(), axis) > 0;
    c.Require(!named || x.dim(axis) == 1, "only an axis of size 1 can be removed");
    if (axes.empty() ? x.dim(axis) != 1 : !named) shape.push_back(x.dim(axis));
  }
  return {Reshape(x, shape)};
}

Items UnsqueezeRule(Call& c) {
  const Expr x = c.In(0);
  Shape axes = c.opset() < 13 ? c.Ints("axes") : c.KnownInts(1), shape = x.shape();
  if (!c.Require(axes.size() <= kMaxRank, "the new rank is past the limit")) return {};
  axes = c.Axes(axes, x.rank() + static_cast<int>(axes.size()));
  std::sort(axes.begin(), axes.end());
  for (int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return {Reshape(x, shape)};
}

Items Transpose(Call& c) {
  const Expr x = c.In(0);
  const Shape in_order = AxisRange(0, x.rank());
  return {Permute(x, c.Given("perm") ? c.Ints("perm") : Shape(in_order.rbegin(), in_order.rend()))};
}

Items Expand(Call& c) {
  const Expr x = c.In(0);
  const std::optional<Shape> shape = Broadcast(x.shape(), c.KnownInts(1));
  if (!c.Require(shape.has_value(), "the shapes do not broadcast")) return {};
  return {ExpandTo(x, *shape)};
}

Expr Repeated(Expr x, int axis, int64_t times) {
  if (times == 1 || !x.builder().ok()) return x;
  Shape spread = x.shape(), joined = x.shape();
  spread.insert(spread.begin() + axis, times);
  joined[axis] = SaturatingMul(times, x.dim(axis));
  return Reshape(ExpandTo(Unsqueeze(x, axis), spread), joined);
}

Items Tile(Call& c) {
  Expr x = c.In(0);
  if (c.opset() < 6 && c.Has(2))
    return {Repeated(x, c.Axis(c.KnownInt(c.In(2)), x.rank()), c.KnownInt(c.In(1)))};
  const Shape repeats = c.KnownInts(1);
  if (!c.Require(std::ssize(repeats) == x.rank(), "needs one count for each axis")) return {};
  for (int axis = 0; axis < x.rank(); ++axis) x = Repeated(x, axis, repeats[axis]);
  return {x};
}

Items ConcatRule(Call& c) {
  const int64_t axis = c.opset() < 4 ? c.Int("axis", 1) : c.Int("axis");
  return {Concat(c.builder(), c.AllIn(), c.Axis(axis, c.In(0).rank()))};
}

Items Split(Call& c) {
  const Expr x = c.In(0);
  const int axis = c.Axis(c.Int("axis", 0), x.rank());
  Shape sizes = c.Has(1) ? c.KnownInts(1) : c.Ints("split");
  const int64_t parts = c.Int("num_outputs", c.outputs());
  if (!c.Require(parts > 0 && parts == c.outputs() && (sizes.empty() || std::ssize(sizes) == parts),
                 "needs one output for each part"))
    return {};
  if (sizes.empty()) {
    c.Require(c.opset() >= 18 || x.dim(axis) % parts == 0, "the axis does not split evenly");
    const int64_t most = (x.dim(axis) + parts - 1) / parts;
    for (int64_t i = 0; i < parts; ++i)
      sizes.push_back(std::clamp<int64_t>(x.dim(axis) - i * most, 0, most));
  }
  const Exprs pieces = c.builder().MultiOp("split", {x}, {{"axis", axis}, {"sizes", sizes}});
  return {pieces.begin(), pieces.end()};
}

Expr SliceAxis(Expr x, int axis, int64_t start, int64_t end, int64_t step) {
  const int64_t size = x.dim(axis);
  if (size == 0) return x;
  if (start < 0) start += size;
  if (end < 0) end += size;
  if (step < 0) {
    x = Flip(x, axis);
    start = size - 1 - std::clamp<int64_t>(start, 0, size - 1);
    end = size - 1 - end;
  }
  start = std::clamp<int64_t>(start, 0, size);
  return Slice(x, axis, start, std::clamp(end, start, size), std::min(std::abs(step), size));
}

Items SliceRule(Call& c) {
  Expr x = c.In(0);
  const Shape starts = c.MovedInts("starts", 1, 10), ends = c.MovedInts("ends", 2, 10);
  Shape axes = c.MovedInts("axes", 3, 10);
  axes = c.Axes(axes.empty() ? AxisRange(0, std::ssize(starts)) : axes, x.rank());
  const Shape steps = c.Has(4) ? c.KnownInts(4) : Shape(axes.size(), 1);
  c.Require(
      starts.size() == axes.size() && ends.size() == axes.size() && steps.size() == axes.size(),
      "starts, ends, axes and steps must have the same length");
  for (size_t i = 0; i < axes.size() && c.ok(); ++i) {
    if (c.Require(steps[i] != 0, "a step is zero"))
      x = SliceAxis(x, static_cast<int>(axes[i]), starts[i], ends[i], steps[i]);
  }
  return {x};
}

Items Pad(Call& c) {
  Expr x = c.In(0);
  const int rank = x.rank();
  const Shape pads = c.MovedInts(c.opset() < 2 ? "paddings" : "pads", 1, 11);
  const Shape axes = c.Has(3) ? c.Axes(c.KnownInts(3), rank) : AxisRange(0, rank);
  const std::string mode = c.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Expr fill = c.Has(2) ? AsScalar(c.In(2)) : ScalarLike(x, c.Real("value", 0));
  if (!c.Require(pads.size() == 2 * axes.size(), "needs two amounts for each axis")) return {};
  Shape low(rank), high(rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    low[axes[i]] = pads[i];
    high[axes[i]] = pads[axes.size() + i];
  }
  if (mode == "constant") return {c.builder().Op("pad", {x, fill}, {{"low", low}, {"high", high}})};
  // The border is that of what cropping leaves.
  for (int axis = 0; axis < rank; ++axis) {
    x = Slice(x, axis, std::max<int64_t>(-low[axis], 0),
              x.dim(axis) + std::min<int64_t>(high[axis], 0));
    low[axis] = std::max<int64_t>(low[axis], 0);
    high[axis] = std::max<int64_t>(high[axis], 0);
  }
  return {Apply("pad_border", x, {{"low", low}, {"high", high}, {"mode", mode}})};
}

Items CenterCropPad(Call& c) {
  Expr x = c.In(0);
  const Shape sizes = c.KnownInts(1),
              axes = c.Given("axes") ? c.Axes(c.Ints("axes"), x.rank()) : AxisRange(0, x.rank());
  if (!c.Require(sizes.size() == axes.size(), "needs one size for each axis")) return {};
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t growth = sizes[i] - x.dim(axes[i]);
    x = PadAxis(x, ScalarLike(x, 0), static_cast<int>(axes[i]), growth / 2, growth - growth / 2);
  }
  return {x};
}

Items MoveBlocks(Call& c) {
  const Expr x = c.In(0);
  const int64_t block = c.Int("blocksize"), area = SaturatingMul(block, block);
  const int64_t n = x.dim(0), depth = x.dim(1), height = x.dim(2), width = x.dim(3);
  const bool depth_first = c.Choice("mode", {"DCR", "CRD"}) == "CRD";
  if (!c.Require(x.rank() == 4 && block > 0, "takes four axes and a positive block size"))
    return {};
  if (c.op() == "SpaceToDepth") {
    c.Supports(!depth_first, "mode CRD");
    const Expr blocks = Reshape(x, {n, depth, height / block, block, width / block, block});
    return {Reshape(Permute(blocks, {0, 3, 5, 1, 2, 4}),
                    {n, SaturatingMul(depth, area), height / block, width / block})};
  }
  const Expr blocks =
      depth_first
          ? Permute(Reshape(x, {n, depth / area, block, block, height, width}), {0, 1, 4, 2, 5, 3})
          : Permute(Reshape(x, {n, block, block, depth / area, height, width}), {0, 3, 4, 1, 5, 2});
  return {Reshape(blocks,
                  {n, depth / area, SaturatingMul(height, block), SaturatingMul(width, block)})};
}

Items Trilu(Call& c) {
  const int64_t diagonal =
      std::clamp(c.Has(1) ? c.KnownInt(c.In(1)) : 0, -kMaxAttrMagnitude, kMaxAttrMagnitude);
  return {Apply(c.Flag("upper", true) ? "triu" : "tril", c.In(0), {{"diagonal", diagonal}})};
}

}  // namespace

Rules MovementRules() {
  return {
      {"CenterCropPad", CenterCropPad},
      {"Concat", ConcatRule},
      {"DepthToSpace", MoveBlocks},
      {"Expand", Expand},
      {"Flatten", Flatten},
      {"Identity", [](Call& c) { return Items{c.Any(0)}; }},
      {"Pad", Pad},
      {"Reshape", ReshapeRule},
      {"Slice", SliceRule},
      {"SpaceToDepth", MoveBlocks},
      {"Split", Split},
      {"Squeeze", SqueezeRule},
      {"Tile", Tile},
      {"Transpose", Transpose},
      {"Trilu", Trilu},
      {"Unsqueeze", UnsqueezeRule},
  };
}

}  // namespace lockstep::onnx
