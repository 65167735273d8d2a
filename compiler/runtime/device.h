// What runs kernels. Work is done in the order in which it is given.

#ifndef LOCKSTEP_COMPILER_RUNTIME_DEVICE_H_
#define LOCKSTEP_COMPILER_RUNTIME_DEVICE_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "compiler/workers/job.h"

namespace lockstep {

// A device's allocation. It must not outlive the device.
struct Memory {
  virtual ~Memory() = default;
  uint64_t address = 0;  // Aligned to 128.
};

struct Span {
  Memory* memory = nullptr;
  int64_t offset = 0;
  int64_t bytes = 0;

  uint64_t address() const { return memory->address + offset; }
};

using Action = std::function<absl::Status()>;
// Takes one span for each of the kernel's parameters.
using Launcher = std::function<absl::Status(const std::vector<Span>&)>;

class Device {
 public:
  explicit Device(Toolchain toolchain) : toolchain_(std::move(toolchain)) {}
  virtual ~Device() = default;

  const Toolchain& toolchain() const { return toolchain_; }
  virtual std::string Describe() const = 0;

  virtual absl::StatusOr<std::unique_ptr<Memory>> Allocate(int64_t bytes) = 0;
  virtual absl::Status Upload(Span to, const void* from) = 0;
  virtual absl::Status Download(Span from, void* to) = 0;
  // Sets every bit, which is a NaN in each float type.
  virtual absl::Status Poison(Span span) = 0;
  // One launcher for each of its kernels.
  virtual absl::StatusOr<std::vector<Launcher>> Load(Module module) = 0;
  // Records the launches and poisonings that `body` asks for, with their addresses, and does none
  // of them. The result does them all.
  virtual absl::StatusOr<Action> Capture(const Action& body) = 0;
  virtual absl::Status Synchronize() = 0;

 private:
  Toolchain toolchain_;
};

// Interprets kernel IR. An access out of bounds, a misaligned one, a read of memory that nothing
// wrote, and a race are Internal errors.
std::unique_ptr<Device> OpenSim();

// Runs the HIP text, built by the host's compiler, one block at a time.
absl::StatusOr<std::unique_ptr<Device>> OpenHost();

// The first GPU of that kind. `library` replaces the vendor's libraries.
absl::StatusOr<std::unique_ptr<Device>> OpenGpu(Toolchain::Kind kind,
                                                const std::string& library = "");

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_RUNTIME_DEVICE_H_
