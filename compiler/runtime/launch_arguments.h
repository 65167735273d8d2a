// A kernel's arguments as HIP and CUDA take them: a pointer to each.

#ifndef LOCKSTEP_COMPILER_RUNTIME_LAUNCH_ARGUMENTS_H_
#define LOCKSTEP_COMPILER_RUNTIME_LAUNCH_ARGUMENTS_H_

#include <vector>

#include "compiler/runtime/device.h"

namespace lockstep {

class LaunchArguments {
 public:
  explicit LaunchArguments(const std::vector<Span>& spans) {
    for (const Span& span : spans) addresses_.push_back(span.address());
    for (uint64_t& address : addresses_) pointers_.push_back(&address);
  }
  LaunchArguments(const LaunchArguments&) = delete;

  void** get() { return pointers_.data(); }

 private:
  std::vector<uint64_t> addresses_;
  std::vector<void*> pointers_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_RUNTIME_LAUNCH_ARGUMENTS_H_
