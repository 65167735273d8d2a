#include "compiler/schedule/schedule.h"

#include "compiler/lowering/lower.h"
#include "compiler/lowering/print_plan.h"

namespace lockstep {

absl::StatusOr<Plan> MakePlan(const Graph& graph, const Context& context) {
  Plan plan;
  const auto print = [&] { return PrintPlan(plan); };
  LS_RETURN_IF_ERROR(context.Run("lower", print, [&](Gate&) -> absl::Status {
    LS_ASSIGN_OR_RETURN(plan, Lower(graph, context));
    return absl::OkStatus();
  }));
  constexpr std::pair<const char*, decltype(&Fuse)> kStages[] = {
      {"fuse", Fuse},
      {"peak_memory", ScheduleForPeakMemory},
      {"graph_partition", PartitionSteps},
      {"reuse_buffers", PlanMemory}};
  for (const auto& [name, stage] : kStages) {
    LS_RETURN_IF_ERROR(
        context.Run(name, print, [&](Gate& gate) { return stage(plan, gate, context); }));
  }
  return plan;
}

}  // namespace lockstep
