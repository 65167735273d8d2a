// The rounding errors that perturbed runs make: of the size that real implementations have, which
// is far below the worst case.

#ifndef LOCKSTEP_HARNESS_BOUNDS_NOISE_H_
#define LOCKSTEP_HARNESS_BOUNDS_NOISE_H_

#include "harness/bounds/estimate.h"

namespace lockstep {

// Numbers in [-1, 1) for one run at one step. Equal values round alike, so their errors add up in a
// sum as real ones do.
class Dither {
 public:
  Dither(uint64_t step, int run);

  double operator()(double value) const;
  // One for the whole step.
  double common() const { return common_; }

 private:
  uint64_t seed_;
  double common_;
};

// The largest relative error of one rounding.
double HalfUlp(const Format& format);

// Run `k` of a pointwise op on floats whose operands have the result's shape. `out` holds the
// baseline, and says which elements are exact.
Tensor NoisyPointwise(ScalarOp op, const Format& format, const Estimates& in, const Enclosure& out,
                      int k, const Dither& dither);

// Run `k` of a float sum, scan or matmul, with the terms in an order of its own.
class NoisySum {
 public:
  NoisySum(const Node& node, const Format& format, const Estimates& in, const Enclosure& out);

  Tensor Run(int k, const Dither& dither) const;

 private:
  Tensor Add(const Tensor& x, int k, bool single) const;

  const Node& node_;
  const Format format_;
  const Estimates& in_;
  const Enclosure& out_;
  int64_t terms_;
  Tensor magnitude_;
  Tensor steady_[2];  // A matmul's operands as it takes them in runs that have the baseline's.
};

// Adds an error of up to `amplitude` to each finite element of each run, and tightens the radii.
void Jitter(Estimate& x, const Tensor& amplitude, uint64_t step);

// Applies what the limited range of `format` does to the result of a step. `stored`: every
// implementation holds the result in that range.
void Confine(Estimate& x, const Format& format, bool stored, uint64_t step);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BOUNDS_NOISE_H_
