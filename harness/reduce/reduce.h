// Shrinks a failing case. It knows nothing of why the case fails: a test says which candidates
// still do.
//
// Every candidate verifies, and what is left of the graph keeps its names and random streams. No
// candidate is tested twice. Expectations that an edit makes untrue are dropped.

#ifndef LOCKSTEP_HARNESS_REDUCE_REDUCE_H_
#define LOCKSTEP_HARNESS_REDUCE_REDUCE_H_

#include <functional>
#include <vector>

#include "harness/case/case.h"

namespace lockstep {

// Says of each candidate whether it still shows the same failure. It gets at most
// ReduceOptions::jobs at a time, and may run them in parallel.
using CaseTest = std::function<std::vector<bool>(const std::vector<Case>&)>;

struct ReduceOptions {
  // Changes how many probes are spent, but not the result.
  int jobs = 1;
  OpRegistry ops;
  // Asked before and after each batch. The answers of a batch during which it turned true are
  // unused, since an interrupt may have reached the tests too.
  std::function<bool()> should_stop;
  // Told each case that is simpler than all before it.
  std::function<void(const Case&, int probes)> on_improved;
  // For an open graph, as OpenGraphs::Evaluate. An error gives no calls.
  std::function<std::vector<OpenCall>(const Case&, const std::vector<std::string>& names)> evaluate;
  // As OpenGraphs::Simplify. May be null.
  std::function<std::pair<int, std::optional<OpenGraph>>(const Case&, int number)> simplify;
};

struct ReduceResult {
  Case best;  // The input, if nothing simpler fails.
  int probes = 0;
  bool stopped = false;
  // Whether the first probe, which is of the input itself, showed the failure.
  bool input_fails = false;
};

// The graph of `failing` must verify.
ReduceResult ReduceCase(const Case& failing, const CaseTest& test,
                        const ReduceOptions& options = {});

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REDUCE_REDUCE_H_
