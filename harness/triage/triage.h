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

// The case under the conditions of the first oracle that fails, with its failure, or else the last
// verdict that is not a skip. Its `judged` is what the oracles judged together.
struct Checked {
  Case c;
  Verdict verdict;
  std::map<std::string, Verdict> skips;  // For each oracle that judged nothing.
};

// Prepares and runs the oracles in turn.
absl::StatusOr<Checked> CheckWithOracles(const Case& c, const std::vector<Oracle>& oracles,
                                         Prober& prober, uint64_t seed = 0, uint64_t index = 0,
                                         bool explain = true);
// No names mean all that check a model.
absl::StatusOr<Checked> CheckByName(const Case& c, const std::vector<std::string>& oracles,
                                    Prober& prober, uint64_t seed = 0);

// Lets a reduction ask the target about open graphs.
void ConsultTarget(Target& target, ReduceOptions& options);

// Keeps the case's failure. With a `bisection` of it, candidates must fail with only the passes
// that it blames allowed, and not without a broad culprit, so that the search cannot drift to
// another bug.
ReduceResult ReduceFailure(const Case& failing, const Bisection* bisection, Prober& prober,
                           ReduceOptions options = {});

// A bisection to steer ReduceFailure by. It is empty where a compile takes seconds, and a small
// case is so much cheaper to bisect.
absl::StatusOr<Bisection> BisectBeforeReducing(const Case& failing, Prober& prober);

struct Triaged {
  Case c;  // With its culprits.
  Verdict verdict;
  Bisection bisection;  // kFlaky if the case did not fail again.
  int reduce_probes = 0;
};

// Reduces a case, and bisects the result so that its sites are its own. Where a compile takes
// seconds, reduction ends soon after the last op has gone. If it passes `most_seconds`, the case
// stays as it is by then, and is not bisected.
absl::StatusOr<Triaged> Triage(const Case& failing, const Bisection& bisection, Prober& prober,
                               std::optional<double> most_seconds = {});

// The names of its ops, sorted, each once. A foreign op goes by its own.
std::vector<std::string> OpsIn(const Graph& graph);
std::vector<std::string> OpsIn(const Case& c);

// "post_grad_passes/reorder_for_locality at main/.../sink@v3".
std::string Describe(const Culprit& culprit);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_TRIAGE_TRIAGE_H_
