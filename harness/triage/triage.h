// Takes a failing case to a small one with a culprit.

#ifndef LOCKSTEP_HARNESS_TRIAGE_TRIAGE_H_
#define LOCKSTEP_HARNESS_TRIAGE_TRIAGE_H_

#include <functional>
#include <map>
#include <string>

#include "harness/bisect/bisect_case.h"
#include "harness/oracles/oracle.h"
#include "harness/reduce/reduce.h"

namespace lockstep {

// Prepares and runs the oracles in turn. Gives the case under the conditions of the first that
// fails, with its signature, or else the last verdict that is not a skip. Its `judged` is
// what they judged together.
struct Checked {
  Case c;
  Verdict verdict;
  std::map<std::string, std::string> skips;  // Why, for each oracle that judged nothing.
};
absl::StatusOr<Checked> CheckWithOracles(const Case& c, const std::vector<const Oracle*>& oracles,
                                         Prober& prober, uint64_t seed = 0, uint64_t index = 0);

// The same by the names that the prober's target has for its oracles. No names mean all.
absl::StatusOr<Checked> CheckByName(const Case& c, const std::vector<std::string>& oracles,
                                    Prober& prober, uint64_t seed = 0);

// Keeps the case's signature. With a `bisection` of it, candidates must fail with only the passes
// that it blames allowed, so that the search cannot drift to another bug.
ReduceResult ReduceFailure(const Case& failing, const Bisection* bisection, Prober& prober,
                           ReduceOptions options = {});

struct Triaged {
  Case c;  // With its culprits.
  std::string detail;
  Bisection bisection;
  int reduce_probes = 0;
};

// Reduces a case that has been bisected, and bisects the result so that its sites are its own.
absl::StatusOr<Triaged> Triage(const Case& failing, const Bisection& bisection, Prober& prober);

// The same for all cases with one cause, whatever their names, shapes and values.
std::string GroupOf(const Conditions& conditions);

// The names of its ops, sorted, each once. A foreign op goes by its own.
std::vector<std::string> OpsIn(const Graph& graph);

// "post_grad_passes/reorder_for_locality at main/.../sink@v3".
std::string Describe(const Culprit& culprit);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_TRIAGE_TRIAGE_H_
