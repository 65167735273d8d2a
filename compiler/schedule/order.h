// Puts a plan's steps in another order that keeps their dependencies.

#ifndef LOCKSTEP_COMPILER_SCHEDULE_ORDER_H_
#define LOCKSTEP_COMPILER_SCHEDULE_ORDER_H_

#include <set>
#include <vector>

#include "compiler/lowering/plan.h"

namespace lockstep {

// Takes the steps one at a time, and keeps count of the temporaries that are alive.
class StepOrder {
 public:
  // `ignore_readers` is a planted fault: writes do not wait for earlier reads.
  explicit StepOrder(const Plan& plan, bool ignore_readers = false);

  // The steps whose predecessors have all been taken. Empty at the end.
  const std::set<int>& ready() const { return ready_; }
  // The bytes that taking this step would allocate, less those that it would free.
  int64_t Growth(int step) const;
  void Take(int step);

  int64_t peak_bytes() const { return peak_bytes_; }
  const std::vector<int>& taken() const { return taken_; }

 private:
  const Plan& plan_;
  std::vector<std::vector<int>> successors_, temporaries_;  // For each step.
  std::vector<int> waiting_for_;
  std::vector<int> users_left_;  // For each buffer.
  std::vector<bool> allocated_;
  std::set<int> ready_;
  std::vector<int> taken_;
  int64_t live_bytes_ = 0, peak_bytes_ = 0;
};

void ApplyOrder(Plan& plan, const std::vector<int>& order);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_SCHEDULE_ORDER_H_
