// From a kernel's specification to kernel IR.

#ifndef LOCKSTEP_COMPILER_CODEGEN_GENERATE_H_
#define LOCKSTEP_COMPILER_CODEGEN_GENERATE_H_

#include <vector>

#include "compiler/codegen/spec.h"

namespace lockstep {

// The usual launch configuration, followed with `autotune` by the others to try. With
// `deterministic`, all of them give the same bits.
std::vector<Kernel> GenerateCandidates(const KernelSpec& spec, const Config& config, Faults faults);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_CODEGEN_GENERATE_H_
