#include "harness/bounds/ball.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace lockstep {
namespace {

using enum ScalarOp;

// How many units in the last place an elementary function may be off, and how many of 1: fast
// versions of erf, tanh and expm1 are accurate only in absolute terms.
constexpr double kElementaryUlps = 16, kElementaryUlpsOfOne = 4;
// How often a sum of halves may round to half precision. The rest of it runs in f32.
constexpr double kHalfRoundings = 4;

// The value of the lowest set bit of a finite number that is not zero.
double Grain(double value) {
  const auto bits = std::bit_cast<uint64_t>(std::abs(value));
  constexpr uint64_t kFraction = (uint64_t{1} << 52) - 1;
  return (bits & kFraction) == 0 ? std::abs(value)
                                 : std::abs(value) - std::bit_cast<double>(bits & (bits - 1));
}

// For a function that is monotonic in each operand over these balls.
Ball OverCorners(ScalarOp op, Ball a, Ball b) {
  Ball result = {Compute(op, a.mid, b.mid)};
  if (a.open() || b.open()) return {result.mid, kOpen};
  if (a.radius == 0 && b.radius == 0) return result;
  const auto ends = [](Ball v) {
    return v.radius == kEitherZero ? std::pair(-v.mid, v.mid) : std::pair(v.low(), v.high());
  };
  const auto [a_low, a_high] = ends(a);
  const auto [b_low, b_high] = ends(b);
  for (int corner = a.radius == 0 ? 2 : 0; corner < 4; corner += b.radius == 0 ? 2 : 1) {
    const double y = Compute(op, corner < 2 ? a_low : a_high, corner % 2 == 0 ? b_low : b_high);
    result.radius = std::max(result.radius, Distance(y, result.mid));
  }
  if (result.mid == 0) result.radius = std::max(result.radius, kEitherZero);
  return result;
}

bool HoldsZero(Ball v) { return !v.exact() && v.low() <= 0 && v.high() >= 0; }
bool IsSpecial(Ball v) { return v.exact() && (v.mid == 0 || !std::isfinite(v.mid)); }

// Whether the f64 result of a basic op is the true one, whichever way it is computed.
bool IsTrue(ScalarOp op, Ball a, Ball b, double result) {
  if (IsSpecial(a) || (op != kSqrt && IsSpecial(b))) return true;
  if (!a.exact() || !b.exact() || !std::isfinite(result)) return false;
  if (op == kMul) return IsTrueProduct(a.mid, b.mid);
  // A compiler may multiply by the reciprocal.
  if (op == kDiv) return std::isnormal(result) && Grain(b.mid) == std::abs(b.mid);
  const double other = op == kSub ? -b.mid : b.mid;
  return op != kSqrt && result - a.mid == other && result - other == a.mid;
}

Ball Widened(Ball value, double more, const Format& format) {
  const double size = std::abs(value.mid) + value.radius;
  if (format.MayFlush(std::abs(value.mid) - value.radius)) more += std::min(size, 0x1p-126);
  const double radius = value.radius + more + format.epsilon() * (size + 2 * format.least_normal);
  return {value.mid, size + radius < format.largest ? radius : kOpen};
}

Ball Basic(ScalarOp op, const Format& format, Ball a, Ball b, bool usual = false) {
  const Ball result = OverCorners(op, a, b);
  if (op == kDiv && HoldsZero(b)) return {result.mid, kOpen};
  if (result.open() || std::isnan(result.mid) || (usual && std::isinf(result.mid))) return result;
  // The reciprocal of a denormal overflows, and that of a huge number loses bits.
  const bool odd_divisor =
      op == kDiv && !IsSpecial(b) &&
      (std::abs(b.mid) < format.least_normal || std::abs(b.mid) > 1 / format.least_normal);
  if (odd_divisor && !usual) return {result.mid, kOpen};
  if (result.exact() && IsTrue(op, a, b, result.mid)) return Rounded(result, format);
  const double roundings = op == kDiv || op == kSqrt ? 1 : 0;
  return Widened(result, roundings * format.epsilon() * std::abs(result.mid), format);
}

Ball Extremum(ScalarOp op, const Rules& rules, Ball a, Ball b) {
  if (std::isnan(a.mid) || std::isnan(b.mid))
    return {a.mid + b.mid,
            (rules.extrema_keep_nan || rules.usual) && !a.open() && !b.open() ? 0 : kOpen};
  const bool a_wins = op == kMax ? a.mid >= b.mid : a.mid <= b.mid;
  const Ball winner = a_wins ? a : b;
  if (a.open() || b.open()) return {winner.mid, kOpen};
  if (a.low() > b.high() || b.low() > a.high()) return winner;
  if (a.exact() && b.exact()) return {winner.mid, winner.mid == 0 ? kEitherZero : 0};
  // A little wider than either needs, so that it is not taken for one of them.
  const double reach = (a_wins ? b : a).radius - std::abs(a.mid - b.mid);
  return {winner.mid, std::max({winner.radius, reach, 2 * kEitherZero}) * (1 + 0x1p-20)};
}

// Some implementations compute a - b * trunc(a / b). That may cost them a rounding error, but is no
// excuse for the wrong multiple of b.
Ball Remainder(const Format& format, Ball a, Ball b) {
  const double mid = std::fmod(a.mid, b.mid);
  if (a.open() || b.open()) return {mid, kOpen};
  if (std::isinf(b.mid) && std::isfinite(mid))
    return {mid, mid == 0 ? std::max(a.radius, kEitherZero) : a.radius};
  if (!std::isfinite(mid)) return {mid, HoldsZero(b) ? kOpen : 0};
  const Ball quotient = OverCorners(kTrunc, Basic(kDiv, format, a, b), {});
  if (!quotient.exact()) {
    // Vector libraries give NaN where the quotient overflows.
    const double largest = Format::Of(format.precision > 24 ? DType::kF64 : DType::kF32).largest;
    if (!a.exact() || !b.exact() || !(std::abs(a.mid / b.mid) < largest / 4)) return {mid, kOpen};
    return {mid,
            format.epsilon() * (std::min(std::abs(a.mid), std::abs(b.mid)) + format.least_normal)};
  }
  const Ball result = Basic(kSub, format, a, Basic(kMul, format, b, quotient));
  return {mid, mid == 0 ? std::max(result.radius, kEitherZero) : result.radius};
}

Ball Elementary(ScalarOp op, const Format& format, Ball a, Ball b, bool usual) {
  Ball result = OverCorners(op, a, b);
  // The power of a negative base is NaN, unless the exponent rounds to an integer.
  if (usual && !std::isfinite(result.mid) && (op != kPow || b.exact() || a.low() > 0))
    return result;
  const auto special = [&](Ball v) { return IsSpecial(v) && !usual; };
  const bool periodic = op == kSin || op == kCos || op == kTan;
  const double epsilon = std::min(format.epsilon(), 0x1p-23);
  if (result.open() || std::isnan(result.mid)) return op == kPow ? Ball{result.mid, kOpen} : result;
  if (periodic) a.radius += epsilon * std::abs(a.mid);
  if (periodic) result.radius = op == kTan ? OverCorners(op, a, b).radius : a.radius;
  const bool jumps =
      op == kTan     ? a.radius > 1 || std::tan(a.low()) > std::tan(a.high())
      : op == kAtan2 ? (HoldsZero(a) && b.low() <= 0) || special(a) || special(b)
                     : op == kPow && (special(a) || (!std::isfinite(b.mid) && !usual) ||
                                      (a.low() <= 0 && !b.exact()) || (HoldsZero(a) && b.mid < 1));
  // Formulas square such an operand, or take its exponential.
  const bool huge = std::isfinite(a.mid) && a.mid * a.mid > Format::Of(DType::kF32).largest;
  if (jumps || (huge && op >= kAsinh && !usual)) return {result.mid, kOpen};
  if (std::isinf(result.mid) && a.exact() && (op == kLog || op == kExp) && IsSpecial(a))
    return result;
  const double size = std::abs(result.mid);
  // The error of exp(x) grows with x where it is computed as a power of 2.
  const double growth =
      size > 0 && (op == kExp || op == kExpm1 || op == kSinh || op == kCosh || op == kPow)
          ? 2 * std::abs(std::log(size))
          : 0;
  const double floor =
      op == kExp || op == kPow ? format.least_normal : epsilon * kElementaryUlpsOfOne;
  result = Widened(result, epsilon * (kElementaryUlps + growth) * size + floor, format);
  return {result.mid, size < format.largest / 4 ? result.radius : kOpen};
}

// The one elementary function that the C library lacks.
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

}  // namespace

double Compute(ScalarOp op, double a, double b) {
  switch (op) {
    case kNeg:
      return -a;
    case kSign:
      return (a > 0) - (a < 0);
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      return a / b;
#define LS_UNARY(Stem, name) \
  case k##Stem:              \
    return name(a);
#define LS_BINARY(Stem, name) \
  case k##Stem:               \
    return name(a, b);
      LS_UNARY(Abs, std::abs)
      LS_UNARY(Sqrt, std::sqrt)
      LS_UNARY(Floor, std::floor)
      LS_UNARY(Ceil, std::ceil)
      LS_UNARY(Trunc, std::trunc)
      LS_UNARY(Round, std::nearbyint)
      LS_BINARY(Rem, std::fmod)
      LS_UNARY_ELEMENTARY_OPS(LS_UNARY)
      LS_BINARY_ELEMENTARY_OPS(LS_BINARY)
#undef LS_BINARY
#undef LS_UNARY
    default:
      return a;
  }
}

Format Format::Of(DType dtype) {
  if (dtype == DType::kF16) return {11, 65504, 0x1p-14};
  if (dtype == DType::kBF16) return {8, 0x1.fep127, 0x1p-126};
  return dtype == DType::kF32 ? Format{24, std::numeric_limits<float>::max(), 0x1p-126} : Format{};
}

Format Format::And(const Format& other) const {
  return {std::min(precision, other.precision), std::min(largest, other.largest),
          std::max(least_normal, other.least_normal)};
}

bool Format::Holds(double value) const {
  if (value == 0 || !std::isfinite(value)) return true;
  return std::abs(value) <= largest && Grain(value) >= least_normal * epsilon() &&
         std::abs(value) / Grain(value) < 2 / epsilon();
}

Ball Rounded(Ball value, const Format& format) {
  return value.exact() && format.Holds(value.mid) ? value : Widened(value, 0, format);
}

Ball ApplyToBalls(ScalarOp op, const Rules& rules, Ball a, Ball b, Ball c) {
  const Format& format = rules.format;
  switch (op) {
    case kCopy:
      return a;
    case kNeg:
      return {-a.mid, a.radius};
    case kAbs:
      return {std::abs(a.mid), a.exact() ? 0 : a.radius};
    case kSign:
    case kFloor:
    case kCeil:
    case kTrunc:
    case kRound: {
      const Ball result = OverCorners(op, a, {});
      if (op == kSign && std::isnan(a.mid)) return {a.mid, kOpen};
      if (!result.exact()) return {result.mid, kOpen};
      return {result.mid, result.mid == 0 ? kEitherZero : 0};
    }
    case kAdd:
    case kSub:
    case kMul:
    case kDiv:
    case kSqrt:
      return Basic(op, format, a, b, rules.usual);
    case kFma:
      return Basic(kAdd, format, Basic(kMul, format, a, b, rules.usual), c, rules.usual);
    case kMin:
    case kMax:
      return Extremum(op, rules, a, b);
    case kRem:
      return Remainder(format, a, b);
    default:
      return Elementary(op, format, a, b, rules.usual);
  }
}

Ball CompareBalls(ScalarOp op, const Rules& rules, Ball a, Ball b) {
  const double x = a.mid, y = b.mid;
  const bool answer = op == kEq   ? x == y
                      : op == kNe ? x != y
                      : op == kLt ? x < y
                      : op == kLe ? x <= y
                      : op == kGt ? x > y
                                  : x >= y;
  const bool decided = (a.exact() && b.exact()) || std::isnan(x) || std::isnan(y) ||
                       a.low() > b.high() || b.low() > a.high() ||
                       (rules.in_definition && x == y && a.radius == b.radius);
  return {answer ? 1.0 : 0.0, decided && !a.open() && !b.open() ? 0 : kOpen};
}

void BallSum::Add(Ball term) {
  ++terms_;
  sum_ += term.mid;
  if (!term.exact()) radius_ += term.radius;
  if (!std::isfinite(term.mid) || term.mid == 0) return;
  magnitude_ += std::abs(term.mid);
  grain_ = std::min(grain_, Grain(term.mid));
}

Ball BallSum::Total(const Format& format, double largest_partial) const {
  if (!(magnitude_ + radius_ < format.largest)) return {sum_, kOpen};
  // Terms of both signs overflow in one order and not in another.
  if (magnitude_ > largest_partial && !(std::abs(sum_) > magnitude_ * 0.99)) return {sum_, kOpen};
  if (!std::isfinite(sum_)) return {sum_};
  // Then every partial sum is exact, in any order.
  if (radius_ == 0 && grain_ > 0 && magnitude_ / grain_ < 2 / format.epsilon() &&
      format.Holds(grain_))
    return {sum_, sum_ == 0 ? kEitherZero : 0};
  const auto terms = static_cast<double>(terms_);
  const double relative =
      terms * std::min(format.epsilon(), 0x1p-23) +
      (format.precision < 24 ? std::min(terms, kHalfRoundings) * format.epsilon() : 0);
  return Widened({sum_, radius_}, relative * (magnitude_ + radius_), format);
}

bool IsDefined(ScalarOp op, const Rules& rules, DType dtype, Bits a, Bits b, bool& traps) {
  const auto wide = [&](Bits bits) {
    return IsSigned(dtype) ? __int128{BitsToInt(dtype, bits)} : __int128{bits};
  };
  const __int128 x = wide(a), y = wide(b), lowest = wide(LowestBits(dtype)),
                 highest = wide(HighestBits(dtype));
  // Narrower and unsigned integers wrap in C, and so in the code that compilers generate.
  const auto fits = [&](__int128 v) {
    return rules.usual || ByteSize(dtype) < 4 || (v >= lowest && v <= highest);
  };
  switch (op) {
    case kDiv:
    case kRem: {
      const bool bad = y == 0 || (IsSigned(dtype) && x == lowest && y == -1);
      traps |= bad;
      return !bad;
    }
    case kShl:
    case kShr:
      return y >= 0 && y < 8 * __int128{ByteSize(dtype)};
    case kPow:
      return y >= 0 && std::pow(std::abs(static_cast<double>(x)), static_cast<double>(y)) <=
                           static_cast<double>(highest) / 2;
    case kNeg:
    case kAbs:
      return !IsSigned(dtype) || fits(-x);
    case kAdd:
    case kSub:
    case kMul:
      return !IsSigned(dtype) || fits(op == kAdd ? x + y : op == kSub ? x - y : x * y);
    default:
      return true;
  }
}

}  // namespace lockstep
