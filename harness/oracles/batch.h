// Checks several cases at once, so that the target can compile their graphs together.

#ifndef LOCKSTEP_HARNESS_ORACLES_BATCH_H_
#define LOCKSTEP_HARNESS_ORACLES_BATCH_H_

#include <vector>

#include "harness/oracles/oracle.h"

namespace lockstep {

// One oracle's check of one graph.
struct Question {
  Trial* trial;
  const Oracle* oracle;
  Conditions conditions;
  std::optional<Verdict> verdict;
};

// The trials must wait in `backlog`. Each check goes as far as it can, then the runs that they wait
// for are made, and so on.
absl::Status AskTogether(std::vector<Question>& questions, Backlog& backlog, Target& target);

// Each case names its oracle.
absl::StatusOr<std::vector<Verdict>> CheckTogether(const std::vector<Case>& cases, Target& target);

// With no company but the batch that the case holds.
absl::StatusOr<Verdict> CheckInBatch(const Case& c, Target& target, bool explain);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_BATCH_H_
