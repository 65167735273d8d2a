#include "harness/generator/operands.h"

#include <algorithm>

namespace lockstep {
namespace {

bool Affordable(Draft& d, const Shape& shape) {
  return d.builder().Require(
      CheckLimits({DType::kBool, shape}).ok() && NumElements(shape) <= d.profile().most_elements(),
      "too large");
}

Expr InputOrConstant(Draft& d, Tensor value) {
  if (d.profile().tensor_constants && d.choices().OneIn(3))
    return d.builder().Constant(std::move(value));
  return NewInput(d, std::move(value));
}

// Joins two branches: a value of another dtype, cast, or one of another shape, reshaped.
std::optional<Expr> Adapt(Draft& d, const TensorType& type) {
  const bool casts = d.Allows("cast"), reshapes = d.Allows("reshape");
  const std::optional<Expr> near = d.Find([&](Expr v) {
    return v.dtype() == type.dtype ? reshapes && v.elements() == type.elements()
                                   : casts && v.shape() == type.shape && type.dtype != DType::kBool;
  });
  if (!near) return std::nullopt;
  return Reshape(Cast(*near, type.dtype), type.shape);
}

Expr NewLeafFor(Draft& d, const Need& need, Fill fill) {
  const TensorType type = {UsualDType(d, need.accepts),
                           UsualShape(d, need.min_rank, need.max_rank)};
  return NewLeaf(d, type, fill, need.writable);
}

}  // namespace

DType UsualDType(Draft& d, Accepts accepts) {
  for (std::vector<DType> dtypes : {d.profile().dtypes, d.profile().allowed_dtypes}) {
    std::erase_if(dtypes, [&](DType dtype) { return !Accepted(accepts, dtype); });
    if (!dtypes.empty()) return d.choices().Pick(dtypes);
  }
  d.builder().Require(false, "no allowed dtype fits");
  return DType::kF32;
}

DType OtherDType(Draft& d) {
  return d.choices().Pick(d.choices().OneIn(3) ? d.profile().dtypes : d.profile().allowed_dtypes);
}

Shape UsualShape(Draft& d, int min_rank, int max_rank) {
  Choices& c = d.choices();
  Shape shape = d.profile().shape;
  if (std::ssize(shape) < min_rank || std::ssize(shape) > max_rank || c.OneIn(2)) {
    const int rank =
        d.profile().high_ranks ? c.Pick({4, 5, 6, 7, 8}) : c.Pick({2, 1, 2, 3, 1, 2, 3, 4, 0});
    const int allowed = std::clamp(rank, min_rank, max_rank);
    shape = d.profile().large ? LargeShape(c, allowed)
                              : RandomShape(c, allowed, d.profile().square_shapes);
  }
  if (d.profile().empty_tensors && !shape.empty() && c.OneIn(4))
    shape[c.Below(std::ssize(shape))] = 0;
  return shape;
}

Fill UsualFill(Draft& d) {
  using enum Fill;
  if (d.profile().edge_values && d.choices().OneIn(2))
    return d.choices().Pick({kSprinkled, kSprinkled, kEdges, kWide});
  return d.choices().OneIn(3) ? d.choices().Pick({kPositive, kTies, kNegative, kWide, kNearOne})
                              : kOrdinary;
}

Expr NewInput(Draft& d, Tensor value) {
  Attrs attrs;
  if (d.profile().strided_inputs && d.choices().OneIn(2))
    attrs.Set({"strides", RandomStrides(d.choices(), value.shape())});
  const TensorType type = value.type();
  return d.builder().Input("", type, attrs, std::move(value));
}

Expr NewLeaf(Draft& d, const TensorType& type, Fill fill, bool writable) {
  if (!Affordable(d, type.shape)) return d.builder().Invalid();
  Tensor value = RandomTensor(d.choices(), type, fill);
  return writable ? NewInput(d, std::move(value)) : InputOrConstant(d, std::move(value));
}

Expr NewScalar(Draft& d, DType dtype) {
  Choices& c = d.choices();
  const bool edge = d.profile().edge_values && c.OneIn(5);
  return d.builder().ScalarBits(dtype, edge ? EdgeValue(c, dtype) : PlainValue(c, dtype));
}

Expr Take(Draft& d, const Need& need) {
  const auto has_rank = [&](Expr v) {
    return v.rank() >= need.min_rank && v.rank() <= need.max_rank;
  };
  const auto fits = [&](Expr v) {
    return has_rank(v) && Accepted(need.accepts, v.dtype()) &&
           (!need.writable || d.builder().CheckWritable(v).ok());
  };
  if (!d.choices().OneIn(6)) {
    if (const std::optional<Expr> found = d.Find(fits)) return *found;
    const std::optional<Expr> other =
        d.Allows("cast") && d.choices().OneIn(2) ? d.Find(has_rank) : std::nullopt;
    if (other) return Apply("cast", *other, {{"dtype", UsualDType(d, need.accepts)}});
  }
  return NewLeafFor(d, need, UsualFill(d));
}

Expr TakeEdgy(Draft& d, const Need& need) {
  return d.choices().OneIn(3) ? Take(d, need) : NewLeafFor(d, need, Fill::kEdges);
}

Expr TakeExactly(Draft& d, const TensorType& type) {
  if (!d.choices().OneIn(4)) {
    if (const std::optional<Expr> found = d.Find([&](Expr v) { return v.type() == type; }))
      return *found;
    if (const std::optional<Expr> adapted = Adapt(d, type)) return *adapted;
  }
  return NewLeaf(d, type, UsualFill(d));
}

Expr TakeWithin(Draft& d, const TensorType& type) {
  if (d.choices().OneIn(6)) return NewScalar(d, type.dtype);
  if (d.choices().OneIn(3))
    return TakeExactly(d, {type.dtype, NarrowerShape(d.choices(), type.shape)});
  return TakeExactly(d, type);
}

Expr TakePartner(Draft& d, Expr x) {
  if (!d.choices().OneIn(2)) {
    const std::optional<Expr> found = d.Find([&](Expr v) {
      return v.dtype() == x.dtype() && v.value() != x.value() && Broadcast(v.shape(), x.shape());
    });
    if (found) return *found;
  }
  return TakeWithin(d, x.type());
}

Expr TakeIndices(Draft& d, const Shape& shape, int64_t size, IndexUse use) {
  if (!Affordable(d, shape)) return d.builder().Invalid();
  const bool narrow =
      d.profile().Allows(DType::kI32) && (d.choices().OneIn(3) || !d.profile().Allows(DType::kI64));
  const TensorType type = {narrow ? DType::kI32 : DType::kI64, shape};
  if (d.profile().portable) {
    d.builder().Require(size > 0 || type.elements() == 0, "there is no valid index");
    const bool negative = use.may_be_negative && d.choices().OneIn(3);
    const int apart = use.apart_along >= 0 && !d.choices().OneIn(4) ? use.apart_along : -1;
    return InputOrConstant(
        d, ValidIndices(d.choices(), type, std::max<int64_t>(size, 1), negative, apart));
  }
  if (d.choices().OneIn(3)) {
    if (const std::optional<Expr> found = d.Find([&](Expr v) { return v.type() == type; }))
      return *found;
  }
  return InputOrConstant(d, RandomIndices(d.choices(), type, size));
}

Expr TakeSeed(Draft& d) {
  const TensorType type = {DType::kI64, {}};
  const std::optional<Expr> found = d.Find([&](Expr v) { return v.type() == type; });
  return found ? *found : NewLeaf(d, type, d.choices().OneIn(2) ? Fill::kWide : Fill::kPositive);
}

}  // namespace lockstep
