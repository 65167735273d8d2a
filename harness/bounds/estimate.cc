#include "harness/bounds/estimate.h"

#include <algorithm>

namespace lockstep {

void Estimate::set_run(int k, Tensor values) {
  const bool own = values.data() != parent(k).data() && values.raw() != parent(k).raw();
  if (own) runs.resize(kRuns);
  if (!runs.empty()) runs[k] = own ? std::move(values) : Tensor();
}

double Estimate::Spread(int64_t i) const {
  if (runs.empty()) return 0;
  double distances[kNoisyRuns], largest = 0, sum = 0;
  for (int k = 0; k < kNoisyRuns; ++k) {
    distances[k] = Distance(run(k).data<double>()[i], at(i).mid);
    largest = std::max(largest, distances[k]);
    sum += distances[k] * distances[k];
  }
  // The squares of f64's extremes leave its range.
  return std::isnormal(sum) ? std::sqrt(sum / kNoisyRuns) : largest;
}

double Estimate::Swing(int64_t i, int first, int last) const {
  double swing = 0;
  for (int k = first; k <= last; ++k) {
    if (has_run(k))
      swing = std::max(swing, Distance(runs[k].data<double>()[i], parent(k).data<double>()[i]));
  }
  return swing;
}

bool Estimate::IsSettled(int64_t i, int last) const {
  for (int k = 0; k <= last; ++k) {
    if (has_run(k) && !SameValue(mid.dtype(), runs[k].bits(i), mid.bits(i))) return false;
  }
  return radius_at(i) != kOpen;
}

void Estimate::Doubt(const std::vector<int64_t>& elements) {
  if (elements.empty()) return;
  Tensor odd = run(kOddRun).Clone();
  for (int64_t i : elements) {
    if (IsFloat(mid.dtype())) {
      odd.mutable_data<double>()[i] = std::isnan(at(i).mid) ? 1 : NAN;
    } else {
      odd.set_bits(i, mid.dtype() == DType::kBool ? !mid.bits(i) : ~mid.bits(i));
    }
  }
  set_run(kOddRun, std::move(odd));
}

void Estimate::Settle(const std::vector<std::pair<int64_t, double>>& values) {
  const auto write = [&](Tensor& tensor) {
    if (!tensor.has_value()) return;
    tensor = tensor.Clone();
    for (const auto& [i, value] : values) tensor.mutable_data<double>()[i] = value;
  };
  write(mid);
  std::ranges::for_each(runs, write);
  radius = radius.Clone();
  for (const auto& [i, value] : values) set_radius(i, value == 0 ? kEitherZero : 0);
}

void Estimate::Tighten() {
  for (int64_t i = 0; i < mid.elements() && IsFloat(mid.dtype()); ++i) {
    const Ball ball = at(i);
    if (ball.open()) continue;
    const double spread = Spread(i);
    if (spread > 0) {
      set_radius(i, kMargin * spread);
    } else if (!ball.exact()) {
      set_radius(i, ball.mid == 0 ? kEitherZero : 0);
    }
  }
}

}  // namespace lockstep
