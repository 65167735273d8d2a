// The stages that work on a plan, in the order in which they run.

#ifndef LOCKSTEP_COMPILER_SCHEDULE_SCHEDULE_H_
#define LOCKSTEP_COMPILER_SCHEDULE_SCHEDULE_H_

#include "compiler/gate/context.h"
#include "compiler/lowering/plan.h"

namespace lockstep {

// Joins each step to an earlier one over the same elements, and drops stores that nothing reads.
absl::Status Fuse(Plan& plan, Gate& gate, const Context& context);

// Runs a step early if it frees more memory than it takes.
absl::Status ScheduleForPeakMemory(Plan& plan, Gate& gate, const Context& context);

// Cuts the steps into partitions, after grouping them if that makes fewer and raises the peak of
// memory by at most a tenth. Checks the signatures.
absl::Status PartitionSteps(Plan& plan, Gate& gate, const Context& context);

// Gives each temporary its place in the arena.
absl::Status PlanMemory(Plan& plan, Gate& gate, const Context& context);

// Walks the partitions with only what their signatures hand on.
absl::Status VerifySignatures(const Plan& plan);

// Lowers the graph and runs the stages above.
absl::StatusOr<Plan> MakePlan(const Graph& graph, const Context& context);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_SCHEDULE_SCHEDULE_H_
