// Loads kernels that the host's compiler built, and runs each thread of a block as a fiber.
// compiler/toolchain/host_shim.hip is the other side.

#ifndef LOCKSTEP_COMPILER_RUNTIME_FIBERS_H_
#define LOCKSTEP_COMPILER_RUNTIME_FIBERS_H_

#include <memory>
#include <string>

#include "compiler/base/status.h"

namespace lockstep {

struct HostThread {
  int thread = 0, block = 0;
  void (*wait)(HostThread*) = nullptr;
  void* scheduler = nullptr;
  int shuffles = 0;
};

struct HostKernel {
  // `arguments` points to a pointer to each argument, as in HIP.
  void (*call)(HostThread*, void** arguments);
  int parameters;
};

class HostLibrary {
 public:
  static absl::StatusOr<std::unique_ptr<HostLibrary>> Load(absl::string_view binary);
  ~HostLibrary();

  // Null if there is none.
  const HostKernel* Find(const std::string& name) const;

 private:
  HostLibrary() = default;

  int file_ = -1;
  void* handle_ = nullptr;
};

void RunGrid(const HostKernel& kernel, int64_t blocks, int threads, void** arguments);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_RUNTIME_FIBERS_H_
