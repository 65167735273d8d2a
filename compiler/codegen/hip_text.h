// Kernel IR as HIP source. NVRTC and the host's compiler take the same text. No name or other text
// of the user's appears in it.

#ifndef LOCKSTEP_COMPILER_CODEGEN_HIP_TEXT_H_
#define LOCKSTEP_COMPILER_CODEGEN_HIP_TEXT_H_

#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"

namespace lockstep {

// The kernels alone.
std::string HipKernels(const std::vector<Kernel>& kernels);

// A whole translation unit.
std::string HipSource(const std::vector<Kernel>& kernels);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_CODEGEN_HIP_TEXT_H_
