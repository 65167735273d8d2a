// Compares results that need not have the same bits, and says what kind of difference it finds.

#ifndef LOCKSTEP_HARNESS_ORACLES_BOUNDED_H_
#define LOCKSTEP_HARNESS_ORACLES_BOUNDED_H_

#include <optional>

#include "harness/bounds/bounds.h"
#include "harness/oracles/verdict.h"
#include "harness/target/outside.h"

namespace lockstep {

// The signatures of differing values, from the worst.
inline constexpr char kWrongValue[] = "wrong value", kSignOfZero[] = "sign of zero",
                      kWithinRounding[] = "bits changed within rounding";

struct Judgement {
  Verdict verdict;
  std::optional<Mismatch> mismatch;
};

// `expected` is null if the comparison has no such side. `bounds` is null if the graph has ops that
// Lockstep cannot evaluate. A skip means that no element could have failed.
Judgement CompareWithinBounds(const Graph& graph, const Bounds* bounds, const RunResult* expected,
                              const RunResult& actual, const Comparison& comparison);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_BOUNDED_H_
