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

// Often it lies the other way round in memory, is half of a fused result, or is put together as a
// cache of keys, a padded batch or an embedding is.
Expr Operand(Draft& d, DType dtype, Shape shape) {
  Choices& c = d.choices();
  const int form = c.Weighted({4, 4, 1, 2, 2, 1, 1});
  if (form == 5) return Tweak(d, Operand(d, dtype, shape));
  if (form == 1) {
    std::swap(shape.end()[-2], shape.back());
    return SwapAxes(TakeExactly(d, {dtype, shape}), -1, -2);
  }
  const int axis = static_cast<int>(std::ssize(shape) - c.Between(1, 2));
  const int64_t size = shape[axis];
  const bool has_no_room = form == 6 && 2 * NumElements(shape) > d.profile().most_elements();
  if (form == 0 || size <= 1 || has_no_room) return TakeExactly(d, {dtype, shape});
  if (form == 6) {
    shape[axis] *= 2;
    const int64_t step = c.Between(1, 2), start = c.OneIn(2) ? 0 : step == 2 ? 1 : size;
    return Slice(TakeExactly(d, {dtype, shape}), axis, start, start + (size - 1) * step + 1, step);
  }
  d.LetGrow();
  shape[axis] = size > 8 && c.OneIn(2) ? 8 : c.Between(1, size - 1);
  const Expr part = c.OneIn(4) ? Operand(d, dtype, shape) : TakeExactly(d, {dtype, shape});
  if (form == 2) return IndexSelect(part, TakeIndices(d, {size}, shape[axis]), axis);
  shape[axis] = size - shape[axis];
  if (form == 3) {
    const Expr fill = c.OneIn(4) ? Tweak(d, NewScalar(d, dtype)) : ScalarLike(part, c.OneIn(2));
    return PadAxis(part, fill, axis, 0, shape[axis]);
  }
  return d.builder().Op("concat", {part, TakeExactly(d, {dtype, shape})}, {{"axis", axis}});
}

// What follows a layer, and a compiler fuses into it.
void Epilogue(Draft& d, Expr y) {
  Choices& c = d.choices();
  if (c.OneIn(2)) y = y + TakeWithin(d, y.type());
  if (!y.valid()) return;
  switch (c.Below(8)) {
    case 0:
    case 1:
    case 2:
      return;
    case 3:
      return d.Return(Apply("add_", NewLeaf(d, y.type(), Fill::kOrdinary, true), y));
    case 4:
      return d.Return(Combine(d, y, Operand(d, y.dtype(), y.shape())));
    case 5:
      if (!d.profile().portable) return d.Return(AddLookup(d, y));
      [[fallthrough]];
    default:
      ExtendByAny(d, {"gelu", "silu", "relu"}, y);
  }
}

void Projection(Draft& d) {
  Choices& c = d.choices();
  const DType dtype = ModelDType(d);
  Shape sizes = {c.Pick({8, 1, 3, 16, 24}), c.Pick({16, 5, 12, 24}),
                 c.Pick({72, 65, 68, 136, 131})};
  // Any of the three may be the long one, and k the longest.
  std::swap(sizes[c.Below(3)], sizes[2]);
  if (sizes[1] > 64 && c.OneIn(2)) {
    const int64_t most = c.Pick({8, 4});
    sizes = {c.Between(1, most), c.Between(200, 4400 / most), c.Between(1, most)};
  }
  // A result of several tiles each way.
  const bool is_wide = c.OneIn(5);
  if (is_wide) {
    const int64_t width = c.Pick({24, 18, 30});
    sizes = {c.Pick({66, 72}), width, width};
  }
  for (int64_t& size : sizes)
    size = OrDegenerate(d, d.profile().large ? c.Pick({72, 64, 129, 136, 200}) : size);
  Shape left = {sizes[0], sizes[1]}, right = {sizes[1], sizes[2]};
  // As with a mixture of experts, each has a weight of its own.
  if (c.OneIn(is_wide ? 2 : 4) &&
      2 * sizes[1] * std::max(sizes[0], sizes[2]) <= d.profile().most_elements()) {
    for (Shape* shape : {&left, &right}) shape->insert(shape->begin(), 2);
  }
  const Expr x = Operand(d, dtype, left);
  Epilogue(d, Matmul(x, Operand(d, dtype, right)));
}

struct AttentionSizes {
  int64_t queries, keys, features, of_values;
};

AttentionSizes DrawAttentionSizes(Draft& d) {
  Choices& c = d.choices();
  const auto wide = [&] { return c.Pick({64, 80, 128, 136, 256, 272}); };
  const auto tiny = [&] { return c.Pick<int64_t>({2, 1, 1, 3, 8}); };
  const int kind = d.profile().large || d.profile().portable ? 0 : c.Weighted({8, 5, 2, 1});
  if (kind == 1) {
    Shape sizes = {tiny(), tiny(), tiny(), tiny()};
    if (c.OneIn(2)) sizes[c.Below(4)] = 0;
    return {sizes[0], sizes[1], sizes[2], sizes[3]};
  }
  if (kind == 2) {
    const int64_t features = wide(), keys = c.Between(1, 16);
    return {c.Between(1, 8), keys, features, c.OneIn(2) ? features : c.OneIn(2) ? wide() : 8};
  }
  // One step of decoding.
  if (kind == 3) return {c.Pick({1, 2, 8, 9}), c.Between(254, 300), 8, c.Pick({8, 4})};
  const auto width = [&] {
    return OrDegenerate(d, d.profile().large ? wide() : c.Pick({8, 4, 3, 16}));
  };
  const int64_t features = width(), keys = OrDegenerate(d, c.Pick({9, 16, 40, 66, 72, 131, 136}));
  const int64_t of_values = !c.OneIn(3) ? features : c.OneIn(2) ? width() : c.Between(1, 24);
  return {c.OneIn(d.profile().large ? 4 : 2) ? keys : RandomSize(c), keys, features, of_values};
}

void AttentionHeads(Draft& d) {
  Choices& c = d.choices();
  const DType dtype = ModelDType(d);
  const auto [queries, keys, features, of_values] = DrawAttentionSizes(d);
  const int64_t heads = std::max({keys, features, of_values}) > 64 ? 1 : c.Pick({1, 2});
  // An adapter need not know grouped heads.
  const int64_t group = d.profile().portable ? 1 : c.Pick({1, 2});
  const bool is_masked = c.OneIn(std::min(queries, keys) == 1 ? 1 : 3);
  Shape mask = {c.OneIn(2) ? 1 : queries, keys};
  // Our own op lets a mask broadcast the scores.
  if (queries == 1 && !d.profile().portable && !c.OneIn(3)) mask[0] = RandomSize(c);
  if (keys == 1 && !d.profile().portable && !c.OneIn(3)) mask[1] = RandomSize(c);
  Exprs operands = {Operand(d, dtype, {heads * group, queries, features}),
                    Operand(d, dtype, {heads, keys, features}),
                    Operand(d, dtype, {heads, mask[1], of_values})};
  if (is_masked)
    operands.push_back(c.OneIn(2) ? NewLeaf(d, {DType::kBool, mask}, Fill::kPositive)
                                  : TakeExactly(d, {dtype, mask}));
  const Expr y = d.builder().Op("attention", operands, {{"causal", c.OneIn(2)}});
  if (c.OneIn(3)) Epilogue(d, y);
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
  const Shape shape = {c.Between(1, 2), channels, c.Between(1, 7), c.Between(3, 8)};
  // An input that is channels-last already needs no copy.
  const Expr input =
      c.OneIn(4)
          ? MoveAxis(TakeExactly(d, {dtype, {shape[0], shape[2], shape[3], channels}}), -1, 1)
          : TakeExactly(d, {dtype, shape});
  const Expr x = c.OneIn(4) ? input : Apply("relu", input);
  Expr y = convolve(x);
  if (c.OneIn(2)) y = Extend(d, "batch_norm", y);
  if (c.OneIn(2)) y = convolve(Apply("relu", y));
  if (c.OneIn(4)) Apply("add_", x, y);
  Combine(d, y, x);
}

// What a norm's gradient is: sums along the rows of a matrix, and down its columns.
void RowsAndColumns(Draft& d) {
  Choices& c = d.choices();
  const int64_t rows = c.Pick({4, 2, 6, 8, 16, 32, 5});
  const int64_t columns = d.profile().large
                              ? c.Pick({768, 1024, 1000, 2050})
                              : std::min<int64_t>(c.Pick({33, 8, 64, 130, 260, 520}), 4096 / rows);
  TensorType type = {UsualDType(d, Accepts::kFloats), {rows, columns}};
  // Each of a batch has columns of its own.
  if (rows % 4 == 0 && c.OneIn(4)) type.shape = {2, rows / 2, columns};
  const Expr x = TakeExactly(d, type), y = c.OneIn(2) ? x : x * TakeWithin(d, type);
  const auto reduce = [&](Expr v, Shape axes) {
    return Reduce(c.Pick({"sum", "sum", "mean", "max"}), v, axes, true);
  };
  const auto down = [&](Expr v) {
    d.Return(reduce(v, type.rank() == 2 ? Shape{0} : c.OneIn(2) ? Shape{1} : Shape{0, 1}));
  };
  const Attrs last = {{"axis", type.rank() - 1}};
  Expr along = c.OneIn(6) ? Apply("cumsum", y, last) : reduce(y, {type.rank() - 1});
  if (c.OneIn(2)) along = reduce(x - along, {type.rank() - 1});
  if (!d.profile().portable && c.OneIn(6)) along = AddLookup(d, along);
  const Expr centred = c.OneIn(2) ? along : x - along;
  d.Return(centred);
  down(y);
  if (c.OneIn(2)) down(c.OneIn(2) ? x : x * centred);
}

// Branches that meet, as the gradients of one value do. Often all lie the other way round.
void JoinBranches(Draft& d) {
  Choices& c = d.choices();
  const DType dtype = UsualDType(d, Accepts::kNumbers);
  const Shape shape = {c.Pick({8, 5, 12, 33}), c.Pick({16, 7, 20, 34})};
  const bool transposed = c.OneIn(2);
  const auto branch = [&] {
    return transposed ? SwapAxes(NewLeaf(d, {dtype, {shape[1], shape[0]}}, Fill::kOrdinary), 0, 1)
                      : Operand(d, dtype, shape);
  };
  Expr sum = branch();
  for (int64_t more = c.Between(1, 4); more > 0; --more) sum = sum + branch();
}

// What an embedding's gradient is: many rows added to a few.
void AddRows(Draft& d) {
  Choices& c = d.choices();
  const DType dtype = UsualDType(d, Accepts::kNumbers);
  const int64_t rows = RandomSize(c), width = c.Pick({4, 1, 3, 8, 2});
  const int64_t updates = c.Between(65, 600 / std::max<int64_t>(width, 2));
  const bool in_place = c.OneIn(3);
  const Expr table = NewLeaf(d, {dtype, {rows, width}}, Fill::kOrdinary, in_place);
  const Expr index =
      ExpandTo(TakeIndices(d, {updates, 1}, rows, {.may_be_negative = false}), {updates, width});
  const Expr sums = d.builder().Op(in_place ? "scatter_" : "scatter",
                                   {table, index, TakeExactly(d, {dtype, {updates, width}})},
                                   {{"axis", 0}, {"combine", "add"}});
  if (c.OneIn(2)) Tweak(d, sums);
}

void SampleTop(Draft& d) {
  Choices& c = d.choices();
  const Expr logits =
      TakeExactly(d, {UsualDType(d, Accepts::kFloats), {c.Between(1, 2), LongSize(c)}});
  const Expr top = Apply("topk", logits, {{"k", c.OneIn(4) ? logits.dim(1) : c.Between(1, 50)}});
  if (c.OneIn(2)) Apply("cumsum", top);
}

}  // namespace

void AddModelLayer(Draft& d) {
  if (!d.profile().large && d.choices().OneIn(4))
    return d.choices().Pick({ResidualBlock, ResidualBlock, AddRows, SampleTop})(d);
  d.choices().Pick({AttentionHeads, Projection, RowsAndColumns})(d);
}

std::vector<Idiom> ModelIdioms() {
  using enum Family;
  return {
      {kLayer, 12, Projection},         {kLayer, 6, AttentionHeads}, {kLayer, 3, ResidualBlock},
      {kReduction, 20, RowsAndColumns}, {kIndexing, 2, AddRows},     {kIndexing, 1, SampleTop},
      {kLayout, 6, JoinBranches},
  };
}

}  // namespace lockstep
