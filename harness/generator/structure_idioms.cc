// Steps that exercise indexing, fusion and reductions, and layers that a compiler may recognise.

#include <algorithm>

#include "harness/generator/attributes.h"
#include "harness/generator/idioms.h"

namespace lockstep {
namespace {

using enum Accepts;

const char* LayoutOp(Choices& c) {
  return c.Pick({"permute", "slice", "reshape", "pad", "cast", "flip", "expand", "concat",
                 "reshape", "slice"});
}

// Neighbours are often the same op, which a compiler merges into one.
void LayoutChain(Draft& d) {
  Choices& c = d.choices();
  Expr x = Take(d, {.min_rank = c.Pick({1, 2, 3})});
  const char* op = LayoutOp(c);
  for (int64_t more = c.Between(2, 4); more > 0 && x.rank() > 0; --more) {
    x = Extend(d, op, x);
    if (!c.OneIn(2)) op = LayoutOp(c);
  }
  if (c.OneIn(2)) Tweak(d, x);
}

void StackedSlices(Draft& d) {
  Choices& c = d.choices();
  const TensorType type = {UsualDType(d, kAny), {c.Between(1, 4), c.Pick({12, 16, 17, 24, 33})}};
  const Expr x = Extend(d, "slice", Extend(d, "slice", TakeExactly(d, type)));
  if (c.OneIn(2)) Tweak(d, x);
}

// With equal sizes, a wrong order of axes still has the right type.
void StackedPermutes(Draft& d) {
  Choices& c = d.choices();
  const bool square = !c.OneIn(3);
  const TensorType type = {UsualDType(d, kAny), RandomShape(c, c.Pick({3, 3, 4}), square)};
  const Expr x = Extend(d, "permute", Extend(d, "permute", TakeExactly(d, type)));
  if (c.OneIn(2)) Tweak(d, x);
}

// A window of a flat buffer, seen as rows: it may start off a row or off a vector's alignment, and
// end just past one.
void OffsetWindow(Draft& d) {
  Choices& c = d.choices();
  const int64_t rows = c.Between(2, 5), columns = c.Pick({4, 8, 3, 5, 16, 6, 10});
  Expr x = NewLeaf(d, {UsualDType(d, kNumbers), {rows, columns}}, Fill::kOrdinary);
  if (c.OneIn(2)) x = Extend(d, "permute", c.OneIn(2) ? Tweak(d, x) : x);
  if (c.OneIn(2)) x = Reshape(x, {x.elements()});
  const int64_t start = c.Below(3),
                length = c.Pick<int64_t>({4, 8, columns, columns + 1, rows + 1});
  Tweak(d, Slice(x, x.rank() - 1, start, std::min(start + length, x.dim(-1))));
}

// Views that each cut a flat index into other digits, from a little way in. A compiler has to
// divide sums whose parts only just fit, or only just do not.
void Reindex(Draft& d) {
  Choices& c = d.choices();
  const auto digit = [&] { return c.Pick<int64_t>({4, 2, 3, 6, 8, 12}); };
  Expr x =
      NewLeaf(d, {UsualDType(d, kNumbers), {digit(), c.Between(1, 3), digit()}}, Fill::kOrdinary);
  for (int64_t more = c.Between(1, 2); more > 0 && x.valid(); --more) {
    x = Reshape(SwapAxes(x, 0, -1), {x.elements()});
    const int64_t step = digit(), size = step + c.Pick({0, 0, 1, 1, -1}),
                  start = c.Pick({0, 0, 1, 2});
    if (start + size > x.elements()) break;
    x = Apply("unfold", Slice(x, 0, start, x.elements()), {{"size", size}, {"step", step}});
    if (c.OneIn(4)) x = PadAxis(x, ScalarLike(x, 0), 0, c.Below(2), 1);
  }
  Tweak(d, x);
}

// A value is read both where it is made and somewhere else.
void Stencil(Draft& d) {
  const Expr y = Tweak(d, Take(d, {.min_rank = 1}));
  const Expr moved = AddShuffle(d, y);
  d.choices().OneIn(3) ? Tweak(d, moved) : Combine(d, y, moved);
  if (d.choices().OneIn(2)) d.Return(y);
}

void ComputedIndex(Draft& d) {
  Choices& c = d.choices();
  const Expr x = Take(d, {.min_rank = 1});
  const int axis = static_cast<int>(c.Below(x.rank()));
  const auto size = static_cast<double>(x.dim(axis));
  Expr index = Arange(d.builder(), x.dim(axis) + c.Below(3));
  if (c.OneIn(2)) index = index * c.Pick({2, -1, 3});
  index = index - c.Pick({0, 1, 2, -1});
  const char* op = c.Pick({"mod", "floordiv", "rem", "div"});
  IndexSelect(x, Apply(op, index, c.OneIn(2) ? 2 : size), axis);
}

// The weight is square half of the time, so that any order of its axes fits.
void MatmulWithBias(Draft& d) {
  Choices& c = d.choices();
  const Expr x = Take(d, {c.OneIn(6) ? kNumbers : kFloats, 2, c.OneIn(3) ? 4 : 2});
  Shape shape = {x.dim(-1), !c.OneIn(2) && x.dim(-1) < 20 ? x.dim(-1) : RandomSize(c)};
  if (c.OneIn(5)) shape.insert(shape.begin(), x.dim(-3));
  const Shape perm = RandomPermutation(c, static_cast<int>(shape.size()));
  Shape stored(shape.size());
  for (size_t i = 0; i < shape.size(); ++i) stored[perm[i]] = shape[i];
  Expr weight = TakeExactly(d, {x.dtype(), stored});
  if (!c.OneIn(6) || stored != shape) weight = Apply("permute", weight, {{"perm", perm}});
  const Expr product = Matmul(x, weight);
  const Expr bias =
      c.OneIn(4) ? TakeWithin(d, product.type()) : TakeExactly(d, {x.dtype(), {shape.back()}});
  const Expr y = c.OneIn(4) ? bias + product : product + bias;
  if (c.OneIn(4)) Tweak(d, y);
}

// Sizes on either side of a tile's.
void TiledMatmul(Draft& d) {
  Choices& c = d.choices();
  const auto side = [&] { return c.Pick({8, 5, 16, 17, 9, 20, 33}); };
  const DType dtype = UsualDType(d, kNumbers);
  const int64_t rows = side(), inner = c.Pick({9, 15, 16, 17, 31, 33, 65}), columns = side();
  const Expr a = TakeExactly(d, {dtype, {rows, inner}}),
             b = TakeExactly(d, {dtype, {inner, columns}});
  Matmul(a, b);
}

// Softmax, layer norm or RMS norm over `axes`. Now and then one reduction takes other axes.
Expr Normalize(Draft& d, Expr x, const Shape& axes) {
  Choices& c = d.choices();
  const auto reduce = [&](const char* op, Expr v) {
    return Reduce(op, v, c.OneIn(8) ? RandomAxes(c, v.rank()) : axes, true);
  };
  if (c.OneIn(2)) {
    const Expr e = Apply("exp", x - reduce("max", x));
    return e / reduce("sum", e);
  }
  const Expr centred = c.OneIn(3) ? x : x - reduce("mean", x);
  const Expr mean_square =
      reduce("mean", c.OneIn(2) ? Apply("square", centred) : centred * centred);
  const Expr variance = mean_square + c.Pick({1e-5, 1e-3, 0.0});
  return c.OneIn(2) ? centred / Apply("sqrt", variance) : centred * Apply("rsqrt", variance);
}

void NormByHand(Draft& d) {
  const Expr x = Take(d, {kFloats, 1});
  const Expr y = Normalize(d, x, RandomAxes(d.choices(), x.rank()));
  if (d.choices().OneIn(3)) Extend(d, "add", Extend(d, "mul", y));
}

void AttentionByHand(Draft& d) {
  Choices& c = d.choices();
  const Expr query = Take(d, {kFloats, 2, 4}), key = TakeExactly(d, query.type());
  Expr scores = Matmul(query, c.OneIn(5) ? Extend(d, "permute", key) : SwapAxes(key, -1, -2));
  if (!c.OneIn(4)) scores = c.OneIn(2) ? scores / 3 : scores * 0.25;
  if (c.OneIn(3)) scores = scores + TakeWithin(d, scores.type());
  const Expr weights = Apply("softmax", scores, {{"axis", c.OneIn(4) ? -2 : -1}});
  Matmul(weights, TakeExactly(d, query.type()));
}

void ActivationByHand(Draft& d) {
  Choices& c = d.choices();
  const Expr x = Take(d, {kFloats}), gate = c.OneIn(5) ? TakePartner(d, x) : x;
  if (c.OneIn(2)) {
    const Expr cumulative = Apply("erf", gate * c.Pick({0.7071067811865476, 0.7})) + 1;
    Apply("mul", x * 0.5, cumulative);
  } else {
    Apply("mul", x, Apply("sigmoid", gate));
  }
}

// The values all lie on one side of 0, so a lane that holds 0 in place of the identity shows.
void OneSidedReduction(Draft& d) {
  Choices& c = d.choices();
  const char* op = c.Pick({"min", "max", "prod", "argmin", "argmax"});
  const TensorType type = {UsualDType(d, kNumbers),
                           {c.Between(1, 4), c.Pick({5, 18, 31, 33, 50, 63, 65, 100, 129})}};
  const Expr x =
      NewLeaf(d, type, c.Pick({Fill::kPositive, Fill::kNegative, Fill::kNearOne, Fill::kOneNan}));
  Extend(d, op, x);
}

}  // namespace

void AddLongReduction(Draft& d) {
  Choices& c = d.choices();
  const int64_t size = LongSize(c), others = c.Pick({2, 1, 3, 2, 4}), part = RandomDivisor(c, size);
  using Layout = std::pair<Shape, Shape>;
  const auto [shape, axes] = c.Pick<Layout>({{{others, size}, {1}},
                                             {{others, size}, {1}},
                                             {{others, size}, {1}},
                                             {{size, others}, {0}},
                                             {{size, others}, {0}},
                                             {{size}, {0}},
                                             {{part, size / part}, {0, 1}},
                                             {{part, others, size / part}, {0, 2}}});
  const OpDef& op =
      *d.builder().ops().Find(c.OneIn(3) ? c.Pick({"mean", "prod", "var", "logsumexp", "argmax",
                                                   "argmin", "softmax", "log_softmax", "cumsum"})
                                         : c.Pick({"sum", "max", "sum", "min"}));
  const TensorType type = {UsualDType(d, op.accepts), shape};
  const bool orders =
      op.scalar == ScalarOp::kMax || op.scalar == ScalarOp::kMin || op.name.starts_with("arg");
  const Fill fill = op.name == "prod" ? Fill::kNearOne
                    : orders
                        ? c.Pick({Fill::kSprinkled, Fill::kPositive, Fill::kNegative, Fill::kOneNan,
                                  Fill::kOneNan, Fill::kWide})
                        : c.Pick({Fill::kOrdinary, Fill::kOrdinary, Fill::kWide, Fill::kPositive});
  const bool in_place = c.OneIn(8);
  const Expr leaf = NewLeaf(d, type, fill, in_place), x = c.OneIn(4) ? Tweak(d, leaf) : leaf;
  if (IsFloat(type.dtype) && c.OneIn(12)) {
    Normalize(d, x, axes);
    return;
  }
  Attrs attrs = RandomAttrs(c, op, x.rank());
  attrs.Set(attrs.Find("axes") ? Attr("axes", axes) : Attr("axis", axes[0]));
  const Expr y = Apply(op.name, x, attrs);
  if (y.dtype() != x.dtype() || y.rank() != x.rank()) return;
  if (in_place) Apply("copy_", leaf, c.OneIn(2) ? y : Combine(d, leaf, y));
  if (!in_place && c.OneIn(3)) Combine(d, leaf, y);
}

Expr AddShuffle(Draft& d, Expr x) {
  Choices& c = d.choices();
  if (x.rank() >= 2 && c.OneIn(2)) return Reshape(SwapAxes(x, -1, -2), x.shape());
  if (x.dim(-1) < 2 || !c.OneIn(4)) return Extend(d, "flip", x);
  const int axis = x.rank() - 1;
  return d.builder().Op("concat", {Slice(x, axis, 1, x.dim(axis)), Slice(x, axis, 0, 1)},
                        {{"axis", axis}});
}

Expr AddLookup(Draft& d, Expr x) {
  const DType dtype =
      d.profile().Allows(DType::kI32) && d.choices().OneIn(2) ? DType::kI32 : DType::kI64;
  const Expr table = NewLeaf(d, {x.dtype(), {RandomSize(d.choices())}}, Fill::kOrdinary);
  return IndexSelect(table, Cast(x, dtype), 0);
}

std::vector<Idiom> StructureIdioms() {
  using enum Family;
  return {
      {kLayout, 24, LayoutChain},
      {kLayout, 14, StackedSlices},
      {kLayout, 10, StackedPermutes},
      {kLayout, 16, OffsetWindow},
      {kLayout, 16, Reindex},
      {kLayout, 14, Stencil},
      {kIndexing, 6, ComputedIndex},
      {kLayer, 26, MatmulWithBias},
      {kLayer, 10, TiledMatmul},
      {kReduction, 10, NormByHand},
      {kLayer, 6, AttentionByHand},
      {kElementary, 5, ActivationByHand},
      {kReduction, 12, OneSidedReduction},
      {kReduction, 6, AddLongReduction},
  };
}

}  // namespace lockstep
