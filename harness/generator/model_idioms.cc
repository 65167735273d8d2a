// Layers as real models have them, at the smallest sizes that still span several tiles or runs.

#include "harness/generator/idioms.h"

namespace lockstep {
namespace {

// Models run in f16 or bf16 more often than cases do.
DType ModelDType(Draft& d) {
  const DType half = d.choices().Pick({DType::kBF16, DType::kF16});
  return d.profile().Allows(half) && !d.choices().OneIn(4) ? half : UsualDType(d, Accepts::kFloats);
}

// Half of the time, its last two axes lie the other way round in memory.
Expr Operand(Draft& d, DType dtype, Shape shape) {
  if (d.choices().OneIn(2)) return TakeExactly(d, {dtype, shape});
  std::swap(shape.end()[-2], shape.back());
  return SwapAxes(TakeExactly(d, {dtype, shape}), -1, -2);
}

void Projection(Draft& d) {
  Choices& c = d.choices();
  const DType dtype = ModelDType(d);
  Shape sizes = {c.Pick({8, 1, 3, 16, 24}), c.Pick({16, 5, 12, 24}),
                 c.Pick({72, 65, 68, 136, 131})};
  // Any of the three may be the long one, and k the longest.
  std::swap(sizes[c.Below(3)], sizes[2]);
  if (sizes[1] > 64 && c.OneIn(2)) sizes = {c.Between(1, 8), c.Between(200, 550), c.Between(1, 8)};
  const Expr x = Operand(d, dtype, {sizes[0], sizes[1]});
  Expr y = Matmul(x, Operand(d, dtype, {sizes[1], sizes[2]}));
  if (c.OneIn(2)) y = y + TakeWithin(d, y.type());
  if (c.OneIn(2)) ExtendByAny(d, {"gelu", "silu", "relu"}, y);
}

void AttentionHeads(Draft& d) {
  Choices& c = d.choices();
  const DType dtype = ModelDType(d);
  const int64_t features = c.Pick({8, 4, 3, 16}), keys = c.Pick({9, 16, 40, 66, 72, 131, 136});
  const int64_t queries = c.OneIn(2) ? keys : RandomSize(c), heads = keys > 64 ? 1 : c.Pick({1, 2});
  // An adapter need not know grouped heads.
  const int64_t group = d.profile().portable ? 1 : c.Pick({1, 2});
  Exprs operands = {Operand(d, dtype, {heads * group, queries, features}),
                    Operand(d, dtype, {heads, keys, features}),
                    Operand(d, dtype, {heads, keys, c.OneIn(4) ? c.Between(1, 24) : features})};
  if (c.OneIn(3))
    operands.push_back(c.OneIn(2) ? NewLeaf(d, {DType::kBool, {keys}}, Fill::kPositive)
                                  : TakeExactly(d, {dtype, {keys}}));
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

std::vector<Idiom> ModelIdioms() {
  using enum Family;
  return {
      {kLayer, 10, Projection}, {kLayer, 4, AttentionHeads}, {kLayer, 3, ResidualBlock},
      {kIndexing, 2, AddRows},  {kIndexing, 1, SampleTop},
  };
}

}  // namespace lockstep
