#include "harness/oracles/result_judge.h"

#include <algorithm>

#include "harness/bounds/gemm.h"

namespace lockstep {
namespace {

using enum Difference;

// The worst case follows Lockstep's definition of each op. Another formula may err this much more.
constexpr double kSlack = 4;
// An error of so many units in the last place of a typical element needs no explaining.
constexpr double kPlainUlps = 4, kPlainUlpsOfHalf = 1;
// Where the expected side has more error than is allowed, the other may have this much more again.
constexpr double kLikeExpected = 4;

// An f64 result that is this close went through f32 somewhere. That is a finding, but of rounding.
constexpr double kSingleRounding = 0x1p-20;

constexpr ElementRuling kUnjudged = {.judged = false};

}  // namespace

ResultJudge::ResultJudge(const Evidence& evidence)
    : e_(evidence), floats_(IsFloat(e_.actual.dtype())), format_(Format::Of(e_.actual.dtype())) {
  if (!floats_) return;
  actual_ = Converted(e_.actual, DType::kF64);
  if (e_.expected) expected_ = Converted(*e_.expected, DType::kF64);
  if (e_.measured)
    allowance_.emplace(*e_.measured, e_.actual.dtype(), e_.expected ? &expected_ : nullptr);
  std::vector<double> sizes;
  for (int64_t i = 0; i < actual_.elements(); ++i) {
    const Ball ball = Allowed(i);
    if (ball.open() || ball.mid == 0 || !std::isfinite(ball.mid)) continue;
    largest_ = std::max(largest_, sizes.emplace_back(std::abs(ball.mid)));
  }
  // Of two or three elements, the largest may be the outlier.
  const double share = sizes.size() < 5 ? 0.49 : 0.75;
  typical_ = Quantile(std::move(sizes), share);
}

Ball ResultJudge::Allowed(int64_t i) const {
  Ball worst = e_.worst.at(i);
  if (worst.exact()) return worst;
  worst.radius *= kSlack;
  if (!allowance_) return worst;
  const Ball measured = allowance_->at(i);
  return measured.radius < worst.radius ? measured : worst;
}

std::string ResultJudge::Baseline(int64_t i) const {
  return floats_ ? FormatValue(DType::kF64, BitsFromDouble(DType::kF64, Allowed(i).mid))
                 : FormatValue(e_.worst.mid.dtype(), e_.worst.mid.bits(i));
}

bool ResultJudge::IsOpen(int64_t i) const {
  if (floats_) return Allowed(i).open();
  if (e_.worst.radius_at(i) == 0 || !e_.measured) return e_.worst.radius_at(i) > 0;
  const bool usual = e_.expected && e_.expected->bits(i) == e_.measured->mid.bits(i);
  return !e_.measured->IsSettled(i, usual ? kTippedOver : kOddRun);
}

// Terms that cancel leave only noise, as in the gradient of a key's bias, and zero is then right.
bool ResultJudge::IsNegligible(int64_t i, Ball ball) const {
  if (ball.radius <= 8 * std::min(format_.least_normal, 0x1p-20)) return true;
  if (!allowance_ || ball.radius > allowance_->at(i).radius ||
      allowance_->leeway(i) > ball.radius / 2)
    return false;
  // An f64 baseline has noise of its own.
  return format_.precision > 24
             ? ball.radius < 0x1p-30 * e_.scales.first
             : Gross(ball) <= 0x1p-24 * ball.radius && ball.radius < e_.scales.second;
}

bool ResultJudge::Sees(int64_t i, Ball ball) const {
  return ball.exact() || ball.radius < Gross(ball) || (!ball.open() && IsNegligible(i, ball));
}

bool ResultJudge::ZerosWouldPass() const {
  if (!floats_ || e_.bitwise) return false;
  bool matters = false;
  for (int64_t i = 0; i < actual_.elements(); ++i) {
    Ball ball = Allowed(i);
    if (ball.open() || ball.mid == 0) continue;
    if (e_.tolerance && std::isfinite(ball.mid)) ball.radius = WithinTolerance(i).tolerance;
    if (!(std::abs(ball.mid) <= ball.radius)) return false;
    matters |= e_.tolerance || !IsNegligible(i, ball);
  }
  return matters;
}

ElementRuling ResultJudge::At(int64_t i) const {
  if (e_.bitwise) return BitsAt(i);
  if (!floats_) return IntegerAt(i);
  const Ball ball = Allowed(i);
  if (e_.tolerance && (!ball.open() || (e_.expected && !e_.race))) return WithinTolerance(i);
  if (ball.open()) return kUnjudged;
  if (AvoidsOverflow(i, ball)) return {};
  if (e_.expected) return BetweenSides(i, ball);
  ElementRuling ruling = Against(ball, actual_.data<double>()[i]);
  ruling.judged = Sees(i, ball);
  return ruling;
}

bool ResultJudge::IsPlain(int64_t i) const {
  if (!floats_ || e_.bitwise || e_.tolerance) return true;
  const Ball ball = e_.worst.at(i);
  const double ulps = format_.precision < 24 ? kPlainUlpsOfHalf : kPlainUlps;
  return ball.exact() ||
         Distance(actual_.data<double>()[i], ball.mid) <= ulps * format_.epsilon() * Gross(ball);
}

std::optional<Drift> ResultJudge::Overall() const {
  return allowance_ && !e_.bitwise && !e_.tolerance ? allowance_->Overall(actual_) : std::nullopt;
}

// By moving a factor, a compiler may stay in range where the graph as it is written does not.
bool ResultJudge::AvoidsOverflow(int64_t i, Ball ball) const {
  const double unlimited = e_.worst.at(i).mid;
  return !std::isfinite(ball.mid) && std::isfinite(unlimited) &&
         Distance(actual_.data<double>()[i], unlimited) <=
             std::sqrt(format_.epsilon()) * std::abs(unlimited);
}

ElementRuling ResultJudge::IntegerAt(int64_t i) const {
  if (IsOpen(i)) return kUnjudged;
  const Bits right = (e_.worst.radius_at(i) > 0 ? *e_.measured : e_.worst).mid.bits(i),
             value = e_.actual.bits(i);
  const bool agrees = (e_.expected && value == e_.expected->bits(i)) ||
                      (value == right && !(e_.expected && e_.expected_is_specification));
  return {agrees ? kNone : kValue};
}

ElementRuling ResultJudge::BitsAt(int64_t i) const {
  if (e_.race && IsOpen(i)) return kUnjudged;
  if (SameValue(e_.actual.dtype(), e_.expected->bits(i), e_.actual.bits(i))) return {};
  if (IsOpen(i)) return {kRounding};
  if (!floats_) return {kValue};
  const Ball ball = Allowed(i);
  const ElementRuling ruling = Against(
      {expected_.data<double>()[i], ball.exact() ? 0 : 2 * ball.radius}, actual_.data<double>()[i]);
  return ruling.difference == kNone ? ElementRuling{kRounding} : ruling;
}

ElementRuling ResultJudge::WithinTolerance(int64_t i) const {
  const DType dtype = e_.actual.dtype();
  const double right = e_.expected ? expected_.data<double>()[i]
                                   : BitsToDouble(dtype, BitsFromDouble(dtype, Allowed(i).mid));

  const double tolerance =
      std::isfinite(right) ? e_.tolerance->absolute + e_.tolerance->relative * std::abs(right) : 0;
  return {Distance(actual_.data<double>()[i], right) <= tolerance ? kNone : kValue, tolerance,
          !std::isfinite(right) || tolerance < Gross({right}) || Gross({right}) == 0};
}

ElementRuling ResultJudge::BetweenSides(int64_t i, Ball ball) const {
  const double value = actual_.data<double>()[i], expected = expected_.data<double>()[i];
  ElementRuling ruling = Against(ball, value);
  ruling.judged = Sees(i, ball);
  if (SameValue(e_.actual.dtype(), e_.expected->bits(i), e_.actual.bits(i)))
    return {.judged = ruling.judged};
  if (Against(ball, expected).difference == kNone) {
    if (!ball.exact() && Distance(value, expected) <= ball.radius) ruling.difference = kNone;
    return ruling;
  }
  // The expected side is noisier than thought, or means something else by an op than Lockstep does.
  const double error = Distance(expected, ball.mid);
  const bool noise = std::isfinite(error) && error <= Gross(ball) / (2 * kLikeExpected);
  const Ball around = {
      expected, std::max(ball.radius + (noise ? kLikeExpected * error : 0), 2 * kEitherZero)};
  // An overflow within an op has left the element wide open, and one formula makes NaN of that.
  const bool overflowed = !ruling.judged && std::isfinite(ball.mid) && !std::isfinite(expected);
  if (ruling.difference == kNone && (noise || overflowed || !e_.expected_is_specification))
    return ruling;
  return {Distance(value, expected) <= around.radius ? kNone : kValue, around.radius,
          ruling.judged};
}

ElementRuling ResultJudge::Against(Ball ball, double value) const {
  const double distance = Distance(value, ball.mid);
  // A large neighbour excuses nothing, unless this element's own bound says that much cancels.
  const double single =
      format_.precision <= 24 || !std::isfinite(ball.mid)
          ? 0
          : std::min(kSingleRounding * largest_, std::max(kSingleRounding * std::abs(ball.mid),
                                                          kSingleOverDouble * ball.radius));
  if (!ball.exact())
    return {distance <= ball.radius ? kNone : distance <= single ? kRounding : kValue, ball.radius};
  if (distance == 0) {
    const bool sign =
        ball.radius == 0 && ball.mid == 0 && std::signbit(value) != std::signbit(ball.mid);
    return {sign ? kZeroSign : kNone};
  }
  const double rounding =
      std::isfinite(ball.mid) ? kSlack * format_.epsilon() * std::abs(ball.mid) : 0;
  return distance <= std::max(rounding, single) ? ElementRuling{kRounding}
                                                : ElementRuling{kValue, rounding};
}

}  // namespace lockstep
