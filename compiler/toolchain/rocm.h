// Finding the libraries of ROCm, and what must be settled before they are used.

#ifndef LOCKSTEP_COMPILER_TOOLCHAIN_ROCM_H_
#define LOCKSTEP_COMPILER_TOOLCHAIN_ROCM_H_

#include <string>

#include "compiler/toolchain/library.h"

namespace lockstep {

// `stem` is such as "libhiprtc". If ROCM_PATH is set, the library is taken from there and nowhere
// else. Otherwise it is under /opt/rocm, on the loader's path, or where tools/bazel put it.
absl::StatusOr<Library> OpenRocm(const std::string& stem, absl::string_view if_missing);

// comgr, the compiler behind hipRTC, may answer from a cache on disk, and an oracle would then
// compare a compile with itself. Its only switch is a variable, which it reads at its first
// compile. The HIP runtime compiles kernels of its own, so this also comes before starting that.
void SwitchOffComgrCache();

// hipRTC crashes on a processor that its comgr does not list.
absl::Status CheckHipRtcKnows(const Library& hiprtc, const std::string& processor);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_TOOLCHAIN_ROCM_H_
