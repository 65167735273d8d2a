// Ops that slide a window over the spatial axes of [batch, channels, spatial...], or resample them.
// Lists of attributes have one number for each spatial axis; an empty one means the default.

#include <algorithm>
#include <cmath>

#include "compiler/ir/ops/tables.h"

namespace lockstep {
namespace {

using Spec = AttrSpec;

constexpr int64_t kMaxResizedAxis = 1 << 20;

absl::StatusOr<TensorType> InferUnfold(const OpDef&, const Types& in, const Attrs& attrs) {
  const int64_t size = attrs.Int("size"), step = attrs.Int("step"),
                dilation = attrs.Int("dilation");
  if (std::min({size, step, dilation}) < 1)
    return Invalid("size, step and dilation must be positive");
  TensorType result = in[0];
  const int64_t room = result.shape[attrs.axis()] - (SaturatingMul(size - 1, dilation) + 1);
  if (room < 0) return Invalid("the window is larger than the axis");
  result.shape[attrs.axis()] = room / step + 1;
  result.shape.push_back(size);
  return result;
}

// Each element sums, over the places in a window, the gradient of the window that holds it there.
Exprs UnfoldGradient(const Backprop& p) {
  const int axis = p.attrs.axis();
  const auto step = static_cast<double>(p.attrs.Int("step"));
  Shape shape = p.grad.shape();
  shape[axis] = p.in[0].dim(axis);
  Builder& b = p.grad.builder();
  const Expr place = Arange(b, shape.back()) * static_cast<double>(p.attrs.Int("dilation"));
  const Expr start = AlongAxis(Arange(b, shape[axis]), axis, p.grad.rank()) - place;
  const Expr window = Where((start >= 0) & Equal(Apply("rem", start, step), 0), start / step,
                            static_cast<double>(p.grad.dim(axis)));
  return {Reduce("sum", Gather(p.grad, ExpandTo(window, shape), axis), {-1})};
}

struct Window {
  Shape size, stride, dilation, low, high;
};

// Reads the attribute `key`, which has one number for each spatial axis of `x`.
Shape PerAxis(Expr x, const Attrs& attrs, const char* key, int64_t fallback) {
  const int axes = std::max(x.rank() - 2, 0);
  x.builder().Require(axes >= 1, "takes x[batch, channels, spatial...]");
  const Shape& given = attrs.Ints(key);
  const bool fits =
      std::ssize(given) == axes &&
      std::all_of(given.begin(), given.end(), [&](int64_t v) { return v >= fallback; });
  if (!given.empty() && !fits)
    x.builder().Fail(
        Invalid(key, " needs a number of at least ", fallback, " for each spatial axis"));
  return fits ? given : Shape(axes, fallback);
}

Window WindowOf(Expr x, const Attrs& attrs, Shape size) {
  x.builder().Require(std::ssize(size) == x.rank() - 2,
                      "the window needs a size for each spatial axis");
  return {std::move(size), PerAxis(x, attrs, "stride", 1), PerAxis(x, attrs, "dilation", 1),
          PerAxis(x, attrs, "low", 0), PerAxis(x, attrs, "high", 0)};
}

Shape Joined(Shape a, const Shape& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Shape Spatial(Expr x) {
  return x.rank() < 2 ? Shape{} : Shape(x.shape().begin() + 2, x.shape().end());
}

// The spatial axes begin at `first`, which is 1 if the channels are last.
Expr PadSpatial(Expr x, Expr fill, const Shape& low, const Shape& high, const Shape& interior = {},
                int first = 2) {
  const Shape none(low.size());
  if (low == none && high == none && (interior.empty() || interior == none)) return x;
  const auto all = [&](const Shape& some) {
    return some.empty() ? some : Joined(Joined(Shape(first), some), Shape(2 - first));
  };
  return x.builder().Op("pad", {x, fill},
                        {{"low", all(low)}, {"high", all(high)}, {"interior", all(interior)}});
}

// The spatial axes count positions, and new last ones run over the places in the window.
Expr Windows(Expr x, Expr fill, const Window& w, int first = 2) {
  x = PadSpatial(x, fill, w.low, w.high, {}, first);
  for (int i = 0; i < std::ssize(w.size); ++i) {
    x = Apply("unfold", x,
              {{"axis", first + i},
               {"size", w.size[i]},
               {"step", w.stride[i]},
               {"dilation", w.dilation[i]}});
  }
  return x;
}

// One matmul for each group, whose inner index runs over channels and then places in the window.
Expr ConvolveByChannel(Expr windows, Expr weight, int64_t groups) {
  const int rank = weight.rank();
  const Shape positions(windows.shape().begin() + 2, windows.shape().begin() + rank);
  const int64_t batch = windows.dim(0), inner = NumElements(weight.shape(), 1);
  const Expr columns =
      Permute(windows, Joined(Joined({0, 1}, AxisRange(rank, windows.rank())), AxisRange(2, rank)));
  const Expr product = Matmul(Reshape(weight, {groups, weight.dim(0) / groups, inner}),
                              Reshape(columns, {batch, groups, inner, NumElements(positions)}));
  return Reshape(product, Joined({batch, weight.dim(0)}, positions));
}

// A matrix unit is fed runs of neighbours, so here the inner index runs over places and then
// channels. These follow the positions in `windows`, and so in its gradient, and the result is
// rounded while they are last.
Expr ConvolveByPlace(Expr windows, Expr weight, Expr bias, int64_t groups) {
  const int channels = weight.rank() - 1;
  const Shape positions(windows.shape().begin() + 1, windows.shape().begin() + channels);
  const int64_t rows = SaturatingMul(windows.dim(0), NumElements(positions)),
                places = NumElements(weight.shape(), 2), inputs = weight.dim(1),
                outputs = weight.dim(0) / groups;
  const Expr left =
      MoveAxis(Reshape(MoveAxis(windows, channels, -1), {rows, places, groups, inputs}), 2, 0);
  const Expr right = Permute(Reshape(weight, {groups, outputs, inputs, places}), {0, 3, 2, 1});
  Expr product = Product(Reshape(left, {groups, rows, places * inputs}),
                         Reshape(right, {groups, places * inputs, outputs}));
  if (bias.valid()) product = product + Cast(Reshape(bias, {groups, 1, outputs}), DType::kF32);
  const Expr last = Reshape(SwapAxes(Cast(product, weight.dtype()), 0, 1),
                            Joined(Joined({windows.dim(0)}, positions), {weight.dim(0)}));
  return MoveAxis(last, -1, 1);
}

// `in` has the bias, if there is one.
Exprs Convolve(Expr x, Expr weight, const Exprs& in, const Window& w, int64_t groups) {
  Builder& b = x.builder();
  const Expr bias = in.size() > 2 ? in[2] : Expr();
  b.Require(groups >= 1 && weight.dim(0) % groups == 0 &&
                SaturatingMul(weight.dim(1), groups) == x.dim(1),
            "the channels do not fit the weight and the groups");
  if (!b.Require(!bias.valid() || bias.shape() == Shape{weight.dim(0)},
                 "the bias needs one value for each output channel"))
    return {};
  const bool on_unit = IsHalf(x.dtype());
  if (on_unit) x = Apply("pack", MoveAxis(x, 1, -1));
  const Expr windows = Windows(x, ScalarLike(x, 0), w, on_unit ? 1 : 2);
  if (!b.ok()) return {};
  if (on_unit) return {ConvolveByPlace(windows, weight, bias, groups)};
  const Expr y = ConvolveByChannel(windows, weight, groups);
  return {bias.valid() ? y + AlongAxis(bias, 1, y.rank()) : y};
}

// The weight is [out channels, in channels / groups, window...].
Exprs Conv(const Exprs& in, const Attrs& attrs) {
  const Window w = WindowOf(in[0], attrs, Spatial(in[1]));
  if (!in[0].builder().ok()) return {};
  return Convolve(in[0], in[1], in, w, attrs.Int("groups"));
}

// The weight is [in channels, out channels / groups, window...]. This spreads the input out by the
// stride and convolves it with the mirrored weight.
Exprs ConvTranspose(const Exprs& in, const Attrs& attrs) {
  const Expr x = in[0], weight = in[1];
  const Window w = WindowOf(x, attrs, Spatial(weight));
  const Shape extra = PerAxis(x, attrs, "output_padding", 0);
  const int64_t groups = attrs.Int("groups");
  if (!x.builder().Require(groups >= 1 && weight.dim(0) % groups == 0,
                           "the channels do not fit the groups"))
    return {};
  Shape low, high, interior;
  for (size_t i = 0; i < w.size.size(); ++i) {
    const int64_t reach = SaturatingMul(w.size[i] - 1, w.dilation[i]);
    low.push_back(reach - w.low[i]);
    high.push_back(reach - w.high[i] + extra[i]);
    interior.push_back(w.stride[i] - 1);
  }
  const int64_t inputs = weight.dim(0) / groups;
  const Expr mirrored = Apply("flip", weight, {{"axes", AxisRange(2, x.rank())}});
  const Expr swapped =
      SwapAxes(Reshape(mirrored, Joined({groups, inputs, weight.dim(1)}, w.size)), 1, 2);
  const Shape zeros(low.size(), 0);
  return Convolve(PadSpatial(x, ScalarLike(x, 0), low, high, interior),
                  Reshape(swapped, Joined({SaturatingMul(groups, weight.dim(1)), inputs}, w.size)),
                  in, {w.size, Shape(low.size(), 1), w.dilation, zeros, zeros}, groups);
}

// A depthwise convolution has no matrices to multiply, so it stays off the unit.
OpDef Convolution(const char* name, std::vector<Spec> attrs, const DecomposeFn& decompose) {
  OpDef op = FloatComposite(name, 2, 3, std::move(attrs), decompose);
  op.on_unit = [decompose](const Exprs& in, const Attrs& a) {
    const bool depthwise = a.Int("groups") > 1 && a.Int("groups") == in[0].dim(1);
    return depthwise ? Exprs() : decompose(in, a);
  };
  return op;
}

Expr Pool(const char* op, Expr x, Expr fill, const Window& w) {
  if (!x.builder().ok()) return x;
  return Reduce(op, Windows(x, fill, w), AxisRange(x.rank(), 2 * x.rank() - 2));
}

Exprs MaxPool(const Exprs& in, const Attrs& attrs) {
  const Expr lowest = in[0].builder().ScalarBits(in[0].dtype(), LowestBits(in[0].dtype()));
  return {Pool("max", in[0], lowest, WindowOf(in[0], attrs, attrs.Ints("size")))};
}

Exprs AvgPool(const Exprs& in, const Attrs& attrs) {
  const Expr x = in[0], zero = ScalarLike(x, 0);
  const Window w = WindowOf(x, attrs, attrs.Ints("size"));
  const Expr sum = Pool("sum", x, zero, w);
  if (attrs.Flag("count_padding")) return {sum / static_cast<double>(NumElements(w.size))};
  return {sum /
          Pool("sum", Full(x.builder(), {x.dtype(), Joined({1, 1}, Spatial(x))}, 1), zero, w)};
}

Expr ResizeAxis(Expr x, int axis, int64_t size, const Attrs& attrs) {
  Builder& b = x.builder();
  const int64_t old_size = x.dim(axis);
  const auto select = [&](const Shape& index) {
    return IndexSelect(x, b.Constant(Tensor::OfInts({DType::kI64, {size}}, index)), axis);
  };
  Shape below(size), above(size);
  std::vector<double> weights(size);
  if (attrs.Text("mode") == "nearest") {
    for (int64_t i = 0; i < size; ++i) below[i] = i * old_size / size;
    return select(below);
  }
  // Source coordinates are kept as fractions, so that they are exact.
  const bool corners = attrs.Flag("align_corners");
  const int64_t denominator = corners ? std::max<int64_t>(size - 1, 1) : 2 * size;
  for (int64_t i = 0; i < size; ++i) {
    const int64_t numerator =
        corners ? i * (old_size - 1) : std::max<int64_t>((2 * i + 1) * old_size - size, 0);
    below[i] = numerator / denominator;
    above[i] = std::min(below[i] + 1, old_size - 1);
    weights[i] = static_cast<double>(numerator % denominator) / static_cast<double>(denominator);
  }
  const Expr weight =
      AlongAxis(b.Constant(Tensor::OfDoubles({x.dtype(), {size}}, weights)), axis, x.rank());
  return select(below) * (1 - weight) + select(above) * weight;
}

Exprs Resize(const Exprs& in, const Attrs& attrs) {
  Expr x = in[0];
  const Shape sizes = PerAxis(x, attrs, "sizes", 1);
  x.builder().Require(!attrs.Ints("sizes").empty(), "sizes needs a number for each spatial axis");
  for (int i = 0; i < std::ssize(sizes); ++i) {
    const bool fits = x.dim(2 + i) > 0 && sizes[i] <= kMaxResizedAxis;
    if (!x.builder().Require(fits, "cannot resize an empty axis, or to more than 1048576 elements"))
      return {};
    if (sizes[i] != x.dim(2 + i)) x = ResizeAxis(x, 2 + i, sizes[i], attrs);
  }
  return {x};
}

std::vector<Spec> WindowAttrs(std::vector<Spec> own) {
  for (const char* key : {"stride", "dilation", "low", "high"}) own.push_back(Spec::Ints(key));
  return own;
}

}  // namespace

std::vector<OpDef> WindowOps() {
  const Spec size = Spec::Required("size", Spec::Kind::kInts), groups = Spec::Int("groups", 1);
  return {
      // The axis counts windows, and a new last axis runs through each.
      {.name = "unfold",
       .kind = OpKind::kUnfold,
       .attrs = {Spec::Axis(-1), Spec::Required("size", Spec::Kind::kInt), Spec::Int("step", 1),
                 Spec::Int("dilation", 1)},
       .infer = InferUnfold,
       .gradient = UnfoldGradient},
      Convolution("conv", WindowAttrs({groups}), Conv),
      Convolution("conv_transpose", WindowAttrs({groups, Spec::Ints("output_padding")}),
                  ConvTranspose),
      {.name = "max_pool",
       .accepts = Accepts::kNumbers,
       .attrs = WindowAttrs({size}),
       .decompose = MaxPool},
      FloatComposite("avg_pool", 1, 1, WindowAttrs({size, Spec::Flag("count_padding", true)}),
                     AvgPool),
      FloatComposite("resize", 1, 1,
                     {Spec::Required("sizes", Spec::Kind::kInts),
                      Spec::Choice("mode", {"nearest", "linear"}), Spec::Flag("align_corners")},
                     Resize),
  };
}

}  // namespace lockstep
