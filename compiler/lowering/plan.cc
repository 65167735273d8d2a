#include "compiler/lowering/plan.h"

#include <algorithm>

namespace lockstep {
namespace {

void SortUnique(std::vector<int>& numbers) {
  std::sort(numbers.begin(), numbers.end());
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
}

}  // namespace

std::vector<TermId> Nest::Roots() const {
  std::vector<TermId> roots;
  for (const Store& store : stores)
    roots.insert(roots.end(), {store.address, store.value, store.condition});
  return roots;
}

std::vector<int> Step::Touched() const {
  std::vector<int> touched;
  std::set_union(reads.begin(), reads.end(), writes.begin(), writes.end(),
                 std::back_inserter(touched));
  return touched;
}

void FindAccesses(const Terms& terms, Step& step) {
  step.reads.clear();
  step.writes.clear();
  if (step.host) {
    for (const BufferView& operand : step.host->operands) step.reads.push_back(operand.buffer);
    step.writes.push_back(step.host->result);
  }
  for (TermId id : terms.Reachable(step.nest.Roots())) {
    if (terms[id].kind == Term::Kind::kLoad) step.reads.push_back(static_cast<int>(terms[id].a));
  }
  for (const Store& store : step.nest.stores) step.writes.push_back(store.buffer);
  SortUnique(step.reads);
  SortUnique(step.writes);
}

std::optional<TermMap> StoredValues(const Terms& terms, const Nest& nest, std::vector<TermId> roots,
                                    bool any_index) {
  TermMap values;
  for (TermId id : terms.Reachable(std::move(roots))) {
    if (terms[id].kind != Term::Kind::kLoad) continue;
    const auto store = std::ranges::find(nest.stores, terms[id].a, &Store::buffer);
    if (store == nest.stores.end()) continue;
    if (store->is_band() || (store->address != terms[id].args[0] && !any_index))
      return std::nullopt;
    values[id] = store->value;
  }
  return values;
}

std::vector<Lifetime> Lifetimes(const Plan& plan) {
  std::vector<Lifetime> lifetimes(plan.buffers.size());
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    for (int buffer : plan.steps[i].Touched()) {
      if (lifetimes[buffer].first < 0) lifetimes[buffer].first = i;
      lifetimes[buffer].last = i;
    }
  }
  return lifetimes;
}

}  // namespace lockstep
