// Views, and ops that rearrange elements by a rule that is fixed in their attributes.

#include <algorithm>

#include "compiler/ir/ops/tables.h"

namespace lockstep {
namespace {

using Spec = AttrSpec;
using Inferred = absl::StatusOr<TensorType>;

Inferred InferReshape(const OpDef&, const Types& in, const Attrs& attrs) {
  const TensorType result = {in[0].dtype, attrs.Ints("shape")};
  LS_RETURN_IF_ERROR(CheckLimits(result));
  if (result.elements() != in[0].elements())
    return Invalid(ToString(result.shape), " has another number of elements");
  return result;
}

Inferred InferPermute(const OpDef&, const Types& in, const Attrs& attrs) {
  Shape sorted = attrs.Ints("perm");
  std::sort(sorted.begin(), sorted.end());
  if (sorted != AxisRange(0, in[0].rank())) return Invalid("perm must list each axis once");
  TensorType result = {in[0].dtype, {}};
  for (int64_t axis : attrs.Ints("perm")) result.shape.push_back(in[0].shape[axis]);
  return result;
}

Inferred InferExpand(const OpDef&, const Types& in, const Attrs& attrs) {
  const Shape& shape = attrs.Ints("shape");
  if (Broadcast(in[0].shape, shape) != shape)
    return Invalid("does not broadcast to ", ToString(shape));
  return TensorType{in[0].dtype, shape};
}

Inferred InferSlice(const OpDef&, const Types& in, const Attrs& attrs) {
  TensorType result = in[0];
  int64_t& size = result.shape[attrs.axis()];
  const int64_t start = attrs.Int("start"), stop = attrs.Int("stop"), step = attrs.Int("step");
  if (start < 0 || stop < start || stop > size || step < 1)
    return Invalid("needs 0 <= start <= stop <= ", size, " and step >= 1");
  size = (stop - start + step - 1) / step;
  return result;
}

Inferred InferSliceUpdate(const OpDef& op, const Types& in, const Attrs& attrs) {
  LS_ASSIGN_OR_RETURN(const TensorType part, InferSlice(op, in, attrs));
  if (in[1] != part) return Invalid("the new values must be ", ToString(part));
  return in[0];
}

int64_t InteriorOf(const Attrs& attrs, int axis) {
  return attrs.Ints("interior").empty() ? 0 : attrs.Ints("interior")[axis];
}

int64_t Dilated(int64_t size, int64_t interior) {
  return size == 0 ? 0 : SaturatingMul(size - 1, interior + 1) + 1;
}

Inferred InferPad(const OpDef&, const Types& in, const Attrs& attrs) {
  if (in[1] != TensorType{in[0].dtype, {}})
    return Invalid("the fill must be a scalar of the same dtype");
  const Shape &low = attrs.Ints("low"), &high = attrs.Ints("high"),
              &interior = attrs.Ints("interior");
  const size_t rank = in[0].shape.size();
  if (low.size() != rank || high.size() != rank || (!interior.empty() && interior.size() != rank)) {
    return Invalid("low, high and interior need one number for each axis");
  }
  TensorType result = in[0];
  for (int i = 0; i < result.rank(); ++i) {
    if (InteriorOf(attrs, i) < 0) return Invalid("interior must not be negative");
    result.shape[i] = low[i] + Dilated(result.shape[i], InteriorOf(attrs, i)) + high[i];
  }
  return result;
}

// Undoes the edges, then skips the interior. The fill gets the gradient of everything else.
Exprs PadGradient(const Backprop& p) {
  Shape low = p.attrs.Ints("low"), high = p.attrs.Ints("high");
  for (int64_t& amount : low) amount = -amount;
  for (int64_t& amount : high) amount = -amount;
  Builder& b = p.grad.builder();
  Expr grad = b.Op("pad", {p.grad, ScalarLike(p.grad, 0)}, {{"low", low}, {"high", high}});
  for (int i = 0; i < p.grad.rank(); ++i)
    grad = Slice(grad, i, 0, grad.dim(i), InteriorOf(p.attrs, i) + 1);
  const Expr filled = b.Op(
      "pad", {Full(b, {DType::kBool, p.in[0].shape()}, 0), b.Scalar(DType::kBool, 1)}, p.attrs);
  return {grad, Where(filled, p.grad, 0)};
}

Inferred InferConcat(const OpDef&, const Types& in, const Attrs& attrs) {
  TensorType result = in[0];
  int64_t total = 0;
  for (const TensorType& part : in) {
    if (part.rank() == result.rank()) result.shape[attrs.axis()] = part.shape[attrs.axis()];
    if (part != result) return Invalid("operands may differ only in their size along the axis");
    total += part.shape[attrs.axis()];
  }
  result.shape[attrs.axis()] = total;
  return result;
}

Exprs Pieces(Expr x, int axis, const Shape& sizes) {
  Exprs pieces;
  int64_t start = 0;
  for (int64_t size : sizes) {
    pieces.push_back(Slice(x, axis, start, start + size));
    if (!x.builder().ok()) return {};
    start += size;
  }
  x.builder().Require(start == x.dim(axis), "the sizes must add up to the size of the axis");
  return pieces;
}

Exprs ConcatGradient(const Backprop& p) {
  Shape sizes;
  for (Expr part : p.in) sizes.push_back(part.dim(p.attrs.axis()));
  return Pieces(p.grad, p.attrs.axis(), sizes);
}

Exprs SliceGradient(const Backprop& p) {
  return {p.grad.builder().Op("slice_update", {Full(p.grad.builder(), p.in[0].type(), 0), p.grad},
                              p.attrs)};
}

Exprs SliceUpdateGradient(const Backprop& p) {
  Builder& b = p.grad.builder();
  return {b.Op("slice_update", {p.grad, Full(b, p.in[1].type(), 0)}, p.attrs),
          Apply("slice", p.grad, p.attrs)};
}

// Where position `i` of an axis of `size` elements reads from, for any integer i.
Expr BorderSource(Expr i, int64_t size, const std::string& mode) {
  const auto last = static_cast<double>(size - 1);
  if (mode == "wrap") return Apply("mod", i, last + 1);
  if (mode == "edge" || size == 1) return Apply("minimum", Apply("maximum", i, 0), last);
  return last - Apply("abs", Apply("mod", i, 2 * last) - last);
}

Exprs PadBorder(const Exprs& in, const Attrs& attrs) {
  Expr x = in[0];
  Builder& b = x.builder();
  const Shape &low = attrs.Ints("low"), &high = attrs.Ints("high");
  if (!b.Require(std::ssize(low) == x.rank() && high.size() == low.size(),
                 "low and high need one number for each axis"))
    return {};
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    if (low[axis] == 0 && high[axis] == 0) continue;
    b.Require(x.dim(axis) > 0, "an empty axis has no border");
    const Expr position =
        Arange(b, low[axis] + x.dim(axis) + high[axis]) - static_cast<double>(low[axis]);
    x = IndexSelect(x, BorderSource(position, x.dim(axis), attrs.Text("mode")), axis);
  }
  return {x};
}

OpDef Triangle(const char* name, const char* keep_if) {
  return {
      .name = name,
      .attrs = {Spec::Int("diagonal", 0)},
      .decompose = [keep_if](const Exprs& in, const Attrs& attrs) -> Exprs {
        const Expr x = in[0];
        if (!x.builder().Require(x.rank() >= 2, "needs a matrix")) return {};
        const Expr offset = PositionsAlong(x, x.rank() - 1) - PositionsAlong(x, x.rank() - 2);
        return {Where(Apply(keep_if, offset, static_cast<double>(attrs.Int("diagonal"))), x, 0)};
      }};
}

}  // namespace

std::vector<OpDef> MovementOps() {
  using P = const Backprop&;
  const auto list = [](const char* key) { return Spec::Required(key, Spec::Kind::kInts); };
  const std::vector<Spec> range = {Spec::Axis(0), Spec::Int("start", 0),
                                   Spec::Required("stop", Spec::Kind::kInt), Spec::Int("step", 1)};
  return {
      {.name = "reshape",
       .kind = OpKind::kReshape,
       .attrs = {list("shape")},
       .infer = InferReshape,
       .gradient = [](P p) { return Exprs{Reshape(p.grad, p.in[0].shape())}; }},
      {.name = "permute",
       .kind = OpKind::kPermute,
       .attrs = {list("perm")},
       .infer = InferPermute,
       .gradient =
           [](P p) { return Exprs{Permute(p.grad, InversePermutation(p.attrs.Ints("perm")))}; }},
      {.name = "expand",
       .kind = OpKind::kExpand,
       .attrs = {list("shape")},
       .infer = InferExpand,
       .gradient = [](P p) { return Exprs{p.grad}; }},
      {.name = "slice",
       .kind = OpKind::kSlice,
       .attrs = range,
       .infer = InferSlice,
       .gradient = SliceGradient},
      // A copy of the first operand with that slice replaced by the second.
      {.name = "slice_update",
       .kind = OpKind::kSliceUpdate,
       .min_operands = 2,
       .attrs = range,
       .infer = InferSliceUpdate,
       .gradient = SliceUpdateGradient},
      {.name = "flip",
       .kind = OpKind::kFlip,
       .attrs = {Spec::Axes()},
       .infer = LikeFirstOperand,
       .gradient = [](P p) { return Exprs{Apply("flip", p.grad, p.attrs)}; }},
      // Puts `interior` fills between elements, and `low` and `high` at the ends; negative ones
      // crop.
      {.name = "pad",
       .kind = OpKind::kPad,
       .min_operands = 2,
       .attrs = {list("low"), list("high"), Spec::Ints("interior")},
       .infer = InferPad,
       .gradient = PadGradient},
      {.name = "pad_border",
       .attrs = {list("low"), list("high"), Spec::Choice("mode", {"reflect", "edge", "wrap"})},
       .decompose = PadBorder},
      {.name = "concat",
       .kind = OpKind::kConcat,
       .max_operands = 4096,
       .attrs = {Spec::Axis(0)},
       .infer = InferConcat,
       .gradient = ConcatGradient},
      {.name = "split",
       .attrs = {Spec::Axis(0), list("sizes")},
       .decompose = [](const Exprs& in,
                       const Attrs& a) { return Pieces(in[0], a.axis(), a.Ints("sizes")); }},
      Triangle("tril", "le"),
      Triangle("triu", "ge"),
  };
}

}  // namespace lockstep
