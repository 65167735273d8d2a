// A compiler behind the adapter protocol as a target.

#ifndef LOCKSTEP_HARNESS_ADAPTERS_ADAPTER_TARGET_H_
#define LOCKSTEP_HARNESS_ADAPTERS_ADAPTER_TARGET_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "harness/target/target.h"

namespace lockstep {

struct AdapterOptions {
  std::string python;                 // Empty: the one on PATH.
  std::vector<std::string> preloads;  // Python files that the adapter runs first.
  double timeout_seconds = 600;       // For one case.
  int64_t memory_bytes = 0;  // Resident, for the adapter and its descendants. 0 is no limit.
  std::function<bool()> should_stop;
  Settings settings;    // Those that are known already. They can spare the adapter some probing.
  bool guided = false;  // Features steer the search, and are worth some time.
};

// `name` is "inductor", "onnxruntime", "xla" or "cmd:PROGRAM", with any arguments after spaces.
// This starts the adapter. Each process that is forked afterwards starts its own.
absl::StatusOr<std::unique_ptr<Target>> OpenAdapter(const std::string& name,
                                                    const AdapterOptions& options = {});

class Adapter;

// For one that has been greeted.
std::unique_ptr<Target> TargetFor(std::unique_ptr<Adapter> adapter);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ADAPTERS_ADAPTER_TARGET_H_
