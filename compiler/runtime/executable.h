// Compiled programs.

#ifndef LOCKSTEP_COMPILER_RUNTIME_EXECUTABLE_H_
#define LOCKSTEP_COMPILER_RUNTIME_EXECUTABLE_H_

#include <memory>
#include <vector>

#include "compiler/lowering/plan.h"
#include "compiler/runtime/device.h"

namespace lockstep {

// One thread at a time may use it.
class Executable {
 public:
  virtual ~Executable() = default;

  // Takes a dense tensor for each input of the graph, and leaves them as they are.
  virtual absl::StatusOr<RunResult> Run(const std::vector<Tensor>& inputs) = 0;
};

// A plan with its kernels.
struct LoadedPlan {
  Plan plan;
  std::vector<KernelCall> calls;
  std::vector<Launcher> launchers;  // For each spec.
};

// Owns all its device memory, whose addresses therefore stay good for a replay. The first call
// launches kernels one by one, and the second captures them.
class DeviceExecutable : public Executable {
 public:
  // `plans` is the forward plan, and perhaps a backward one that takes its last outputs.
  static absl::StatusOr<std::unique_ptr<DeviceExecutable>> Create(std::shared_ptr<Device> device,
                                                                  std::vector<LoadedPlan> plans,
                                                                  bool poison);

  absl::StatusOr<RunResult> Run(const std::vector<Tensor>& inputs) override;

  // The parts of Run, for timing and for loops that keep their state on the device.
  absl::Status SetInputs(const std::vector<Tensor>& inputs);
  absl::Status Launch();
  absl::StatusOr<RunResult> Fetch();
  Device& device() const { return *device_; }

  // Each step by itself, for profiling. Out of their order they leave wrong results.
  struct NamedStep {
    std::string name;
    Action run;
  };
  std::vector<NamedStep> Steps();

 private:
  struct BoundStep {
    std::vector<Span> arguments;
    std::vector<Span> fresh, freed;  // To poison before and after it.
  };
  struct BoundPlan : LoadedPlan {
    std::vector<Span> spans;  // For each buffer.
    std::vector<BoundStep> steps;
    std::vector<Action> replays;  // For each partition, once it is captured.
  };

  DeviceExecutable() = default;
  absl::Status Place();
  static void Bind(BoundPlan& bound, bool poison);
  absl::Status RunSteps(const BoundPlan& bound, const Partition& partition);
  absl::Status CallHost(const BoundPlan& bound, const HostCall& call);
  absl::StatusOr<Tensor> Read(const BoundPlan& bound, const BufferView& view);

  std::shared_ptr<Device> device_;
  std::unique_ptr<Memory> memory_;
  std::vector<BoundPlan> plans_;
  bool warm_ = false;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_RUNTIME_EXECUTABLE_H_
