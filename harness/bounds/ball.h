// Arithmetic on single numbers that are known only within a radius.
//
// A result covers what any careful implementation may give: one that rounds after each step, keeps
// more precision, fuses a multiplication with an addition, or has other elementary functions.

#ifndef LOCKSTEP_HARNESS_BOUNDS_BALL_H_
#define LOCKSTEP_HARNESS_BOUNDS_BALL_H_

#include <cmath>
#include <limits>

#include "compiler/ir/scalar_op.h"
#include "compiler/ir/tensor.h"

namespace lockstep {

// Two radii with meanings of their own. With radius 0 the value is exact, to the sign of a zero.
inline constexpr double kEitherZero = std::numeric_limits<double>::denorm_min();
inline constexpr double kOpen = std::numeric_limits<double>::infinity();

struct Ball {
  double mid = 0;  // What the same steps give in f64. It is kept up even where the result is open.
  double radius = 0;

  bool exact() const { return radius <= kEitherZero; }
  bool open() const { return radius == kOpen; }
  double low() const { return exact() ? mid : mid - radius; }
  double high() const { return exact() ? mid : mid + radius; }
};

// The precision and range that a step can count on.
struct Format {
  int precision = 53;
  double largest = std::numeric_limits<double>::max();
  double least_normal = std::numeric_limits<double>::min();

  static Format Of(DType dtype);
  // What both can hold.
  Format And(const Format& other) const;

  double epsilon() const { return 2 / static_cast<double>(int64_t{1} << precision); }
  bool Holds(double value) const;
  // A CPU's instruction that rounds to bf16 makes zero of a denormal.
  bool MayFlush(double size) const { return precision <= 8 && size < 0x1p-126; }
};

struct Rules {
  Format format;
  // Whether minimum and maximum must return a NaN that they are given.
  bool extrema_keep_nan = true;
  // Inside an op's definition, two equal balls are one value that is read twice.
  bool in_definition = false;
  // Perturbed runs go along. They show what overflow, underflow and ties in a sort can do, so these
  // leave nothing open.
  bool perturbed = false;
  // Gives the usual result where implementations part ways without being wrong, in place of an open
  // one: signed integers wrap, and infinities and NaN follow IEEE 754 step by step.
  bool usual = false;
};

// 0 for equal infinities and for two NaN, and infinite if only one of the two is finite.
inline double Distance(double a, double b) {
  const double distance = std::abs(a - b);
  if (!std::isnan(distance)) return distance;
  return a == b || (std::isnan(a) && std::isnan(b)) ? 0 : kOpen;
}

// A float op in f64, but for minimum, maximum and fma.
double Compute(ScalarOp op, double a, double b);

// Whether a * b in f64 is the true product. Near the denormals, its error could itself round to 0.
inline bool IsTrueProduct(double a, double b) {
  return std::abs(a * b) >= 0x1p-960 && std::fma(a, b, -(a * b)) == 0;
}

// What is left of `value` once it is stored in `format`.
Ball Rounded(Ball value, const Format& format);

// For the ops that take floats and give a float.
Ball ApplyToBalls(ScalarOp op, const Rules& rules, Ball a, Ball b = {}, Ball c = {});

// Exactly 0 or 1, or open.
Ball CompareBalls(ScalarOp op, const Rules& rules, Ball a, Ball b);

// Sums floats in no particular order.
class BallSum {
 public:
  BallSum() = default;
  // Of so many terms, which do not add up exactly.
  BallSum(Ball sum, double magnitude, int64_t terms)
      : sum_(sum.mid), magnitude_(magnitude), radius_(sum.radius), grain_(0), terms_(terms) {}

  void Add(Ball term);
  // Partial sums overflow past `largest_partial`.
  Ball Total(const Format& format, double largest_partial) const;

 private:
  double sum_ = 0, magnitude_ = 0, radius_ = 0;
  double grain_ = kOpen;  // A power of two that divides every term.
  int64_t terms_ = 0;
};

// The same for one operation on integers or bools. Sets `traps` if hardware may stop at it.
bool IsDefined(ScalarOp op, const Rules& rules, DType dtype, Bits a, Bits b, bool& traps);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BOUNDS_BALL_H_
