#include "harness/bounds/allowance.h"

#include <algorithm>

namespace lockstep {
namespace {

// An element may be off by this many times its noise. That is far out in the tail, because the
// noise is estimated from few runs, and a result may have millions of elements. Half precision
// leaves less room, and needs less: its errors are plain roundings, which the runs model well.
constexpr double kElementNoises = 32, kElementNoisesOfHalf = 16;
// All elements together may be off by this many, if their errors are independent.
constexpr double kOverallNoises = 3;
// The total of n errors is itself a matter of chance, by this many over the root of n.
constexpr double kChanceNoises = 16;
// A common factor may be off by this many times what it is in the runs.
constexpr double kGainNoises = 10;
// No element's noise is taken to be less than this many units in its last place.
constexpr double kLeastUlps = 2, kLeastUlpsOfHalf = 0.25;
// By chance, an element's runs may show this much less than its noise or its swing.
constexpr double kMostUnderestimate = 8;

}  // namespace

double Quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  const auto place =
      values.begin() + static_cast<int64_t>(share * static_cast<double>(values.size()));
  std::ranges::nth_element(values, place);
  return *place;
}

Allowance::Allowance(const Estimate& runs, DType dtype, const Tensor* expected)
    : runs_(runs), format_(Format::Of(dtype)), expected_(expected) {
  FindNoise();
  const auto error_of_expected = [&](int64_t i) {
    return expected ? Distance(expected->data<double>()[i], runs.at(i).mid) : kOpen;
  };
  std::vector<double> ratios, swings;
  for (int64_t i = 0; i < std::ssize(noise_); ++i) {
    const double swing = runs.Swing(i, kTippedUp, kTippedOver);
    if (swing > noise_[i] && swing != kOpen) swings.push_back(swing);
  }
  const double usual_swing = Quantile(std::move(swings), 0.5);
  leeway_.resize(noise_.size());
  unit_.resize(noise_.size());
  for (int64_t i = 0; i < std::ssize(noise_); ++i) {
    const Ball ball = runs.at(i);
    if (ball.open()) continue;
    // Where the expected side gives the usual result, an unusual one is wrong, unless it is close.
    const double odd = runs.Swing(i, kOddRun, kOddRun);
    const bool far =
        odd == kOpen || odd > std::max(std::abs(ball.mid) / 2, kElementNoises * noise_[i]);
    const bool avoidable = far && expected && error_of_expected(i) <= kElementNoises * noise_[i];
    const double tipped = runs.Swing(i, kTippedUp, kTippedOver);
    const double swing =
        std::max({tipped, std::min(usual_swing, kMostUnderestimate * tipped), avoidable ? 0 : odd});
    leeway_[i] = kSwings * swing;
    if (!std::isfinite(ball.mid + swing + noise_[i])) continue;
    unit_[i] = std::max(noise_[i], swing);
    if (std::isfinite(error_of_expected(i)) && !ball.exact())
      ratios.push_back(error_of_expected(i) / unit_[i]);
  }
  // For normal errors this is their standard deviation. A few wrong elements do not move it.
  excess_ = std::max(Quantile(std::move(ratios), 0.8) / 1.28, 1.0);
  if (excess_ < kMostUnderestimate) return;
  // Errors of that size tip what no run has tipped, such as a relu that is 0 in all of them.
  std::vector<double> spreads;
  for (int64_t i = 0; i < std::ssize(noise_); ++i) {
    if (unit_[i] > 0 && runs.Spread(i) > 0) spreads.push_back(runs.Spread(i));
  }
  const double usual = Quantile(std::move(spreads), 0.5);
  for (int64_t i = 0; i < std::ssize(noise_); ++i) {
    if (unit_[i] == 0) continue;
    noise_[i] = std::max(noise_[i], usual);
    unit_[i] = std::max(unit_[i], usual);
  }
}

void Allowance::FindNoise() {
  std::vector<double> absolute, relative;
  for (int64_t i = 0; i < runs_.mid.elements(); ++i) {
    const double spread = noise_.emplace_back(runs_.at(i).open() ? kOpen : runs_.Spread(i));
    if (spread == 0 || spread == kOpen) continue;
    absolute.push_back(spread);
    relative.push_back(spread / std::abs(runs_.at(i).mid));
  }
  const double usual = Quantile(std::move(absolute), 0.5),
               usual_share = Quantile(std::move(relative), 0.5);
  const double least = format_.epsilon() * (format_.precision < 24 ? kLeastUlpsOfHalf : kLeastUlps);
  for (int64_t i = 0; i < runs_.mid.elements(); ++i) {
    const double size = std::abs(runs_.at(i).mid);
    if (!std::isfinite(size)) continue;
    const double like_others =
        std::isfinite(usual_share) ? std::max(usual, usual_share * size / 2) : usual;
    noise_[i] = std::max({noise_[i], std::min(like_others, kMostUnderestimate * noise_[i]),
                          least * (size + format_.least_normal)});
  }
}

Ball Allowance::at(int64_t i) const {
  const double noises = format_.precision < 24 ? kElementNoisesOfHalf : kElementNoises;
  return {runs_.at(i).mid, noises * excess_ * noise_[i] + leeway_[i]};
}

Allowance::Fit Allowance::FitOf(const Tensor& values, const Tensor& base) const {
  double squares = 0, along = 0, signal = 0, count = 0;
  for (int64_t i = 0; i < std::ssize(unit_); ++i) {
    if (unit_[i] == 0) continue;
    const double error = (values.data<double>()[i] - base.data<double>()[i]) / unit_[i],
                 size = runs_.at(i).mid / unit_[i];
    // An element that is far off is judged by itself.
    if (!(std::abs(error) * unit_[i] <= at(i).radius)) continue;
    squares += error * error;
    along += error * size;
    signal += size * size;
    count += !runs_.at(i).exact() || leeway_[i] > 0 || error != 0;
  }
  return {count > 0 ? std::sqrt(squares / count) : 0, signal > 0 ? along / signal : 0};
}

std::optional<Drift> Allowance::Overall(const Tensor& actual) const {
  const Fit fit = FitOf(actual, runs_.mid),
            expected = expected_ ? FitOf(*expected_, runs_.mid) : Fit{};
  double mean = 0, squares = 0, gains = 0, swing = 0;
  for (int k = 0; k < kNoisyRuns; ++k) {
    const Fit run = FitOf(runs_.run(k), runs_.mid);
    mean += run.error * run.error / kNoisyRuns;
    squares += std::pow(run.error, 4) / kNoisyRuns;
    gains += run.gain * run.gain / kNoisyRuns;
  }
  for (int k = kNoisyRuns; k < kRuns; ++k) {
    if (runs_.has_run(k))
      swing = std::max(swing, std::abs(FitOf(runs_.run(k), runs_.parent(k)).gain));
  }
  // If the runs' own totals vary, a few errors dominate them, and the whole is like one element.
  const double variation = mean > 0 ? std::clamp(squares / (mean * mean) - 1, 0.0, 1.0) : 1;
  const auto count = static_cast<double>(std::ssize(unit_) - std::ranges::count(unit_, 0));
  const double noises = kOverallNoises + kChanceNoises / std::sqrt(std::max(count, 1.0));
  Drift drift = {
      .error = fit.error,
      .allowed = std::max(excess_, expected.error) * (noises + kElementNoises * variation)};
  const double least_gain = format_.epsilon() * (format_.precision < 24 ? 2 : 8 * kLeastUlps);
  const double allowed_gain = kGainNoises * excess_ * std::sqrt(gains) +
                              2 * std::abs(expected.gain) + kSwings * swing + least_gain;
  // With few elements this test is no sharper than theirs.
  if (std::abs(fit.gain) > allowed_gain * (1 + 2 * variation)) drift.gain = 1 + fit.gain;
  if (!drift.gain && drift.error <= drift.allowed) return std::nullopt;
  double worst = 0;
  for (int64_t i = 0; i < std::ssize(unit_); ++i) {
    const double error = Distance(actual.data<double>()[i], runs_.at(i).mid);
    if (unit_[i] == 0 || error > at(i).radius || error / unit_[i] <= worst) continue;
    worst = error / unit_[i];
    drift.worst_element = i;
  }
  return drift;
}

}  // namespace lockstep
