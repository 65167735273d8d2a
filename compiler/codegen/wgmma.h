// Hopper's wgmma names each of its registers, so every size needs a function of its own.

#ifndef LOCKSTEP_COMPILER_CODEGEN_WGMMA_H_
#define LOCKSTEP_COMPILER_CODEGEN_WGMMA_H_

#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"

namespace lockstep {

// The overloads of Wgmma that compiler/codegen/matrix_unit.hip calls for these kernels.
std::string WgmmaFunctions(const std::vector<Kernel>& kernels);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_CODEGEN_WGMMA_H_
