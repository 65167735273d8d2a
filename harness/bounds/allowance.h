// How far one float result may be from its baseline, going by the perturbed runs and by the side of
// the comparison that is expected to be right: in each element, and as a whole.

#ifndef LOCKSTEP_HARNESS_BOUNDS_ALLOWANCE_H_
#define LOCKSTEP_HARNESS_BOUNDS_ALLOWANCE_H_

#include <optional>
#include <vector>

#include "harness/bounds/estimate.h"

namespace lockstep {

// An error that no single element shows.
struct Drift {
  // Set if the whole result is too large or too small by this factor.
  std::optional<double> gain;
  // The root mean square error, and the most that is allowed, as multiples of the noise.
  double error = 0, allowed = 0;
  int64_t worst_element = 0;
};

class Allowance {
 public:
  // `runs` has perturbed runs. `expected` may be null; if not it is f64.
  Allowance(const Estimate& runs, DType dtype, const Tensor* expected);

  // The baseline, and the distance that is allowed.
  Ball at(int64_t i) const;
  // The part of that which is owed to close decisions, overflow and underflow.
  double leeway(int64_t i) const { return leeway_[i]; }

  // `actual` is f64.
  std::optional<Drift> Overall(const Tensor& actual) const;

 private:
  struct Fit {
    double error = 0, gain = 0;
  };

  void FindNoise();
  Fit FitOf(const Tensor& values, const Tensor& base) const;

  const Estimate& runs_;
  const Format format_;
  const Tensor* expected_;
  std::vector<double> noise_, leeway_;
  // The unit in which each element's error counts towards the whole. 0 if it does not count.
  std::vector<double> unit_;
  double excess_ = 1;  // How much noisier the expected side is than the runs.
};

// The value that a share of `values` are below, or 0 if there are none.
double Quantile(std::vector<double> values, double share);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BOUNDS_ALLOWANCE_H_
