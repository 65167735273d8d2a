// Replays a case among the other graphs that it was compiled with.

#ifndef LOCKSTEP_HARNESS_ORACLES_BATCH_H_
#define LOCKSTEP_HARNESS_ORACLES_BATCH_H_

#include <vector>

#include "harness/oracles/verdict.h"
#include "harness/target/target.h"

namespace lockstep {

// The case's batch in order, each under the case's conditions. The case itself follows those that
// come before it.
absl::StatusOr<std::vector<Case>> WholeBatch(const Case& c, const OpRegistry& ops);

// For a target that works in this process: builds the whole batch as one module, and checks its
// cases in turn, up to this one.
absl::StatusOr<Verdict> CheckInBatch(const Case& c, Target& target, bool explain);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_BATCH_H_
