// The second half of compiling for NVIDIA: from NVRTC's PTX to a cubin, through nvJitLink.
//
// NVRTC could do this itself, but the PTX must be mended first. NVVM can fold both of these out of
// code that looks otherwise, so the source cannot avoid them:
//
// - Given a choice between the f32 constants -1 and -0, ptxas 13.0 converts an integer -1 or 0 to
//   float, and so gives +0. It leaves a choice between untyped words alone.
// - For sm_90 and sm_100 it makes one instruction of the integer min(min(a, -b), c), or the same
//   with max, and loses the negation. It does not look through a permutation that moves no byte.

#ifndef LOCKSTEP_COMPILER_TOOLCHAIN_PTX_H_
#define LOCKSTEP_COMPILER_TOOLCHAIN_PTX_H_

#include <string>

#include "compiler/toolchain/nvrtc.h"
#include "compiler/toolchain/toolchain.h"

namespace lockstep {

absl::StatusOr<std::string> AssemblePtx(const Toolchain& toolchain, CudaVersion nvrtc_version,
                                        const std::string& ptx);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_TOOLCHAIN_PTX_H_
