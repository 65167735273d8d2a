// Bit-for-bit comparison. All NaNs are equal, and -0 is not +0.

#ifndef LOCKSTEP_HARNESS_ORACLES_COMPARE_H_
#define LOCKSTEP_HARNESS_ORACLES_COMPARE_H_

#include <string>

#include "compiler/ir/graph.h"
#include "harness/oracles/verdict.h"

namespace lockstep {

struct Sides {
  std::string expected, actual;  // What to call them.
};

// The graph's outputs, mutated inputs and gradients, with every element judged.
std::vector<Judged> AllJudged(const Graph& graph);

// "1.5 (0x3fc00000)".
std::string ShowElement(const Tensor& tensor, int64_t i);
// "[0,3]".
std::string PositionOf(int64_t i, const Shape& shape);

// A failure gives the first differing element as value and bits, and how many differ.
Verdict CompareTensors(const std::string& what, const Tensor& expected, const Tensor& actual,
                       const Sides& sides);

// Outputs, mutated inputs and gradients. `actual` may have more outputs than `graph`.
Verdict CompareResults(const Graph& graph, const RunResult& expected, const RunResult& actual,
                       const Sides& sides);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_COMPARE_H_
