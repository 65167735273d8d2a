// Convolution and pooling.

#include <algorithm>

#include "compiler/onnx/rules/rules.h"

namespace lockstep::onnx {
namespace {

// Each list has one number for each spatial axis.
struct Window {
  int axes() const { return static_cast<int>(size.size()); }
  int64_t Span(int i) const { return SaturatingMul(size[i] - 1, dilation[i]) + 1; }
  Attrs attrs() const {
    return {{"stride", stride}, {"dilation", dilation}, {"low", low}, {"high", high}};
  }
  // An odd amount leaves its extra element at the end only under SAME_UPPER.
  void Share(int i, int64_t padding) {
    low[i] = auto_pad == "SAME_UPPER" ? padding / 2 : padding - padding / 2;
    high[i] = padding - low[i];
  }
  bool same() const { return auto_pad.starts_with("SAME"); }

  Shape size, stride, dilation, low, high;
  std::string auto_pad;
};

Shape ListOf(Call& c, const char* name, size_t length, int64_t least) {
  const Shape values = c.Ints(name);
  const bool fits = values.size() == length && std::all_of(values.begin(), values.end(),
                                                           [&](int64_t v) { return v >= least; });
  if (!fits && !values.empty())
    c.builder().Fail(Invalid(name, " needs ", length, " numbers of at least ", least));
  return fits ? values : Shape(length, least);
}

// The attributes as they are written. After an error the window has no axes.
Window WrittenWindow(Call& c, Expr x, const Shape& size) {
  const size_t axes = size.size();
  if (!c.Require(axes >= 1 && std::ssize(size) == x.rank() - 2 &&
                     *std::min_element(size.begin(), size.end()) >= 1,
                 "the kernel needs a positive size for each spatial axis"))
    return {};
  c.Require(c.Ints("kernel_shape").empty() || c.Ints("kernel_shape") == size,
            "kernel_shape is not that of the weight");
  const Shape pads = ListOf(c, "pads", 2 * axes, 0);
  Window w = {size,
              ListOf(c, "strides", axes, 1),
              ListOf(c, "dilations", axes, 1),
              {pads.begin(), pads.begin() + axes},
              {pads.begin() + axes, pads.end()},
              c.Choice("auto_pad", {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"})};
  if (w.auto_pad == "VALID") w.low = w.high = Shape(axes);
  return w;
}

Window SlidingWindow(Call& c, Expr x, const Shape& size) {
  Window w = WrittenWindow(c, x, size);
  for (int i = 0; w.same() && i < w.axes(); ++i) {
    const int64_t last_start = (x.dim(2 + i) - 1) / w.stride[i] * w.stride[i];
    w.Share(i, std::max<int64_t>(last_start + w.Span(i) - x.dim(2 + i), 0));
  }
  return w;
}

// The padding that ceil_mode adds at the end. No window may start past the input.
Shape Overhang(Call& c, Expr x, const Window& w) {
  Shape extra(w.axes());
  const bool ceil = c.Flag("ceil_mode") && !w.same();
  for (int i = 0; ceil && i < w.axes(); ++i) {
    const int64_t end = w.low[i] + x.dim(2 + i), room = end + w.high[i] - w.Span(i);
    const int64_t missing = (w.stride[i] - room % w.stride[i]) % w.stride[i];
    if (room + missing < end) extra[i] = missing;
  }
  // The formula in ONNX's text has no overhang here, and ONNX Runtime's results have.
  c.Supports(w.auto_pad != "VALID" || extra == Shape(w.axes()), "ceil_mode with auto_pad VALID");
  return extra;
}

Window PoolWindow(Call& c, Expr x) {
  Window w = SlidingWindow(c, x, c.Ints("kernel_shape"));
  const Shape extra = Overhang(c, x, w);
  for (int i = 0; i < w.axes(); ++i) w.high[i] += extra[i];
  return w;
}

Expr Padded(Expr x, Expr fill, const Window& w) {
  return x.builder().Op("pad", {x, fill},
                        {{"low", Joined({0, 0}, w.low)}, {"high", Joined({0, 0}, w.high)}});
}

// [batch, channels, positions..., places in the window...].
Expr Unfolded(Expr x, Expr fill, const Window& w) {
  x = Padded(x, fill, w);
  for (int i = 0; i < w.axes(); ++i)
    x = Apply(
        "unfold", x,
        {{"axis", 2 + i}, {"size", w.size[i]}, {"step", w.stride[i]}, {"dilation", w.dilation[i]}});
  return x;
}

Items ConvTranspose(Call& c) {
  const Expr x = c.In(0);
  Window w = WrittenWindow(c, x, ShapeFrom(c.In(1), 2));
  Shape extra = ListOf(c, "output_padding", w.axes(), 0);
  const Shape wanted = c.Ints("output_shape");
  if (!c.Require(wanted.empty() || std::ssize(wanted) == w.axes() || std::ssize(wanted) == x.rank(),
                 "output_shape needs a size for each spatial axis"))
    return {};
  for (int i = 0; (w.same() || !wanted.empty()) && i < w.axes(); ++i) {
    const int64_t size =
        wanted.empty() ? SaturatingMul(x.dim(2 + i), w.stride[i]) : wanted.end()[i - w.axes()];
    const int64_t excess =
        SaturatingMul(x.dim(2 + i) - 1, w.stride[i]) + extra[i] + w.Span(i) - size;
    w.Share(i, std::max<int64_t>(excess, 0));
    extra[i] += std::max<int64_t>(-excess, 0);
  }
  return {c.builder().Op(
      "conv_transpose", c.AllIn(),
      w.attrs().With({"groups", c.Int("group", 1)}).With({"output_padding", extra}))};
}

// Where in the flattened input each maximum first occurs.
Expr PositionsOfMaxima(Expr x, Expr maxima, const Window& w, bool column_major) {
  Builder& b = x.builder();
  const Expr positions = Arange(b, x.elements()), nowhere = IntScalar(b, x.elements());
  const Expr values = Unfolded(x, ScalarLike(x, 0), w);
  const Expr wins = Equal(values, Reshape(maxima, Joined(maxima.shape(), Shape(w.axes(), 1)))) |
                    Apply("ne", values, values);
  const Expr first =
      Reduce("min", Where(wins, Unfolded(Reshape(positions, x.shape()), nowhere, w), nowhere),
             AxisRange(x.rank(), values.rank()));
  if (!column_major) return first;
  Shape perm = AxisRange(0, x.rank()), mirrored = x.shape();
  std::reverse(perm.begin() + 2, perm.end());
  std::reverse(mirrored.begin() + 2, mirrored.end());
  return IndexSelect(Flattened(Permute(Reshape(positions, mirrored), perm)), first, 0);
}

Items MaxPool(Call& c) {
  const Expr x = c.In(0);
  const Window w = PoolWindow(c, x);
  const bool column_major = c.Flag("storage_order");
  const Expr y = Apply("max_pool", x, w.attrs().With({"size", w.size}));
  if (!c.Wants(1) || !c.ok()) return {y};
  return {y, PositionsOfMaxima(x, y, w, column_major)};
}

Items MaxUnpool(Call& c) {
  const Expr x = c.In(0);
  const Window w = WrittenWindow(c, x, c.Ints("kernel_shape"));
  Shape shape = x.shape();
  for (int i = 0; i < w.axes(); ++i)
    shape[2 + i] = SaturatingMul(shape[2 + i] - 1, w.stride[i]) + w.Span(i) - w.low[i] - w.high[i];
  // ONNX's tests and ONNX Runtime disagree on which of the two shapes the indices then refer to.
  if (c.Has(2)) c.Supports(c.KnownInts(2) == shape, "an output_shape other than the default");
  c.CheckIndex(c.In(1), 0, std::min(NumElements(shape), kMaxAttrMagnitude) - 1);
  return {Reshape(Scatter(Full(c.builder(), {x.dtype(), {NumElements(shape)}}, 0),
                          Flattened(c.In(1)), Flattened(x), 0),
                  shape)};
}

Items AveragePool(Call& c) {
  Expr x = c.In(0);
  Window w = SlidingWindow(c, x, c.Ints("kernel_shape"));
  const Shape extra = Overhang(c, x, w), none(w.axes());
  bool count_padding = c.Flag("count_include_pad");
  if (count_padding && extra != none) {
    // The written padding counts, and the overhang does not.
    x = Padded(x, ScalarLike(x, 0), w);
    w.low = w.high = none;
    count_padding = false;
  }
  for (int i = 0; i < w.axes(); ++i) w.high[i] += extra[i];
  return {Apply("avg_pool", x,
                w.attrs().With({"size", w.size}).With({"count_padding", count_padding}))};
}

Expr NormOver(Call& c, Expr x, const Shape& axes, bool keepdim) {
  const double p = c.opset() < 2 ? c.Real("p", 2) : static_cast<double>(c.Int("p", 2));
  if (!c.Require(p > 0, "p must be positive")) return x;
  return Apply("pow", Reduce("sum", Apply("pow", Apply("abs", x), p), axes, keepdim), 1 / p);
}

Expr LpPool(Call& c, Expr x) {
  const Expr windows = Unfolded(x, ScalarLike(x, 0), PoolWindow(c, x));
  return NormOver(c, windows, AxisRange(x.rank(), windows.rank()), false);
}

Expr GlobalLpPool(Call& c, Expr x) { return NormOver(c, x, AxisRange(2, x.rank()), true); }

Items GlobalPool(Call& c, const char* op) {
  return {Reduce(op, c.In(0), AxisRange(2, c.In(0).rank()), true)};
}

}  // namespace

Expr ConvolutionOf(Call& c, const Exprs& operands) {
  const Window w =
      SlidingWindow(c, operands[0], operands.size() > 1 ? ShapeFrom(operands[1], 2) : Shape{});
  return c.builder().Op("conv", operands, w.attrs().With({"groups", c.Int("group", 1)}));
}

Rules WindowRules() {
  return {
      {"AveragePool", AveragePool},
      {"Conv", [](Call& c) { return Items{ConvolutionOf(c, c.AllIn())}; }},
      {"ConvTranspose", ConvTranspose},
      {"GlobalAveragePool", As<GlobalPool, "mean">},
      {"GlobalLpPool", RoundedOnce<GlobalLpPool>},
      {"GlobalMaxPool", As<GlobalPool, "max">},
      {"LpPool", RoundedOnce<LpPool>},
      {"MaxPool", MaxPool},
      {"MaxUnpool", MaxUnpool},
  };
}

}  // namespace lockstep::onnx
