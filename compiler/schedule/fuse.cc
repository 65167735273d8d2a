// A step may join any kernel that is not earlier than all that it depends on, so kernels stay in a
// valid order and no cycle can form.

#include <algorithm>

#include "compiler/schedule/bands.h"
#include "compiler/schedule/schedule.h"

namespace lockstep {
namespace {

using Form = Nest::Form;

constexpr size_t kMostFusedSteps = 32;
constexpr size_t kMostFusedBuffers = 48;
// How far back to look for a kernel that reads the same buffer.
constexpr int kSiblingWindow = 4;

bool Intersect(const std::vector<int>& a, const std::vector<int>& b) {
  return std::ranges::any_of(a, [&](int x) { return std::ranges::binary_search(b, x); });
}

bool IsScatter(const Step& step) {
  return step.nest.scatters || (step.nest.form == Form::kSerial && step.position == kNoTerm);
}

class Fuser {
 public:
  Fuser(Plan& plan, Gate& gate, Faults faults)
      : terms_(plan.terms),
        gate_(gate),
        faults_(faults),
        last_write_(plan.buffers.size(), -1),
        last_read_(last_write_) {}

  void Add(Step step, bool may_join) {
    int floor = -1;
    for (int buffer : step.reads) floor = std::max(floor, last_write_[buffer]);
    for (int buffer : step.writes)
      floor = std::max({floor, last_write_[buffer], last_read_[buffer]});
    const int count = static_cast<int>(kernels_.size());
    int home = may_join && floor >= 0 && TryJoin(floor, step) ? floor : count;
    for (int k = count - 1; may_join && home == count && k > floor && k >= count - kSiblingWindow;
         --k) {
      if (Intersect(step.reads, kernels_[k].reads) && TryJoin(k, step)) home = k;
    }
    for (int buffer : step.reads) last_read_[buffer] = std::max(last_read_[buffer], home);
    for (int buffer : step.writes) last_write_[buffer] = home;
    if (home != count) return;
    kernels_.push_back(std::move(step));
    if (may_join && floor < count - 1) MoveBeforeMatmul();
  }

  std::vector<Step> Finish() && { return std::move(kernels_); }

 private:
  // A map with a value for each row or column of the matmul before it, as a batch norm's scale,
  // would keep its users from joining that matmul. The last two kernels must be independent.
  void MoveBeforeMatmul() {
    const int late = static_cast<int>(kernels_.size()) - 1, early = late - 1;
    const Step &matmul = kernels_[early], &map = kernels_[late];
    if (!matmul.nest.multiplies() || map.host || map.nest.form != Form::kMap ||
        matmul.region != map.region || map.nest.rows >= matmul.nest.rows ||
        (map.nest.rows != matmul.nest.m && map.nest.rows != matmul.nest.n) ||
        !gate_.Allow("before_matmul", map.name()))
      return;
    std::swap(kernels_[early], kernels_[late]);
    for (int k : {early, late}) {
      for (int buffer : kernels_[k].reads) last_read_[buffer] = k;
      for (int buffer : kernels_[k].writes) last_write_[buffer] = k;
    }
  }

  void Substitute(Nest& nest, TermMap& replaced) {
    for (Store& store : nest.stores) {
      store.address = terms_.Substitute(store.address, replaced);
      store.value = terms_.Substitute(store.value, replaced);
    }
  }

  // Rewrites a map in the variables of `other`: once for each row, or for each of its steps.
  bool Adapt(Nest& map, const Step& other) {
    if (map.rows == other.nest.rows && other.nest.form != Form::kSerial) return true;
    if (map.rows != other.nest.rows * other.nest.steps || other.position == kNoTerm) return false;
    TermMap replaced = {{terms_.Var(kRow, map.rows), other.position}};
    Substitute(map, replaced);
    for (Store& store : map.stores) store.each_step = true;
    return true;
  }

  // A thread may overwrite only the element that it alone reads.
  bool IsFreeOfRaces(const Nest& nest) const {
    for (TermId id : terms_.Reachable(nest.Roots())) {
      if (terms_[id].kind != Term::Kind::kLoad) continue;
      const auto store = std::ranges::find(nest.stores, terms_[id].a, &Store::buffer);
      if (store != nest.stores.end() &&
          (nest.form != Form::kMap || store->address != terms_[id].args[0]))
        return false;
    }
    return true;
  }

  std::optional<Nest> Joined(const Step& kernel, const Step& step) {
    Nest early = kernel.nest, late = step.nest;
    terms_.set_simplify(early.simplify && late.simplify);
    const bool alike = early.form == late.form && early.rows == late.rows &&
                       early.steps == late.steps && early.columns == late.columns;
    if (!alike && !(late.form == Form::kMap ? Adapt(late, kernel)
                                            : early.form == Form::kMap && Adapt(early, step)))
      return std::nullopt;
    std::optional<TermMap> in_registers =
        StoredValues(terms_, early, late.Roots(), faults_(Fault::kFuseIgnoresIndex));
    if (!in_registers) return std::nullopt;
    Substitute(late, *in_registers);
    Nest joined = late.form == Form::kMap ? early : late;
    joined.simplify = early.simplify && late.simplify;
    joined.stores = std::move(early.stores);
    for (const Store& store : late.stores) {
      const auto earlier = std::ranges::find(joined.stores, store.buffer, &Store::buffer);
      if (earlier == joined.stores.end()) {
        joined.stores.push_back(store);
      } else if (earlier->address == store.address) {
        *earlier = store;
      } else {
        return std::nullopt;
      }
    }
    if (!IsFreeOfRaces(joined)) return std::nullopt;
    return joined;
  }

  bool TryJoin(int k, const Step& step) {
    Step& kernel = kernels_[k];
    if (kernel.host || step.host || kernel.region != step.region || step.nest.multiplies() ||
        IsScatter(kernel) || IsScatter(step))
      return false;
    if (kernel.names.size() + step.names.size() > kMostFusedSteps ||
        kernel.reads.size() + step.reads.size() > kMostFusedBuffers)
      return false;
    const bool consumes = Intersect(step.reads, kernel.writes);
    const bool after_matmul = kernel.nest.multiplies();
    if (after_matmul && !consumes) return false;
    std::optional<Nest> joined = Joined(kernel, step);
    if (!joined || !gate_.Allow(after_matmul ? "epilogue"
                                : consumes   ? "vertical"
                                             : "horizontal",
                                step.name()))
      return false;
    kernel.nest = *std::move(joined);
    kernel.names.insert(kernel.names.end(), step.names.begin(), step.names.end());
    if (kernel.position == kNoTerm) kernel.position = step.position;
    FindAccesses(terms_, kernel);
    return true;
  }

  Terms& terms_;
  Gate& gate_;
  const Faults faults_;
  std::vector<Step> kernels_;
  std::vector<int> last_write_, last_read_;  // For each buffer, a kernel.
};

void DropUnreadStores(Plan& plan) {
  std::vector<bool> read_later(plan.buffers.size());
  for (auto step = plan.steps.rbegin(); step != plan.steps.rend(); ++step) {
    const auto unread = [&](const Store& s) {
      return plan.buffers[s.buffer].temporary() && !read_later[s.buffer];
    };
    if (std::erase_if(step->nest.stores, unread) > 0) FindAccesses(plan.terms, *step);
    for (int buffer : step->reads) read_later[buffer] = true;
  }
  std::erase_if(plan.steps, [](const Step& step) { return step.writes.empty(); });
}

}  // namespace

absl::Status Fuse(Plan& plan, Gate& gate, const Context& context) {
  // A reduction may come to depend on its sibling only through the steps that join it later, so
  // those that grew get a second turn.
  for (bool again : {false, true}) {
    Fuser fuser(plan, gate, context.faults);
    for (Step& step : plan.steps) {
      const bool may_join = !again || (step.nest.form == Form::kReduce && step.names.size() > 1);
      fuser.Add(std::move(step), may_join);
    }
    plan.steps = std::move(fuser).Finish();
  }
  FuseBands(plan, gate, context.config);
  DropUnreadStores(plan);
  return absl::OkStatus();
}

}  // namespace lockstep
