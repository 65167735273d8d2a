// Resize, whose sample points are known on import, and GridSample, whose points are data.

#include <algorithm>
#include <cmath>

#include "compiler/onnx/rules/rules.h"

namespace lockstep::onnx {
namespace {

struct Filter {
  std::string mode = "nearest", transform = "asymmetric", rounding = "floor";
  double cubic_a = -0.75, outside = 0;
  bool exclude_outside = false, antialias = false;

  bool crops() const { return transform == "tf_crop_and_resize"; }
};

struct Stretch {
  int64_t from = 0, to = 0;
  double scale = 1, start = 0, end = 1;

  // Whether `scale` says no more than the two sizes do.
  bool whole() const {
    return from > 0 && scale == static_cast<double>(to) / static_cast<double>(from);
  }
};

Filter FilterOf(Call& c) {
  Filter f = {.mode = c.Choice("mode", {"nearest", "linear", "bilinear", "cubic"})};
  if (f.mode == "bilinear") f.mode = "linear";
  if (c.op() == "Upsample" || c.opset() < 11) return f;
  f.transform =
      c.Choice("coordinate_transformation_mode",
               {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  f.rounding =
      c.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  f.cubic_a = c.Real("cubic_coeff_a", -0.75F);
  f.outside = c.Real("extrapolation_value", 0);
  f.exclude_outside = c.Flag("exclude_outside");
  f.antialias = c.Flag("antialias");
  return f;
}

// Where element `index` of the result lies in the input.
double SourceOf(int64_t index, const Stretch& s, const std::string& transform) {
  const auto i = static_cast<double>(index), from = static_cast<double>(s.from),
             to = static_cast<double>(s.to);
  // Multiplying first keeps a point that falls on an element exactly there.
  const auto unscaled = [&](double v) { return s.whole() ? v * from / to : v / s.scale; };
  if (transform == "asymmetric") return unscaled(i);
  if (transform == "tf_half_pixel_for_nn") return unscaled(i + 0.5);
  if (transform == "align_corners") return s.to > 1 ? i * (from - 1) / (to - 1) : 0;
  if (transform == "tf_crop_and_resize")
    return s.to > 1 ? s.start * (from - 1) + i * (s.end - s.start) * (from - 1) / (to - 1)
                    : (s.start + s.end) * (from - 1) / 2;
  if (transform == "pytorch_half_pixel" && s.to == 1) return 0;
  const double offset = transform == "half_pixel_symmetric" ? (from - unscaled(to)) / 2 : 0;
  return offset + unscaled(i + 0.5) - 0.5;
}

double Rounded(double position, const std::string& rounding) {
  if (rounding == "floor") return std::floor(position);
  if (rounding == "ceil") return std::ceil(position);
  return rounding == "round_prefer_ceil" ? std::floor(position + 0.5) : std::ceil(position - 0.5);
}

// Keys' cubic kernel at a distance of up to 1, and of 1 to 2.
template <typename Number>
Number CubicNear(Number d, double a) {
  return (d * (a + 2) - (a + 3)) * d * d + 1;
}
template <typename Number>
Number CubicFar(Number d, double a) {
  return (((d - 5) * d + 8) * d - 4) * a;
}

double WeightAt(double distance, const Filter& f) {
  if (f.mode == "linear") return std::max(1 - distance, 0.0);
  return distance <= 1  ? CubicNear(distance, f.cubic_a)
         : distance < 2 ? CubicFar(distance, f.cubic_a)
                        : 0;
}

// The weighted sum of the elements around each of `points`.
Expr Interpolated(Call& c, Expr x, int axis, const std::vector<double>& points, double scale,
                  const Filter& f) {
  const double squeeze = f.antialias ? std::clamp(scale, 1e-9, 1.0) : 1;
  const auto radius = static_cast<int64_t>(std::ceil((f.mode == "cubic" ? 2 : 1) / squeeze));
  const Shape table = {std::ssize(points), 2 * radius};
  if (!c.Spend(NumElements(table))) return x;
  Shape taps;
  std::vector<double> weights;
  for (double point : points) {
    const auto first = static_cast<int64_t>(std::floor(point)) - radius + 1;
    double total = 0;
    for (int64_t tap = first; tap < first + 2 * radius; ++tap) {
      taps.push_back(std::clamp<int64_t>(tap, 0, x.dim(axis) - 1));
      const bool excluded = f.exclude_outside && taps.back() != tap;
      total += weights.emplace_back(
          excluded ? 0 : WeightAt(std::abs(static_cast<double>(tap) - point) * squeeze, f));
    }
    for (auto weight = weights.end() - 2 * radius; total != 0 && weight != weights.end(); ++weight)
      *weight /= total;
  }
  Builder& b = c.builder();
  const Expr samples = IndexSelect(x, b.Constant(Tensor::OfInts({DType::kI64, table}, taps)), axis);
  const Shape spread = Joined(table, Shape(x.rank() - axis - 1, 1));
  return Reduce("sum", samples * b.Constant(Tensor::OfDoubles({x.dtype(), spread}, weights)),
                {axis + 1});
}

Expr Resampled(Call& c, Expr x, int axis, const Stretch& s, const Filter& f, Expr& inside) {
  if (!c.Require(s.from > 0, "an empty axis cannot be resized") || !c.Spend(s.to)) return x;
  const auto last = static_cast<double>(s.from - 1);
  std::vector<double> points;
  Shape nearest, within;
  for (int64_t i = 0; i < s.to; ++i) {
    const double point = SourceOf(i, s, f.transform);
    within.push_back(point >= 0 && point <= last);
    points.push_back(std::fmin(std::fmax(point, -2), last + 2));
    nearest.push_back(
        static_cast<int64_t>(std::clamp(Rounded(points.back(), f.rounding), 0.0, last)));
  }
  if (f.crops())
    inside =
        inside & AlongAxis(c.builder().Constant(Tensor::OfInts({DType::kBool, {s.to}}, within)),
                           axis, x.rank());
  return f.mode == "nearest" ? IndexSelect(x, IntVector(c.builder(), nearest), axis)
                             : Interpolated(c, x, axis, points, s.scale, f);
}

std::vector<double> ScalesOf(Call& c) {
  if (c.opset() < 7) return {1, 1, c.Real("height_scale"), c.Real("width_scale")};
  if (c.opset() < 9) return c.Reals("scales");
  const int input = c.op() == "Resize" && c.opset() >= 11 ? 2 : 1;
  return c.Has(input) && c.In(input).elements() > 0 ? c.KnownReals(input) : std::vector<double>{};
}

void ApplySizes(Call& c, const Shape& axes, std::vector<Stretch>& stretches) {
  const Shape sizes = c.KnownInts(3);
  const std::string policy =
      c.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (!c.Require(sizes.size() == axes.size(), "needs one size for each axis")) return;
  std::vector<double> scales;
  for (size_t i = 0; i < axes.size(); ++i) {
    Stretch& s = stretches[axes[i]];
    s.to = sizes[i];
    s.scale = scales.emplace_back(
        s.from == 0 ? 1 : static_cast<double>(s.to) / static_cast<double>(s.from));
  }
  std::sort(scales.begin(), scales.end());
  for (size_t i = 0; policy != "stretch" && i < axes.size(); ++i) {
    Stretch& s = stretches[axes[i]];
    s.scale = policy == "not_larger" ? scales.front() : scales.back();
    s.to = static_cast<int64_t>(
        std::clamp(std::round(s.scale * static_cast<double>(s.from)), -1.0, 1e15));
  }
}

std::vector<Stretch> StretchesOf(Call& c, Expr x, const Filter& f) {
  std::vector<Stretch> stretches;
  for (int64_t size : x.shape()) stretches.push_back({size, size});
  const Shape axes = c.Given("axes") ? c.Axes(c.Ints("axes"), x.rank()) : AxisRange(0, x.rank());
  c.Any(1);  // The region matters only when cropping.
  const std::vector<double> region = f.crops() ? c.KnownReals(1) : std::vector<double>{},
                            scales = ScalesOf(c);
  c.Require(!f.crops() || region.size() == 2 * axes.size(),
            "roi needs a start and an end for each axis");
  for (size_t i = 0; f.crops() && c.ok() && i < axes.size(); ++i) {
    stretches[axes[i]].start = region[i];
    stretches[axes[i]].end = region[axes.size() + i];
  }
  if (scales.empty()) {
    ApplySizes(c, axes, stretches);
    return stretches;
  }
  c.Ignore("keep_aspect_ratio_policy");
  c.Require(scales.size() == axes.size() && (!c.Has(3) || c.In(3).elements() == 0),
            "needs either a scale or a size for each axis");
  for (size_t i = 0; i < axes.size() && c.Require(scales[std::min(i, scales.size() - 1)] > 0,
                                                  "scales must be positive");
       ++i) {
    Stretch& s = stretches[axes[i]];
    s.scale = scales[i];
    // The product is rounded to f32, so that 10 times 0.7 is 7.
    s.to = static_cast<int64_t>(
        std::fmin(static_cast<float>(s.scale) * static_cast<float>(s.from), 1e15F));
  }
  return stretches;
}

// Whether the resize op does just this.
bool IsPlainResize(Expr x, const std::vector<Stretch>& stretches, const Filter& f) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Stretch& s = stretches[axis];
    if (!s.whole() || s.to < 1 || (axis < 2 && s.to != s.from)) return false;
    if (f.transform == "pytorch_half_pixel" && s.to == 1 && s.from > 1) return false;
  }
  if (x.rank() < 3 || !IsFloat(x.dtype()) || f.antialias) return false;
  if (f.mode == "nearest") return f.transform == "asymmetric" && f.rounding == "floor";
  return f.mode == "linear" &&
         (f.transform.ends_with("half_pixel") || f.transform == "align_corners");
}

Items Resize(Call& c) {
  const Expr x = c.In(0);
  const Filter f = FilterOf(c);
  const std::vector<Stretch> stretches = StretchesOf(c, x, f);
  Shape shape;
  for (const Stretch& s : stretches) shape.push_back(s.to);
  c.builder().Fail(CheckLimits({x.dtype(), shape}));
  if (!c.ok()) return {};
  if (IsPlainResize(x, stretches, f)) {
    const Shape sizes(shape.begin() + 2, shape.end());
    for (int64_t size : sizes) c.Spend(4 * size);
    return {Apply(
        "resize", x,
        {{"sizes", sizes}, {"mode", f.mode}, {"align_corners", f.transform == "align_corners"}})};
  }
  c.Supports(f.mode == "nearest" || IsFloat(x.dtype()), "interpolating integers");
  Expr y = f.mode == "nearest" ? x : Widened(x), inside = c.builder().Scalar(DType::kBool, 1);
  for (int axis = 0; axis < x.rank() && c.ok(); ++axis) {
    const Stretch& s = stretches[axis];
    if (s.to != s.from || s.scale != 1 || (f.crops() && (s.start != 0 || s.end != 1)))
      y = Resampled(c, y, axis, s, f, inside);
  }
  return {Cast(f.crops() ? Where(inside, y, f.outside) : y, x.dtype())};
}

// One of the elements along an axis that a sample point reads.
struct Tap {
  Expr index, inside, weight;
};

// Brings coordinates onto an axis of `size` elements, except under zero padding.
Expr Bounded(Expr position, double size, const std::string& padding, bool corners) {
  if (padding == "zeros") return position;
  if (padding == "reflection" && size > 1) {
    const double low = corners ? 0 : -0.5, span = corners ? size - 1 : size;
    position = (low + span) - Apply("abs", Apply("mod", position - low, 2 * span) - span);
  }
  return Apply("minimum", Apply("maximum", position, 0), size - 1);
}

// `coordinate` runs from -1 to 1.
std::vector<Tap> TapsOf(Call& c, Expr coordinate, double size) {
  const std::string mode = c.Choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string padding = c.Choice("padding_mode", {"zeros", "border", "reflection"});
  const bool corners = c.Flag("align_corners"), cubic = mode.ends_with("cubic");
  Expr point = corners ? (coordinate + 1) * ((size - 1) / 2) : ((coordinate + 1) * size - 1) / 2;
  if (!cubic) point = Bounded(point, size, padding, corners);
  const Expr base = Apply(mode == "nearest" ? "round" : "floor", point), t = point - base;
  Exprs weights = {1 - t, t};
  if (mode == "nearest") weights = {ScalarLike(t, 1)};
  if (cubic)
    weights = {CubicFar(t + 1, -0.75), CubicNear(t, -0.75), CubicNear(1 - t, -0.75),
               CubicFar(2 - t, -0.75)};
  std::vector<Tap> taps;
  for (int i = 0; i < std::ssize(weights); ++i) {
    const Expr at = cubic ? Bounded(base + (i - 1), size, padding, corners) : base + i;
    taps.push_back({Cast(at, DType::kI64), (at >= 0) & (at < size), weights[i]});
  }
  return taps;
}

Items GridSample(Call& c) {
  Builder& b = c.builder();
  const Expr x = Widened(c.In(0)), grid = c.In(1);
  const int axes = x.rank() - 2;
  c.Require(axes >= 1 && grid.rank() == x.rank() && grid.dim(0) == x.dim(0) && grid.dim(-1) == axes,
            "the grid does not fit the input");
  if (!c.Supports(axes <= 3 && IsFloat(x.dtype()), "sampling integers, or more than three axes,"))
    return {};
  const int64_t count = NumElements(grid.shape(), 1, axes + 1);
  const Expr points = Reshape(Cast(grid, x.dtype()), {x.dim(0), 1, count, axes});
  std::vector<Tap> corners = {{IntScalar(b, 0), b.Scalar(DType::kBool, 1), ScalarLike(x, 1)}};
  for (int i = 0; i < axes; ++i) {
    // The grid lists the innermost axis first.
    const Expr coordinate = Squeeze(Slice(points, 3, axes - 1 - i, axes - i), 3);
    const auto size = static_cast<double>(x.dim(2 + i));
    std::vector<Tap> longer;
    for (const Tap& tap : TapsOf(c, coordinate, size)) {
      for (const Tap& corner : corners)
        longer.push_back({corner.index * size + tap.index, corner.inside & tap.inside,
                          corner.weight * tap.weight});
    }
    corners = std::move(longer);
  }
  const Expr planes = Reshape(x, {x.dim(0), x.dim(1), NumElements(x.shape(), 2)});
  Expr y = ScalarLike(x, 0);
  for (const Tap& corner : corners)
    y = y + Where(corner.inside,
                  Gather(planes, ExpandTo(corner.index, {x.dim(0), x.dim(1), count}), 2) *
                      corner.weight,
                  0);
  const Shape shape =
      Joined({x.dim(0), x.dim(1)}, {grid.shape().begin() + 1, grid.shape().end() - 1});
  return {Cast(Reshape(y, shape), c.In(0).dtype())};
}

}  // namespace

Rules ResamplingRules() {
  return {{"GridSample", GridSample}, {"Resize", Resize}, {"Upsample", Resize}};
}

}  // namespace lockstep::onnx
