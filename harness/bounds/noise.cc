#include "harness/bounds/noise.h"

#include <algorithm>
#include <bit>

#include "harness/bounds/gemm.h"

namespace lockstep {
namespace {

using enum ScalarOp;

// A sum that adds more terms than this one after another has lost accuracy that users expect.
constexpr int64_t kLongestChain = 1 << 15;

uint64_t Mix(uint64_t x) {
  x = (x ^ x >> 32) * 0x9E3779B97F4A7C15;
  return (x ^ x >> 29) * 0xD6E8FEB86659FD93;
}

double SignedUnit(uint64_t bits) {
  return static_cast<double>(static_cast<int64_t>(bits)) * 0x1p-63;
}

// To 24 bits, in f64's range.
double ToSingle(double value) {
  constexpr uint64_t kDropped = (uint64_t{1} << 29) - 1;
  const auto bits = std::bit_cast<uint64_t>(value);
  return std::isnan(value)
             ? value
             : std::bit_cast<double>((bits + kDropped / 2 + (bits >> 29 & 1)) & ~kDropped);
}

// A rounded operand may meet its own unrounded value, as in a fused multiply-add.
double AdditionError(double half_ulp, Ball a, Ball b, double sum) {
  if (std::abs(a.mid) < std::abs(b.mid)) std::swap(a, b);
  return a.exact() ? std::min(half_ulp * std::abs(sum), std::abs(b.mid) + b.radius)
                   : half_ulp * std::max(std::abs(sum), std::abs(a.mid) / 2);
}

// Beyond rounding the result. These functions are computed in f32 at least.
double ApproximationError(ScalarOp op, const Format& format, double operand, double value) {
  const double ulp = 2 * std::min(HalfUlp(format), 0x1p-24), size = std::abs(value);
  if (op == kDiv || op == kSqrt) return ulp * size;
  const bool exponential = op == kExp || op == kExpm1 || op == kSinh || op == kCosh || op == kPow;
  const double growth = exponential && size > 0 ? std::abs(std::ilogb(size)) / 2.0 : 0;
  const double relative = ulp * size * (2 + growth);
  if (op == kExp || op == kPow) {
    // A denormal result may be flushed.
    const double least = format.precision > 24 ? Format().least_normal : 0x1p-126;
    return relative + (size < least ? size : 0);
  }
  const double slope = op == kTan ? 1 + size * size : op == kSin || op == kCos ? 1 : 0;
  return relative + ulp * (0.5 + slope * std::abs(operand) / 4);
}

// [kept..., reduced...], so that each sum has its terms together.
Tensor Rows(const Tensor& x, const Shape& axes) {
  const Shape dense = DenseStrides(x.shape());
  Shape shape, strides;
  for (bool reduced : {false, true}) {
    for (int axis = 0; axis < x.type().rank(); ++axis) {
      if (std::ranges::binary_search(axes, axis) != reduced) continue;
      shape.push_back(x.shape()[axis]);
      strides.push_back(dense[axis]);
    }
  }
  return strides == dense ? x : x.ReadStrided(shape, strides);
}

int OrderOf(int run) { return run < kNoisyRuns ? run : 0; }

double InRange(double value, double radius, const Format& format) {
  const double size = std::abs(value), grain = format.least_normal * format.epsilon();
  if (size + radius > format.largest) return std::copysign(kOpen, value);
  if (size >= format.least_normal) return value;
  const double rounded = std::nearbyint(value / grain) * grain;
  return rounded != value && format.MayFlush(size) ? std::copysign(0, value) : rounded;
}

}  // namespace

Dither::Dither(uint64_t step, int run)
    : seed_(Mix(Mix(step * kRuns + OrderOf(run) + 1))), common_(SignedUnit(Mix(seed_))) {}

double Dither::operator()(double value) const {
  return SignedUnit(Mix(std::bit_cast<uint64_t>(std::abs(value)) ^ seed_)) *
         (std::signbit(value) ? -1 : 1);
}

// The runs are held in f64, which would round a smaller error away.
double HalfUlp(const Format& format) { return std::max(format.epsilon() / 2, 0x1p-51); }

Tensor NoisyPointwise(ScalarOp op, const Format& format, const Estimates& in, const Enclosure& out,
                      int k, const Dither& dither) {
  Tensor result(out.mid.type());
  const Estimate &first = in[0], &second = in[std::min<size_t>(1, in.size() - 1)];
  const double *a = first.run(k).data<double>(), *b = second.run(k).data<double>(),
               *c = in.back().run(k).data<double>();
  const double half_ulp = HalfUlp(format);
  const bool exact_op = op <= kRound && op != kSqrt && op != kCast;
  const bool approximated = IsElementary(op) || op == kDiv || op == kSqrt;
  for (int64_t i = 0; i < result.elements(); ++i) {
    double& value = result.mutable_data<double>()[i];
    if (op == kMin || op == kMax) {
      value = std::isnan(a[i]) || (op == kMax ? a[i] >= b[i] : a[i] <= b[i]) ? a[i] : b[i];
      continue;
    }
    value = op == kFma ? a[i] * b[i] + c[i] : Compute(op, a[i], b[i]);
    if (exact_op || out.at(i).exact() || !std::isfinite(value)) continue;
    const double error = op == kAdd || op == kSub
                             ? AdditionError(half_ulp, {a[i], first.radius_at(i)},
                                             {b[i], second.radius_at(i)}, value)
                         : op == kFma ? half_ulp * std::max(std::abs(value), std::abs(a[i] * b[i]))
                         : op == kRem ? half_ulp * std::abs(first.at(i).exact() ? value : a[i])
                                      : half_ulp * std::abs(value);
    // An approximation errs to one side over whole ranges of its operand.
    const double bias = approximated ? ApproximationError(op, format, a[i], value) / 2 : 0;
    value += (error + bias) * dither(value == 0 ? a[i] : value) + bias * dither.common();
  }
  return result;
}

NoisySum::NoisySum(const Node& node, const Format& format, const Estimates& in,
                   const Enclosure& out)
    : node_(node), format_(format), in_(in), out_(out) {
  const Tensor& x = in[0].mid;
  if (node.kind() == OpKind::kMatmul) {
    terms_ = x.shape().back();
    magnitude_ = MultiplyFloats(Magnitudes(x), Magnitudes(in[1].mid), out.mid.shape());
    for (int i : {0, 1})
      steady_[i] = Converted(in[i].mid, format.precision > 24 ? DType::kF64 : DType::kF32);
    return;
  }
  terms_ = node.kind() == OpKind::kScan ? x.shape()[node.attrs.axis()]
                                        : x.elements() / std::max<int64_t>(out.mid.elements(), 1);
  magnitude_ = Add(Magnitudes(x), 0, false);
}

Tensor NoisySum::Add(const Tensor& x, int k, bool single) const {
  const auto add = [&](double sum, double term) {
    return single ? ToSingle(sum + term) : sum + term;
  };
  if (node_.kind() == OpKind::kScan) {
    Tensor result = x.Clone();
    double* sums = result.mutable_data<double>();
    const int64_t inner = NumElements(x.shape(), node_.attrs.axis() + 1);
    for (int64_t i = 0; i < x.elements(); ++i) {
      if (i / inner % terms_ > 0) sums[i] = add(sums[i - inner], sums[i]);
    }
    return result;
  }
  const Tensor rows = Rows(x, node_.attrs.Ints("axes"));
  Tensor result(out_.mid.type());
  const int64_t first = OrderOf(k) * terms_ / kNoisyRuns;
  for (int64_t i = 0; i < result.elements(); ++i) {
    const double* row = rows.data<double>() + i * terms_;
    double total = 0;
    for (int64_t begin = 0; begin < terms_; begin += kLongestChain) {
      double sum = 0;
      for (int64_t j = begin; j < std::min(begin + kLongestChain, terms_); ++j)
        sum = add(sum, row[first + j < terms_ ? first + j : terms_ - 1 - j]);
      total = add(total, sum);
    }
    result.mutable_data<double>()[i] = total;
  }
  return result;
}

Tensor NoisySum::Run(int k, const Dither& dither) const {
  Tensor result;
  if (node_.kind() == OpKind::kMatmul) {
    const auto operand = [&](int i) {
      const Tensor& x = in_[i].run(k);
      return x.data() == in_[i].mid.data() ? steady_[i] : Converted(x, steady_[i].dtype());
    };
    result = Converted(
        MultiplyFloats(operand(0), operand(1), out_.mid.shape(), OrderOf(k) * terms_ / kNoisyRuns),
        DType::kF64);
  } else {
    result = Add(in_[0].run(k), k, format_.precision <= 24);
  }
  // Partial sums are rounded too, and may be larger than the whole.
  const double half_ulp = HalfUlp(format_), share = 0.5 / std::sqrt(static_cast<double>(terms_));
  for (int64_t i = 0; i < result.elements(); ++i) {
    double& value = result.mutable_data<double>()[i];
    const double magnitude = magnitude_.data<double>()[i];
    if (out_.at(i).exact() || !std::isfinite(value + magnitude)) continue;
    value += half_ulp * std::max(std::abs(value), magnitude * share) *
             dither(value == 0 ? magnitude : value);
  }
  return result;
}

void Jitter(Estimate& x, const Tensor& amplitude, uint64_t step) {
  const Estimate before = x;
  for (int k = 0; k < kRuns; ++k) {
    if (k >= kNoisyRuns && !before.has_run(k)) continue;
    const Dither dither(step, k);
    Tensor run = before.run(k).Clone();
    for (int64_t i = 0; i < run.elements(); ++i) {
      double& value = run.mutable_data<double>()[i];
      const double size = amplitude.data<double>()[i];
      if (size > 0 && std::isfinite(value + size))
        value += size * dither(value == 0 ? size : value);
    }
    x.set_run(k, std::move(run));
  }
  x.radius = x.radius.Clone();
  x.Tighten();
}

void Confine(Estimate& x, const Format& format, bool stored, uint64_t step) {
  const auto strays = [&](int64_t i) {
    const double value = x.run(kOddRun).data<double>()[i];
    return !x.at(i).open() && std::isfinite(value) &&
           InRange(value, x.radius_at(i), format) != value;
  };
  int64_t first = 0;
  while (first < x.mid.elements() && !strays(first)) ++first;
  if (first == x.mid.elements()) return;

  Tensor odd = x.run(kOddRun).Clone(), amplitude(x.mid.type());
  const double grain = format.least_normal * format.epsilon();
  std::vector<std::pair<int64_t, double>> certain;
  for (int64_t i = first; i < x.mid.elements(); ++i) {
    if (!strays(i)) continue;
    odd.mutable_data<double>()[i] = InRange(odd.data<double>()[i], x.radius_at(i), format);
    const double size = std::abs(x.at(i).mid),
                 radius = x.radius_at(i) + x.Swing(i, kTippedUp, kTippedOver);
    if (!stored) continue;
    if (size - radius > format.largest * (1 + 4 * format.epsilon()) ||
        size + radius < std::min(grain, 0x1p-149) / 4) {
      certain.emplace_back(i, std::copysign(size > 1 ? kOpen : 0, x.at(i).mid));
    } else if (size < format.least_normal) {
      amplitude.mutable_data<double>()[i] =
          format.MayFlush(size) ? size : std::min(grain / 2, size);
    }
  }
  x.set_run(kOddRun, std::move(odd));
  if (!stored) return;
  Jitter(x, amplitude, step);
  if (!certain.empty()) x.Settle(certain);
}

}  // namespace lockstep
