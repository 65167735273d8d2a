// Layers as real models have them, at the smallest sizes that still span several tiles or runs.

#include "harness/generator/idioms.h"

namespace lockstep {
namespace {

// Models run in f16 or bf16 more often than cases do.
DType ModelDType(Draft& d) {
  const DType half = d.choices().Pick({DType::kBF16, DType::kF16});
  return d.profile().Allows(half) && !d.choices().OneIn(4) ? half : UsualDType(d, Accepts::kFloats);
}

// Code for a layer is written with its usual sizes in mind.
int64_t OrDegenerate(Draft& d, int64_t size) {
  if (d.profile().empty_tensors && d.choices().OneIn(4)) return 0;
  return d.choices().OneIn(12) ? 1 : size;
}

// Often it lies the other way round in memory, or is put together as a cache of keys, a padded
// batch or an embedding is.
Expr Operand(Draft& d, DType dtype, Shape shape) {
  Choices& c = d.choices();
  const int form = c.Weighted({4, 4, 1, 1, 1});
  if (form == 1) {
    std::swap(shape.end()[-2], shape.back());
    return SwapAxes(TakeExactly(d, {dtype, shape}), -1, -2);
  }
  const int axis = static_cast<int>(std::ssize(shape) - c.Between(1, 2));
  const int64_t size = shape[axis];
  if (form == 0 || size <= 1) return TakeExactly(d, {dtype, shape});
  shape[axis] = size > 8 && c.OneIn(2) ? 8 : c.Between(1, size - 1);
  const Expr part = TakeExactly(d, {dtype, shape});
  if (form == 2) return IndexSelect(part, TakeIndices(d, {size}, shape[axis]), axis);
  shape[axis] = size - shape[axis];
  if (form == 3)
    return PadAxis(part, ScalarLike(part, c.Pick({0.0, 0.0, 1.0})), axis, 0, shape[axis]);
  return d.builder().Op("concat", {part, TakeExactly(d, {dtype, shape})}, {{"axis", axis}});
}

void Projection(Draft& d) {
  Choices& c = d.choices();
  const DType dtype = ModelDType(d);
  Shape sizes = {c.Pick({8, 1, 3, 16, 24}), c.Pick({16, 5, 12, 24}),
                 c.Pick({72, 65, 68, 136, 131})};
  // Any of the three may be the long one, and k the longest.
  std::swap(sizes[c.Below(3)], sizes[2]);
  if (sizes[1] > 64 && c.OneIn(2)) sizes = {c.Between(1, 8), c.Between(200, 550), c.Between(1, 8)};
  for (int64_t& size : sizes)
    size = OrDegenerate(d, d.profile().large ? c.Pick({72, 64, 129, 136, 200}) : size);
  Shape left = {sizes[0], sizes[1]}, right = {sizes[1], sizes[2]};
  // As with a mixture of experts, each has a weight of its own.
  if (c.OneIn(4) && 2 * sizes[1] * std::max(sizes[0], sizes[2]) <= d.profile().most_elements()) {
    for (Shape* shape : {&left, &right}) shape->insert(shape->begin(), 2);
  }
  const Expr x = Operand(d, dtype, left);
  Expr y = Matmul(x, Operand(d, dtype, right));
  if (c.OneIn(2)) y = y + TakeWithin(d, y.type());
  if (c.OneIn(2)) ExtendByAny(d, {"gelu", "silu", "relu"}, y);
}

void AttentionHeads(Draft& d) {
  Choices& c = d.choices();
  const DType dtype = ModelDType(d);
  const bool real = d.profile().large || (!d.profile().portable && c.OneIn(24));
  const auto width = [&] {
    return OrDegenerate(d, real ? c.Pick({64, 80, 128, 136, 256, 272}) : c.Pick({8, 4, 3, 16}));
  };
  const int64_t features = width(), keys = OrDegenerate(d, c.Pick({9, 16, 40, 66, 72, 131, 136}));
  const int64_t of_values = c.OneIn(real ? 2 : 4) ? real ? width() : c.Between(1, 24) : features;
  const int64_t queries = c.OneIn(real ? 4 : 2) ? keys : RandomSize(c),
                heads = keys > 64 ? 1 : c.Pick({1, 2});
  // An adapter need not know grouped heads.
  const int64_t group = d.profile().portable ? 1 : c.Pick({1, 2});
  Exprs operands = {Operand(d, dtype, {heads * group, queries, features}),
                    Operand(d, dtype, {heads, keys, features}),
                    Operand(d, dtype, {heads, keys, of_values})};
  if (c.OneIn(std::min(queries, keys) == 1 ? 1 : 3)) {
    Shape mask = {c.OneIn(2) ? 1 : queries, keys};
    // Our own op lets a mask broadcast the scores.
    if (queries == 1 && !d.profile().portable) mask[0] = RandomSize(c);
    if (keys == 1 && !d.profile().portable) mask[1] = RandomSize(c);
    operands.push_back(c.OneIn(2) ? NewLeaf(d, {DType::kBool, mask}, Fill::kPositive)
                                  : TakeExactly(d, {dtype, mask}));
  }
  d.builder().Op("attention", operands, {{"causal", c.OneIn(2)}});
}

void ResidualBlock(Draft& d) {
  Choices& c = d.choices();
  const DType dtype = ModelDType(d);
  const int64_t channels = c.Pick({8, 16, 3, 12});
  const auto convolve = [&](Expr x) {
    const int64_t size = c.Pick({1, 3}), groups = c.OneIn(4) ? RandomDivisor(c, channels) : 1;
    const Shape half(2, size / 2);
    return d.builder().Op("conv",
                          {x, TakeExactly(d, {dtype, {channels, channels / groups, size, size}})},
                          {{"groups", groups}, {"low", half}, {"high", half}});
  };
  const Expr x =
      Apply("relu",
            TakeExactly(d, {dtype, {c.Between(1, 2), channels, c.Between(1, 7), c.Between(3, 8)}}));
  Expr y = convolve(x);
  if (c.OneIn(2)) y = Extend(d, "batch_norm", y);
  if (c.OneIn(2)) y = convolve(Apply("relu", y));
  Combine(d, y, x);
}

// What a norm's gradient is: sums along the rows of a matrix, and down its columns.
void RowsAndColumns(Draft& d) {
  Choices& c = d.choices();
  const int64_t rows = c.Pick({4, 2, 6, 8, 16, 32, 5});
  const int64_t columns = d.profile().large
                              ? c.Pick({768, 1024, 1000, 2050})
                              : std::min<int64_t>(c.Pick({33, 8, 64, 130, 260, 520}), 4096 / rows);
  const TensorType type = {UsualDType(d, Accepts::kFloats), {rows, columns}};
  const Expr x = TakeExactly(d, type), y = c.OneIn(2) ? x : x * TakeExactly(d, type);
  const auto reduce = [&](Expr v, int64_t axis) {
    return Reduce(c.Pick({"sum", "sum", "mean", "max"}), v, {axis}, true);
  };
  Expr along = reduce(y, 1);
  if (c.OneIn(2)) along = reduce(x - along, 1);
  d.Return(c.OneIn(2) ? along : x - along);
  d.Return(reduce(y, 0));
  if (c.OneIn(3)) d.Return(reduce(x, 0));
}

// What an embedding's gradient is: many rows added to a few.
void AddRows(Draft& d) {
  Choices& c = d.choices();
  const DType dtype = UsualDType(d, Accepts::kNumbers);
  const int64_t rows = RandomSize(c), updates = c.Between(65, 300), width = c.Pick({4, 1, 3, 8});
  const Expr table = TakeExactly(d, {dtype, {rows, width}});
  const Expr index =
      ExpandTo(TakeIndices(d, {updates, 1}, rows, {.may_be_negative = false}), {updates, width});
  Scatter(table, index, TakeExactly(d, {dtype, {updates, width}}), 0, "add");
}

void SampleTop(Draft& d) {
  Choices& c = d.choices();
  const Expr logits =
      TakeExactly(d, {UsualDType(d, Accepts::kFloats), {c.Between(1, 2), LongSize(c)}});
  const Expr top = Apply("topk", logits, {{"k", c.OneIn(4) ? logits.dim(1) : c.Between(1, 50)}});
  if (c.OneIn(2)) Apply("cumsum", top);
}

}  // namespace

void AddModelLayer(Draft& d) { d.choices().Pick({AttentionHeads, Projection, RowsAndColumns})(d); }

std::vector<Idiom> ModelIdioms() {
  using enum Family;
  return {
      {kLayer, 12, Projection},         {kLayer, 6, AttentionHeads}, {kLayer, 3, ResidualBlock},
      {kReduction, 20, RowsAndColumns}, {kIndexing, 2, AddRows},     {kIndexing, 1, SampleTop},
  };
}

}  // namespace lockstep
