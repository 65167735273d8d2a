// The recipes of contractions, and of the layers and losses of neural networks.

#include <algorithm>

#include "harness/generator/attributes.h"
#include "harness/generator/recipes.h"

namespace lockstep {
namespace {

// Adds the op over `operands` and then a random number of optional ones of these shapes.
Expr WithOptional(Draft& d, const OpDef& op, Exprs operands, const std::vector<Shape>& optional,
                  const Attrs& attrs) {
  const int64_t count = d.choices().Below(
      std::min<int64_t>(std::ssize(optional), op.max_operands - std::ssize(operands)) + 1);
  for (int64_t i = 0; i < count; ++i)
    operands.push_back(TakeExactly(d, {operands[0].dtype(), optional[i]}));
  return d.builder().Add(op, operands, attrs)[0];
}

// `shape` with its last two sizes replaced.
Shape Matrices(Shape shape, int64_t rows, int64_t columns) {
  shape.end()[-2] = rows;
  shape.back() = columns;
  return shape;
}

Expr BuildMatmul(Draft& d, const OpDef&, Expr x) {
  Choices& c = d.choices();
  Shape shape(x.shape().begin(), x.shape().end() - 2);
  if (c.OneIn(2)) shape = NarrowerShape(c, shape);
  if (shape.empty() && c.OneIn(6)) shape = {2};
  const bool on_left = !c.OneIn(4);
  const int64_t inner = x.dim(on_left ? -1 : -2);
  int64_t outer = c.OneIn(3) ? inner : RandomSize(c);
  // With a large operand, it takes the size that is left of a few million products.
  if (d.profile().large && c.OneIn(2))
    outer = std::clamp<int64_t>((4 << 20) / std::max<int64_t>(x.elements(), 1), 1, 130);
  shape.insert(shape.end(), {on_left ? inner : outer, on_left ? outer : inner});
  const Expr other = TakeExactly(d, {x.dtype(), shape});
  return on_left ? Matmul(x, other) : Matmul(other, x);
}

Expr BuildLinear(Draft& d, const OpDef& op, Expr x) {
  const int64_t features = RandomSize(d.choices());
  const Expr weight = TakeExactly(d, {x.dtype(), {features, x.dim(-1)}});
  return WithOptional(d, op, {x, weight}, {{features}}, {});
}

Expr BuildEinsum(Draft& d, const OpDef& op, Expr x) {
  Choices& c = d.choices();
  Shape sizes = x.shape();  // Of the labels a, b, c, ...
  sizes.insert(sizes.end(), {c.Between(2, 4), c.Between(1, 3)});
  std::vector<bool> used(sizes.size());
  std::string equation;
  const auto write = [&](int64_t label) {
    equation += static_cast<char>('a' + label);
    used[label] = true;
  };
  for (int axis = 0; axis < x.rank(); ++axis)
    write(x.dim(axis) == x.dim(0) && c.OneIn(5) ? 0 : axis);
  Exprs operands = {x};
  for (int more = c.Pick({1, 1, 1, 0, 2}); more > 0; --more) {
    equation += ',';
    Shape shape(c.Pick({2, 2, 1, 3, 0}));
    for (int64_t& size : shape) {
      const int64_t label = c.Below(std::ssize(sizes));
      write(label);
      size = sizes[label];
    }
    operands.push_back(TakeExactly(d, {x.dtype(), shape}));
  }
  equation += "->";
  for (int64_t label : RandomPermutation(c, static_cast<int>(sizes.size()))) {
    if (used[label] && !c.OneIn(3)) write(label);
  }
  return d.builder().Add(op, operands, {{"equation", equation}})[0];
}

// Sets the attributes of a window that fits the padded `x`, and returns its size.
Shape RandomWindow(Choices& c, Expr x, Attrs& attrs) {
  const bool plain = c.OneIn(4);
  Shape size, stride, dilation, low, high;
  for (int axis = 2; axis < x.rank(); ++axis) {
    stride.push_back(c.Pick({1, 1, 2, 3}));
    dilation.push_back(plain ? 1 : c.Pick({1, 1, 2}));
    low.push_back(plain ? 0 : c.Pick({0, 0, 1, 2}));
    high.push_back(plain ? 0 : c.Pick({0, 0, 1, 2}));
    const int64_t room = (low.back() + x.dim(axis) + high.back() - 1) / dilation.back() + 1;
    size.push_back(std::min<int64_t>(c.Pick({2, 3, 1}), room));
  }
  if (plain) return size;
  for (const Attr& attr :
       Attrs{{"stride", stride}, {"dilation", dilation}, {"low", low}, {"high", high}})
    attrs.Set(attr);
  return size;
}

Expr BuildConv(Draft& d, const OpDef& op, Expr x) {
  Choices& c = d.choices();
  const int64_t groups = c.OneIn(2) ? RandomDivisor(c, x.dim(1)) : 1, each = c.Between(1, 3);
  Attrs attrs = {{"groups", groups}};
  Shape shape = RandomWindow(c, x, attrs);
  if (op.name == "conv") {
    shape.insert(shape.begin(), {groups * each, x.dim(1) / groups});
  } else {
    Shape extra(shape.size());
    for (int64_t& amount : extra) amount = c.OneIn(3);
    attrs.Set({"output_padding", extra});
    shape.insert(shape.begin(), {x.dim(1), each});
  }
  const Expr weight = TakeExactly(d, {x.dtype(), shape});
  return WithOptional(d, op, {x, weight}, {{groups * each}}, attrs);
}

Expr BuildPool(Draft& d, const OpDef& op, Expr x) {
  Attrs attrs = RandomAttrs(d.choices(), op, x.rank());
  const Shape size = RandomWindow(d.choices(), x, attrs);
  return Apply(op.name, x, attrs.With({"size", size}));
}

Expr BuildResize(Draft& d, const OpDef& op, Expr x) {
  Shape sizes;
  for (int axis = 2; axis < x.rank(); ++axis)
    sizes.push_back(d.choices().Between(1, 2 * x.dim(axis) + 1));
  return Apply(op.name, x, RandomAttrs(d.choices(), op, x.rank()).With({"sizes", sizes}));
}

Expr BuildLayerNorm(Draft& d, const OpDef& op, Expr x) {
  const Attrs attrs = RandomAttrs(d.choices(), op, x.rank());
  const Shape shape(x.shape().begin() + attrs.axis(), x.shape().end());
  return WithOptional(d, op, {x}, {shape, shape}, attrs);
}

Expr BuildChannelNorm(Draft& d, const OpDef& op, Expr x) {
  Attrs attrs = RandomAttrs(d.choices(), op, x.rank());
  if (attrs.Find("groups")) attrs.Set({"groups", RandomDivisor(d.choices(), x.dim(1))});
  const TensorType channels = {x.dtype(), {x.dim(1)}};
  if (op.name != "batch_norm")
    return WithOptional(d, op, {x}, {channels.shape, channels.shape}, attrs);
  return d.builder().Add(op,
                         {x, TakeExactly(d, channels), TakeExactly(d, channels),
                          TakeExactly(d, channels), NewLeaf(d, channels, Fill::kPositive)},
                         attrs)[0];
}

Expr BuildAttention(Draft& d, const OpDef& op, Expr x) {
  Choices& c = d.choices();
  const int64_t keys = c.OneIn(2) || x.dim(-2) > 32 ? RandomSize(c) : x.dim(-2);
  const int64_t features = c.OneIn(2) ? c.Between(1, 5) : x.dim(-1);
  Exprs operands = {x, TakeExactly(d, {x.dtype(), Matrices(x.shape(), keys, x.dim(-1))}),
                    TakeExactly(d, {x.dtype(), Matrices(x.shape(), keys, features)})};
  if (c.OneIn(2)) {
    const Shape shape = {x.dim(-2), keys};
    operands.push_back(c.OneIn(2) ? NewLeaf(d, {DType::kBool, shape}, Fill::kPositive)
                                  : TakeWithin(d, {x.dtype(), shape}));
  }
  return d.builder().Add(op, operands, RandomAttrs(c, op, x.rank()))[0];
}

Expr BuildClassLoss(Draft& d, const OpDef& op, Expr x) {
  Attrs attrs = RandomAttrs(d.choices(), op, x.rank());
  attrs.Set({"ignore_index", d.choices().Pick({-100, 0, 1, -1})});
  Shape shape = x.shape();
  shape.erase(shape.begin() + 1);
  const Expr target = TakeIndices(d, shape, x.dim(1), {.may_be_negative = false});
  return WithOptional(d, op, {x, target}, {{x.dim(1)}}, attrs);
}

}  // namespace

std::vector<Recipe> LayerRecipes() {
  constexpr Family kLayer = Family::kLayer;
  return {
      {"matmul", kLayer, 16, BuildMatmul, 2},
      {"linear", kLayer, 4, BuildLinear, 1},
      {"einsum", kLayer, 4, BuildEinsum, 0, 5},
      {"conv conv_transpose", kLayer, 3, BuildConv, 3, 5},
      {"max_pool avg_pool", kLayer, 3, BuildPool, 3, 5},
      {"resize", kLayer, 3, BuildResize, 3, 5},
      {"layer_norm rms_norm", kLayer, 3, BuildLayerNorm, 1},
      {"batch_norm batch_norm_training group_norm", kLayer, 2, BuildChannelNorm, 2},
      {"attention", kLayer, 3, BuildAttention, 2},
      {"nll_loss cross_entropy", kLayer, 2, BuildClassLoss, 2},
      {"mse_loss bce_with_logits", kLayer, 2, BuildPlain},
  };
}

}  // namespace lockstep
