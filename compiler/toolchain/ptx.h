// The second half of compiling for NVIDIA: from NVRTC's PTX to a cubin, through nvJitLink.
//
// NVRTC could do this itself, but the PTX must be mended first. Given a choice between the f32
// constants -1 and -0, ptxas 13.0 converts an integer -1 or 0 to float, and so gives +0. NVVM folds
// such choices out of code that has neither constant, as in neg(cast(condition)), so the source
// cannot avoid them. ptxas leaves a choice between untyped words alone.

#ifndef LOCKSTEP_COMPILER_TOOLCHAIN_PTX_H_
#define LOCKSTEP_COMPILER_TOOLCHAIN_PTX_H_

#include <string>

#include "compiler/toolchain/toolchain.h"

namespace lockstep {

absl::StatusOr<std::string> AssemblePtx(const Toolchain& toolchain, const std::string& ptx);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_TOOLCHAIN_PTX_H_
