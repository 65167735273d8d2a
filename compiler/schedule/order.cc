#include "compiler/schedule/order.h"

namespace lockstep {

StepOrder::StepOrder(const Plan& plan, bool ignore_readers)
    : plan_(plan),
      successors_(plan.steps.size()),
      temporaries_(plan.steps.size()),
      waiting_for_(plan.steps.size()),
      users_left_(plan.buffers.size()),
      allocated_(plan.buffers.size()) {
  std::vector<int> last_write(plan.buffers.size(), -1);
  std::vector<std::vector<int>> readers(plan.buffers.size());
  int last_host = -1;
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    const Step& step = plan.steps[i];
    const auto follow = [&](int earlier) {
      if (earlier < 0) return;
      successors_[earlier].push_back(i);
      ++waiting_for_[i];
    };
    for (int buffer : step.Touched()) {
      follow(last_write[buffer]);
      ++users_left_[buffer];
      if (plan.buffers[buffer].temporary()) temporaries_[i].push_back(buffer);
    }
    for (int buffer : step.writes) {
      for (int reader : std::exchange(readers[buffer], {})) follow(ignore_readers ? -1 : reader);
      last_write[buffer] = i;
    }
    for (int buffer : step.reads) readers[buffer].push_back(i);
    if (step.host) follow(std::exchange(last_host, i));
    if (waiting_for_[i] == 0) ready_.insert(i);
  }
}

int64_t StepOrder::Growth(int step) const {
  int64_t bytes = 0;
  for (int buffer : temporaries_[step])
    bytes += plan_.buffers[buffer].bytes() * (!allocated_[buffer] - (users_left_[buffer] == 1));
  return bytes;
}

void StepOrder::Take(int step) {
  int64_t freed = 0;
  for (int buffer : temporaries_[step]) {
    if (!allocated_[buffer]) live_bytes_ += plan_.buffers[buffer].bytes();
    allocated_[buffer] = true;
    if (--users_left_[buffer] == 0) freed += plan_.buffers[buffer].bytes();
  }
  peak_bytes_ = std::max(peak_bytes_, live_bytes_);
  live_bytes_ -= freed;
  ready_.erase(step);
  taken_.push_back(step);
  for (int next : successors_[step]) {
    if (--waiting_for_[next] == 0) ready_.insert(next);
  }
}

void ApplyOrder(Plan& plan, const std::vector<int>& order) {
  std::vector<Step> steps;
  steps.reserve(order.size());
  for (int step : order) steps.push_back(std::move(plan.steps[step]));
  plan.steps = std::move(steps);
}

}  // namespace lockstep
