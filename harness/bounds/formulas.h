// Targets compute composite ops by formulas of their own. These widen the operands and results of
// Lockstep's definitions, so that the bounds cover the others too.

#ifndef LOCKSTEP_HARNESS_BOUNDS_FORMULAS_H_
#define LOCKSTEP_HARNESS_BOUNDS_FORMULAS_H_

#include "absl/functional/function_ref.h"
#include "harness/bounds/estimate.h"

namespace lockstep {

// Whether other formulas for the op are exact at other points.
bool HasManyFormulas(const Node& node);

class Loosener {
 public:
  // `step` is for the perturbed runs, if `rules` has them: a number that no other step has.
  Loosener(const Rules& rules, uint64_t step, Hazards& hazards)
      : rules_(rules), step_(step), hazards_(hazards) {}

  // `dtype` is that of the first operand.
  void Operands(const Node& node, DType dtype, Estimates& in);
  void Results(const Node& node, DType dtype, const Estimates& in, Estimates& results);

  // Formulas part ways at infinities and at the sign of zero.
  void Result(Estimate& x);
  // For a tensor whose every element another formula may turn into NaN.
  void DoubtAll(Estimate& x);
  // As if each element had been rounded, and had `more` error on top.
  void Blur(Estimate& x, const Format& format, double more);

 private:
  void Doubt(Estimate& x, absl::FunctionRef<bool(Ball)> wanted);

  const Rules& rules_;
  uint64_t step_;
  Hazards& hazards_;
};

// Whether no float is open, NaN or +inf. -inf is the usual mask.
bool IsTame(const Estimate& x);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BOUNDS_FORMULAS_H_
