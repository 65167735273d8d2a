// The recipes of views, rearrangements and indexing.

#include <algorithm>

#include "harness/generator/attributes.h"
#include "harness/generator/recipes.h"

namespace lockstep {
namespace {

int RandomAxis(Draft& d, Expr x) {
  return x.rank() - 1 - static_cast<int>(d.choices().Below(x.rank()));
}

// The size of a new axis, which is 0 only in cases with empty tensors.
int64_t FewElements(Draft& d) {
  return d.profile().empty_tensors && d.choices().OneIn(4) ? 0
                                                           : d.choices().Pick({2, 3, 1, 4, 5, 9});
}

Expr BuildReshape(Draft& d, const OpDef&, Expr x) {
  return Apply("reshape", x, {{"shape", RandomReshape(d.choices(), x.shape())}});
}

Expr BuildPermute(Draft& d, const OpDef&, Expr x) {
  Shape perm = RandomPermutation(d.choices(), x.rank());
  if (std::is_sorted(perm.begin(), perm.end()) && !d.choices().OneIn(3))
    std::reverse(perm.begin(), perm.end());
  return Apply("permute", x, {{"perm", perm}});
}

Expr BuildExpand(Draft& d, const OpDef&, Expr x) {
  Shape shape = x.shape();
  for (int64_t& size : shape) {
    if (size == 1 && !d.choices().OneIn(4)) size = FewElements(d);
  }
  if (shape == x.shape() && !d.choices().OneIn(6)) shape.insert(shape.begin(), FewElements(d));
  return Apply("expand", x, {{"shape", shape}});
}

// Mostly keeps more than half of the axis, so that slices of slices have something left.
Attrs RandomRange(Draft& d, Expr x) {
  Choices& c = d.choices();
  int axis = RandomAxis(d, x);
  if (c.OneIn(2))
    axis =
        static_cast<int>(std::max_element(x.shape().begin(), x.shape().end()) - x.shape().begin());
  const int64_t size = x.dim(axis),
                start = c.Below(c.OneIn(4) ? size : std::min<int64_t>(size, size / 4 + 2));
  int64_t stop = c.OneIn(2) ? size - c.Below((size - start + 1) / 2) : size;
  if (d.profile().empty_tensors && c.OneIn(5)) stop = start;
  return {{"axis", axis}, {"start", start}, {"stop", stop}, {"step", c.Pick({1, 1, 1, 2, 2, 3})}};
}

Expr BuildSlice(Draft& d, const OpDef&, Expr x) { return Apply("slice", x, RandomRange(d, x)); }

Expr BuildSliceUpdate(Draft& d, const OpDef& op, Expr x) {
  const Attrs range = RandomRange(d, x);
  TensorType part = x.type();
  part.shape[range.axis()] =
      (range.Int("stop") - range.Int("start") + range.Int("step") - 1) / range.Int("step");
  return d.builder().Add(op, {x, TakeExactly(d, part)}, range)[0];
}

// What to add at one end of each axis. It may crop, but never by half.
Shape Margins(Choices& c, Expr x) {
  Shape margins;
  for (int64_t size : x.shape()) {
    const int64_t margin = c.OneIn(std::max(x.rank() - 1, 1)) ? c.Pick({0, 1, 1, 2, 3, -1}) : 0;
    margins.push_back(size > 2 ? margin : std::max<int64_t>(margin, 0));
  }
  return margins;
}

Expr BuildPad(Draft& d, const OpDef& op, Expr x) {
  Choices& c = d.choices();
  Attrs attrs = {{"low", Margins(c, x)}, {"high", Margins(c, x)}};
  if (x.rank() > 0 && c.OneIn(2)) {
    Shape interior(x.rank());
    const int axis = RandomAxis(d, x);
    interior[axis] = c.Pick({1, 2, 1, 3, 0});
    attrs.Set({"interior", interior});
  }
  const Expr fill = c.OneIn(6) ? TakeExactly(d, {x.dtype(), {}}) : NewScalar(d, x.dtype());
  return d.builder().Add(op, {x, fill}, attrs)[0];
}

Expr BuildPadBorder(Draft& d, const OpDef& op, Expr x) {
  Attrs attrs = RandomAttrs(d.choices(), op, x.rank());
  for (const char* key : {"low", "high"}) attrs.Set({key, Margins(d.choices(), x)});
  return Apply(op.name, x, attrs);
}

Expr BuildConcat(Draft& d, const OpDef& op, Expr x) {
  const int axis = RandomAxis(d, x);
  Exprs parts = {x};
  for (int more = d.choices().Pick({1, 1, 1, 2, 2, 4, 0}); more > 0; --more) {
    TensorType type = x.type();
    if (d.choices().OneIn(2)) type.shape[axis] = d.choices().OneIn(6) ? 0 : FewElements(d);
    const Expr part = TakeExactly(d, type);
    parts.insert(parts.end() - d.choices().Below(std::ssize(parts) + 1), part);
  }
  return d.builder().Add(op, parts, {{"axis", axis}})[0];
}

Expr BuildSplit(Draft& d, const OpDef& op, Expr x) {
  const int axis = RandomAxis(d, x);
  const int64_t least = d.profile().empty_tensors ? 0 : 1;
  Shape sizes = {x.dim(axis)};
  for (int64_t cuts = d.choices().Between(1, 2); cuts > 0 && sizes[0] > least; --cuts) {
    sizes.push_back(d.choices().Between(least, sizes[0] - least));
    sizes[0] -= sizes.back();
  }
  return Apply(op.name, x, {{"axis", axis}, {"sizes", sizes}});
}

Expr BuildUnfold(Draft& d, const OpDef& op, Expr x) {
  Choices& c = d.choices();
  const int axis = RandomAxis(d, x);
  const int64_t dilation = c.Pick({1, 1, 2, 3});
  const int64_t size = c.Between(1, std::min<int64_t>((x.dim(axis) - 1) / dilation + 1, 4));
  return Apply(op.name, x,
               {{"axis", axis}, {"size", size}, {"step", c.Between(1, 3)}, {"dilation", dilation}});
}

// Also of scatter and scatter_, which take the values to write as well.
Expr BuildGather(Draft& d, const OpDef& op, Expr x) {
  const Attrs attrs = RandomAttrs(d.choices(), op, x.rank());
  Shape shape = x.shape();
  if (!d.choices().OneIn(3)) shape[attrs.axis()] = FewElements(d);
  Exprs operands = {x, TakeIndices(d, shape, x.dim(attrs.axis()),
                                   {.apart_along = op.min_operands == 3 ? attrs.axis() : -1})};
  if (op.min_operands == 3) operands.push_back(TakeExactly(d, {x.dtype(), shape}));
  return d.builder().Add(op, operands, attrs)[0];
}

Expr BuildSelect(Draft& d, const OpDef& op, Expr x) {
  const Attrs attrs = RandomAttrs(d.choices(), op, x.rank());
  Shape shape(d.choices().Pick({1, 1, 2, 0}));
  for (int64_t& size : shape) size = FewElements(d);
  const Expr index = TakeIndices(d, shape, x.dim(attrs.Find("axis") ? attrs.axis() : 0));
  return d.builder().Add(op, {x, index}, attrs)[0];
}

Expr BuildTopK(Draft& d, const OpDef& op, Expr x) {
  const Attrs attrs = RandomAttrs(d.choices(), op, x.rank());
  return Apply(op.name, x, attrs.With({"k", std::min(FewElements(d), x.dim(attrs.axis()))}));
}

}  // namespace

std::vector<Recipe> ShapeRecipes() {
  using enum Family;
  return {
      {"reshape", kLayout, 12, BuildReshape},
      {"permute", kLayout, 12, BuildPermute},
      {"expand", kLayout, 6, BuildExpand},
      {"slice", kLayout, 12, BuildSlice, 1},
      {"slice_update", kLayout, 5, BuildSliceUpdate, 1},
      {"flip", kLayout, 6, BuildPlain},
      {"pad", kLayout, 10, BuildPad},
      {"pad_border", kLayout, 3, BuildPadBorder},
      {"concat", kLayout, 7, BuildConcat, 1},
      {"split", kLayout, 3, BuildSplit, 1},
      {"unfold", kLayout, 4, BuildUnfold, 1},
      {"tril triu", kLayout, 2, BuildPlain, 2},
      {"gather scatter", kIndexing, 12, BuildGather, 1},
      {"scatter_", kWrite, 6, BuildGather, 1},
      {"index_select", kIndexing, 5, BuildSelect, 1},
      {"embedding", kIndexing, 3, BuildSelect, 2, 2},
      {"sort_rank", kIndexing, 3, BuildPlain, 1},
      {"topk", kIndexing, 3, BuildTopK, 1},
  };
}

}  // namespace lockstep
