#include "compiler/schedule/order.h"
#include "compiler/schedule/schedule.h"

namespace lockstep {
namespace {

// Looking at only the first ready steps keeps the time linear.
constexpr int kCandidates = 16;

}  // namespace

absl::Status ScheduleForPeakMemory(Plan& plan, Gate& gate, const Context& context) {
  StepOrder order(plan, context.faults(Fault::kScheduleIgnoresReaders));
  std::vector<bool> asked(plan.steps.size());
  while (!order.ready().empty()) {
    const int first = *order.ready().begin();
    int chosen = first, seen = 0;
    for (int step : order.ready()) {
      if (++seen > kCandidates) break;
      if (asked[step] || order.Growth(step) > 0 || order.Growth(step) >= order.Growth(first))
        continue;
      asked[step] = true;
      if (!gate.Allow("hoist", plan.steps[step].name())) continue;
      chosen = step;
      break;
    }
    order.Take(chosen);
  }
  ApplyOrder(plan, order.taken());
  return absl::OkStatus();
}

}  // namespace lockstep
