#include "harness/bounds/formulas.h"

#include <algorithm>
#include <span>

#include "harness/bounds/noise.h"

namespace lockstep {
namespace {

bool IsOneOf(const Node& node, std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [&](const char* name) { return node.is(name); });
}

bool IsLoose(const Node& node, DType dtype) {
  return IsFloat(dtype) &&
         ((node.op->widens && !IsOneOf(node, {"reciprocal", "mod"})) || node.is("clamp"));
}

// Whether -inf in this operand masks an element.
bool TakesMask(const Node& node, size_t operand) {
  return node.is("attention")
             ? operand == 3
             : operand == 0 &&
                   IsOneOf(node, {"softmax", "log_softmax", "logsumexp", "cross_entropy"});
}

template <typename Predicate>
void SetRadii(Estimate& x, double radius, Predicate wanted) {
  bool shared = true;
  for (int64_t i = 0; i < x.mid.elements() && IsFloat(x.mid.dtype()); ++i) {
    if (!wanted(x.at(i))) continue;
    if (std::exchange(shared, false)) x.radius = x.radius.Clone();
    x.set_radius(i, radius);
  }
}

// Targets work out source coordinates in floats, so each weight has an absolute error.
double ResamplingError(const Enclosure& x, const Format& format) {
  double largest = 0;
  for (int64_t i = 0; i < x.mid.elements(); ++i) largest = std::max(largest, std::abs(x.at(i).mid));
  return largest * format.epsilon() * static_cast<double>(std::ranges::max(x.mid.shape()));
}

// Whether the window of a convolution's element reaches outside its operand.
bool MeetsPadding(const Node& conv, const Shape& x, const Shape& weight, int64_t element) {
  for (size_t axis = x.size() - 1; axis >= 2; element /= conv.type().shape[axis--]) {
    const auto given = [&](const char* key, int64_t usual) {
      return conv.attrs.Ints(key).empty() ? usual : conv.attrs.Ints(key)[axis - 2];
    };
    const int64_t first = element % conv.type().shape[axis] * given("stride", 1) - given("low", 0);
    if (first < 0 || first + (weight[axis] - 1) * given("dilation", 1) >= x[axis]) return true;
  }
  return false;
}

// Some kernels skip the padding, and others multiply it by a weight that may not be finite. A
// transposed convolution is defined with padding between its elements too.
void OpenAtPadding(const Node& conv, const Estimates& in, Estimate& result) {
  const Tensor& weight = in[1].mid;
  if (std::ranges::all_of(std::span(weight.data<double>(), weight.elements()),
                          [](double w) { return std::isfinite(w); }))
    return;
  result.radius = result.radius.Clone();
  for (int64_t i = 0; i < result.mid.elements(); ++i) {
    if (std::isnan(result.at(i).mid) &&
        (conv.is("conv_transpose") || MeetsPadding(conv, in[0].mid.shape(), weight.shape(), i)))
      result.set_radius(i, kOpen);
  }
}

}  // namespace

bool HasManyFormulas(const Node& node) {
  return node.op->decompose && node.op->widens && IsFloat(node.type().dtype) &&
         // A bias may go first or last.
         (node.operands.size() > 2 ||
          !IsOneOf(node, {"linear", "einsum", "conv", "conv_transpose", "cumsum", "mod", "floordiv",
                          "reciprocal", "leaky_relu", "nll_loss", "mse_loss"}));
}

void Loosener::Doubt(Estimate& x, absl::FunctionRef<bool(Ball)> wanted) {
  if (!rules_.usual) return SetRadii(x, kOpen, wanted);
  Shape elements;
  for (int64_t i = 0; i < x.mid.elements() && IsFloat(x.mid.dtype()); ++i) {
    if (wanted(x.at(i))) elements.push_back(i);
  }
  hazards_.convention |= !elements.empty();
  x.Doubt(elements);
}

void Loosener::Operands(const Node& node, DType dtype, Estimates& in) {
  if (!IsLoose(node, dtype)) return;
  for (size_t k = 0; k < in.size(); ++k) {
    Doubt(in[k], [masks = TakesMask(node, k)](Ball x) {
      return !std::isfinite(x.mid) && !(masks && x.mid < 0);
    });
  }
  // A NaN shows through a mask that is added, and not through one that selects.
  if (node.is("attention") && !std::ranges::all_of(in, IsTame)) {
    // Even one target has kernels of both kinds.
    const bool selects = node.attrs.Flag("causal") || !IsFloat(in.back().mid.dtype());
    selects ? SetRadii(in[0], kOpen, [](Ball) { return true; }) : DoubtAll(in[0]);
  }
  if (!HasManyFormulas(node)) return;
  const Format format = Format::Of(dtype);
  const bool interpolates = node.is("resize") && node.attrs.Text("mode") == "linear";
  // One formula subtracts the neighbours, which makes NaN of an infinity.
  if (interpolates) SetRadii(in[0], kOpen, [](Ball x) { return std::isinf(x.mid); });
  const double more = interpolates ? ResamplingError(in[0], format) : 0;
  // An error in the weights would add nothing to that in the other operands, and they are large.
  const bool weighted = IsOneOf(node, {"linear", "conv", "conv_transpose"});
  for (size_t k = 0; k < in.size(); ++k) {
    if (k == 1 && weighted) continue;
    // Another formula may overflow on the way.
    Doubt(in[k], [&, masks = TakesMask(node, k)](Ball x) {
      return (masks ? x.mid : std::abs(x.mid)) >= format.largest / 8;
    });
    // torch rounds 1 - target, and so loses a small target.
    Blur(in[k], format, k == 1 && node.is("bce_with_logits") ? format.epsilon() : more);
  }
}

void Loosener::Results(const Node& node, DType dtype, const Estimates& in, Estimates& results) {
  if (IsFloat(dtype) && IsOneOf(node, {"conv", "conv_transpose"}))
    OpenAtPadding(node, in, results[0]);
  for (Estimate& result : results) {
    if (IsLoose(node, dtype)) {
      Result(result);
    } else if (node.is("mod")) {
      SetRadii(result, kEitherZero, [](Ball x) { return x.mid == 0 && x.radius == 0; });
    }
  }
}

void Loosener::Result(Estimate& x) {
  Doubt(x, [](Ball ball) { return !std::isfinite(ball.mid); });
  SetRadii(x, kEitherZero, [](Ball ball) { return ball.mid == 0 && ball.radius == 0; });
}

void Loosener::Blur(Estimate& x, const Format& format, double more) {
  if (!IsFloat(x.mid.dtype())) return;
  Tensor error(x.radius.type());
  const double epsilon = std::min(2 * HalfUlp(format), 0x1p-23);
  for (int64_t i = 0; i < error.elements(); ++i) {
    const double size = std::abs(x.at(i).mid), worst = more + epsilon * size;
    // The lowest float is a mask too.
    const bool extreme = !(size < format.largest / 8);
    error.mutable_data<double>()[i] = rules_.perturbed ? (extreme ? 0 : worst / 4)
                                      : extreme        ? kOpen
                                                       : x.radius_at(i) + worst;
  }
  if (rules_.perturbed) return Jitter(x, error, step_ += uint64_t{1} << 32);
  x.radius = error;
}

void Loosener::DoubtAll(Estimate& x) {
  Doubt(x, [](Ball) { return true; });
}

bool IsTame(const Estimate& x) {
  for (int64_t i = 0; i < x.mid.elements() && IsFloat(x.mid.dtype()); ++i) {
    if (!(x.at(i).mid < kOpen) || x.at(i).open()) return false;
  }
  return true;
}

}  // namespace lockstep
