// The rules for the elements of one result.

#ifndef LOCKSTEP_HARNESS_ORACLES_RESULT_JUDGE_H_
#define LOCKSTEP_HARNESS_ORACLES_RESULT_JUDGE_H_

#include <optional>

#include "harness/bounds/allowance.h"
#include "harness/case/case.h"

namespace lockstep {

// How much wider an f64 bound would be in f32.
inline constexpr double kSingleOverDouble = 0x1p29;

enum class Difference : uint8_t { kNone, kRounding, kZeroSign, kValue };

struct ElementRuling {
  Difference difference = Difference::kNone;
  double tolerance = 0;  // The distance that would have passed.
  bool judged = true;    // Whether a gross error would have been seen.
};

struct Evidence {
  const Estimate& worst;
  const Estimate* measured;  // Null without perturbed runs.
  const Tensor* expected;    // Null if the comparison has no such side.
  const Tensor& actual;
  bool bitwise = false;
  bool race = false;  // Whether open elements may differ even between two runs of one program.
  bool expected_is_specification = false;
  std::optional<Tolerance> tolerance;
  // The sizes of the graph's smallest and largest data, beside which noise may count as zero.
  std::pair<double, double> scales;
};

class ResultJudge {
 public:
  explicit ResultJudge(const Evidence& evidence);
  ResultJudge(const ResultJudge&) = delete;

  ElementRuling At(int64_t i) const;
  // Whether perturbed runs could not change the ruling on an element that passes.
  bool IsPlain(int64_t i) const;
  std::optional<Drift> Overall() const;
  // Whether the elements that count as judged would all pass as zeros, though they are not zero.
  bool ZerosWouldPass() const;

  // The right value, and the distance from it that is allowed.
  Ball Allowed(int64_t i) const;
  std::string Baseline(int64_t i) const;

 private:
  ElementRuling IntegerAt(int64_t i) const;
  ElementRuling BitsAt(int64_t i) const;
  ElementRuling WithinTolerance(int64_t i) const;
  ElementRuling BetweenSides(int64_t i, Ball ball) const;
  ElementRuling Against(Ball ball, double value) const;
  bool AvoidsOverflow(int64_t i, Ball ball) const;
  bool IsOpen(int64_t i) const;
  bool IsNegligible(int64_t i, Ball ball) const;
  bool Sees(int64_t i, Ball ball) const;
  double Gross(Ball ball) const { return std::max(std::abs(ball.mid), typical_); }

  const Evidence e_;
  const bool floats_;
  const Format format_;
  Tensor actual_, expected_;  // In f64, if they are floats.
  std::optional<Allowance> allowance_;
  double typical_ = 0;  // The size of the larger elements, outliers apart.
  double largest_ = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_RESULT_JUDGE_H_
