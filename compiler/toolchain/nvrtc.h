// Finding NVRTC, and the libraries that come with it.

#ifndef LOCKSTEP_COMPILER_TOOLCHAIN_NVRTC_H_
#define LOCKSTEP_COMPILER_TOOLCHAIN_NVRTC_H_

#include <compare>
#include <string>

#include "compiler/toolchain/library.h"

namespace lockstep {

struct CudaVersion {
  int major = 0;
  int minor = 0;

  auto operator<=>(const CudaVersion&) const = default;
};

// The newest that knows `arch` and whose cubins the driver can load: those of its own major version
// or an older one. `driver_version` is as cuDriverGetVersion gives it, or 0 for any.
absl::StatusOr<Library> FindNvrtc(const std::string& arch, int driver_version);

absl::StatusOr<CudaVersion> VersionOfNvrtc(const Library& nvrtc);

// NVRTC opens its builtins library by name alone, which finds one in its own folder only if that is
// loaded already.
absl::Status LoadBuiltinsBeside(const Library& nvrtc, CudaVersion version);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_TOOLCHAIN_NVRTC_H_
