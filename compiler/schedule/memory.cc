#include <algorithm>
#include <map>

#include "compiler/schedule/schedule.h"

namespace lockstep {
namespace {

// Enough for any vector access, and for a GPU's cache lines.
constexpr int64_t kAlignment = 128;

void ShortenLifetimes(const Plan& plan, Faults faults, std::vector<Lifetime>& lifetimes) {
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    const Step& step = plan.steps[i];
    for (int buffer : step.Touched()) {
      Lifetime& life = lifetimes[buffer];
      const bool updated = life.first < i && std::ranges::binary_search(step.writes, buffer);
      if (faults(Fault::kReuseLiveBuffer) && updated) life.last = i;
      if (faults(Fault::kReuseAfterFusion) && step.names.size() > 1 && life.last == i &&
          life.first < i && buffer != step.reads[0])
        life.last = i - 1;
    }
  }
}

}  // namespace

absl::Status PlanMemory(Plan& plan, Gate& gate, const Context& context) {
  std::vector<Lifetime> lifetimes = Lifetimes(plan);
  ShortenLifetimes(plan, context.faults, lifetimes);
  std::vector<std::vector<int>> born(plan.steps.size()), dying(plan.steps.size());
  for (int buffer = 0; buffer < std::ssize(lifetimes); ++buffer) {
    if (!plan.buffers[buffer].temporary() || lifetimes[buffer].first < 0) continue;
    born[lifetimes[buffer].first].push_back(buffer);
    dying[lifetimes[buffer].last].push_back(buffer);
  }
  std::multimap<int64_t, int64_t> free_slots;  // From size to offset.
  std::vector<int64_t> slot_bytes(plan.buffers.size());
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    for (int id : born[i]) {
      Buffer& buffer = plan.buffers[id];
      const int64_t bytes = (buffer.bytes() + kAlignment - 1) / kAlignment * kAlignment;
      const auto slot = free_slots.lower_bound(bytes);
      if (slot != free_slots.end() && gate.Allow("reuse", buffer.name)) {
        std::tie(slot_bytes[id], buffer.offset) = *slot;
        free_slots.erase(slot);
      } else {
        slot_bytes[id] = bytes;
        buffer.offset = std::exchange(plan.arena_bytes, plan.arena_bytes + bytes);
      }
    }
    for (int id : dying[i]) free_slots.emplace(slot_bytes[id], plan.buffers[id].offset);
  }
  return absl::OkStatus();
}

}  // namespace lockstep
