#include <algorithm>

#include "compiler/base/names.h"
#include "compiler/lowering/inlining.h"
#include "compiler/schedule/order.h"
#include "compiler/schedule/schedule.h"

namespace lockstep {
namespace {

// Why the step cannot be in a captured partition, or "".
std::string CutReason(const Step& step, const Context& context) {
  if (step.host && !context.faults(Fault::kCaptureHostOp))
    return step.host->op->name + " runs on the host";
  if (step.region != nullptr && IsListed(context.config, *step.region))
    return step.region->name + " is in custom_should_partition_ops";
  return "";
}

// Keeps to steps of one sort for as long as one is ready.
void GroupSteps(Plan& plan, Gate& gate, const Context& context) {
  std::vector<bool> cuts;
  for (const Step& step : plan.steps) cuts.push_back(!CutReason(step, context).empty());
  const auto changes = [&](const std::vector<int>& order) {
    int count = 0;
    for (size_t i = 1; i < order.size(); ++i) count += cuts[order[i]] != cuts[order[i - 1]];
    return count;
  };
  if (std::ranges::count(cuts, true) == 0) return;
  StepOrder present(plan), grouped(plan);
  while (!present.ready().empty()) present.Take(*present.ready().begin());
  for (bool sort = cuts[0]; !grouped.ready().empty();) {
    const auto same =
        std::ranges::find_if(grouped.ready(), [&](int step) { return cuts[step] == sort; });
    if (same == grouped.ready().end()) {
      sort = !sort;
    } else {
      grouped.Take(*same);
    }
  }
  const bool better = changes(grouped.taken()) < changes(present.taken()) &&
                      grouped.peak_bytes() <= present.peak_bytes() + present.peak_bytes() / 10;
  if (better && gate.Allow("group", "all")) ApplyOrder(plan, grouped.taken());
}

void Cut(Plan& plan, Gate& gate, const Context& context) {
  std::string previous;
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    const std::string reason = CutReason(plan.steps[i], context);
    if (i == 0 || (reason != previous && context.config.graph_partition &&
                   gate.Allow("cut", plan.steps[i].name())))
      plan.partitions.push_back({.begin = i});
    Partition& partition = plan.partitions.back();
    partition.end = i + 1;
    if (partition.reason.empty()) partition.reason = reason;
    previous = reason;
  }
  for (Partition& partition : plan.partitions) {
    if (!partition.reason.empty()) continue;
    partition.captured =
        context.config.capture && gate.Allow("capture", plan.steps[partition.begin].name());
    if (!partition.captured) partition.reason = "capture is off";
  }
}

void Sign(Plan& plan, Faults faults) {
  const std::vector<Lifetime> lifetimes = Lifetimes(plan);
  for (Partition& partition : plan.partitions) {
    std::set<int> inputs, outputs;
    for (int i = partition.begin; i < partition.end; ++i) {
      const Step& step = plan.steps[i];
      for (int buffer : step.Touched()) {
        const bool given = plan.buffers[buffer].role <= Buffer::Role::kConstant;
        const bool updated = std::ranges::binary_search(step.writes, buffer);
        if (given || (lifetimes[buffer].first < partition.begin &&
                      !(updated && faults(Fault::kShortSignature))))
          inputs.insert(buffer);
        if (updated &&
            (!plan.buffers[buffer].temporary() || lifetimes[buffer].last >= partition.end))
          outputs.insert(buffer);
      }
    }
    partition.inputs.assign(inputs.begin(), inputs.end());
    partition.outputs.assign(outputs.begin(), outputs.end());
  }
}

}  // namespace

absl::Status VerifySignatures(const Plan& plan) {
  enum State : uint8_t { kUnborn, kHandedOn, kLost };
  std::vector<State> states;
  for (const Buffer& buffer : plan.buffers)
    states.push_back(buffer.role <= Buffer::Role::kConstant ? kHandedOn : kUnborn);
  const auto lacks = [&](int buffer) {
    return Internal("a signature lacks ", Quoted(plan.buffers[buffer].name));
  };
  for (const Partition& partition : plan.partitions) {
    for (int buffer : partition.inputs) {
      if (states[buffer] == kUnborn) return Internal("a signature has an input without a value");
    }
    std::set<int> written;
    for (int i = partition.begin; i < partition.end; ++i) {
      for (int buffer : plan.steps[i].Touched()) {
        const bool passed =
            states[buffer] == kHandedOn && std::ranges::binary_search(partition.inputs, buffer);
        if (states[buffer] != kUnborn && !passed) return lacks(buffer);
      }
      written.insert(plan.steps[i].writes.begin(), plan.steps[i].writes.end());
    }
    for (int buffer : written)
      states[buffer] = std::ranges::binary_search(partition.outputs, buffer) ? kHandedOn : kLost;
  }
  for (int buffer = 0; buffer < std::ssize(states); ++buffer) {
    if (states[buffer] == kLost && !plan.buffers[buffer].temporary()) return lacks(buffer);
  }
  return absl::OkStatus();
}

absl::Status PartitionSteps(Plan& plan, Gate& gate, const Context& context) {
  if (context.config.graph_partition) GroupSteps(plan, gate, context);
  Cut(plan, gate, context);
  Sign(plan, context.faults);
  return VerifySignatures(plan);
}

}  // namespace lockstep
