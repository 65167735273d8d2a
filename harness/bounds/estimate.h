// A tensor as the f64 baseline has it, and as each of a few perturbed runs has it.
//
// The noisy runs round as real implementations do, each with errors of its own, in a range without
// limits. The others repeat the first noisy run with one difference, so that its effect can be read
// off by itself.

#ifndef LOCKSTEP_HARNESS_BOUNDS_ESTIMATE_H_
#define LOCKSTEP_HARNESS_BOUNDS_ESTIMATE_H_

#include <vector>

#include "harness/bounds/enclosure.h"

namespace lockstep {

inline constexpr int kNoisyRuns = 8;
// In these, every close decision, such as a comparison or a floor, goes up, down, or the other way.
inline constexpr int kTippedUp = 8, kTippedDown = 9, kTippedOver = 10;
// This one departs from the usual wherever an implementation may: every step overflows and
// underflows as its dtype does, and a result that is only a convention is another.
inline constexpr int kOddRun = 11;
inline constexpr int kRuns = 12;

// With perturbed runs, a finite radius is this many times their spread.
inline constexpr double kMargin = 8;
// Close decisions may act this much more on a real implementation than on the tipped runs.
inline constexpr double kSwings = 4;

struct Estimate : Enclosure {
  // Empty, or one for each run. A run that equals its parent has no tensor of its own.
  std::vector<Tensor> runs;

  bool has_run(int k) const { return !runs.empty() && runs[k].has_value(); }
  const Tensor& parent(int k) const { return k < kNoisyRuns ? mid : run(0); }
  const Tensor& run(int k) const { return has_run(k) ? runs[k] : parent(k); }
  // Set them in order.
  void set_run(int k, Tensor values);

  // The root mean square distance of the noisy runs from the baseline. For floats.
  double Spread(int64_t i) const;
  // The largest distance of the runs [first, last] from their parent. For floats.
  double Swing(int64_t i, int first, int last) const;
  // Whether it is not open, and the runs up to `last` all have the baseline's value.
  bool IsSettled(int64_t i, int last = kRuns - 1) const;

  // Marks elements as a matter of convention, by giving them another value in the odd run.
  void Doubt(const std::vector<int64_t>& elements);

  // Gives elements of a float an exact value, in the baseline and in every run.
  void Settle(const std::vector<std::pair<int64_t, double>>& values);

  // Sets the radii of floats from the spread. What is open stays so.
  void Tighten();
};

using Estimates = std::vector<Estimate>;

// As EnclosePrimitive, with `rules.perturbed`. `step` is a number that no other step has.
Estimate PerturbPrimitive(const Graph& graph, const Node& node, Estimates in, const Rules& rules,
                          uint64_t step, Hazards& hazards);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BOUNDS_ESTIMATE_H_
