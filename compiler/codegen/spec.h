// Kernels as they go to a worker: each complete in itself, with every gate decision already made.

#ifndef LOCKSTEP_COMPILER_CODEGEN_SPEC_H_
#define LOCKSTEP_COMPILER_CODEGEN_SPEC_H_

#include <vector>

#include "compiler/gate/context.h"
#include "compiler/kernel/kernel.h"
#include "compiler/lowering/plan.h"

namespace lockstep {

struct KernelSpec {
  Nest nest;  // Its buffers are numbers in `parameters`.
  std::vector<Term> terms;
  std::vector<KernelMemory> parameters;
  bool narrow = false;
  bool vectorize = false;
  bool tile = false;  // A matmul, or a map that transposes, goes through shared memory.
  bool copy = false;  // A matrix unit's operands that lie in runs are copied asynchronously.

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(nest, terms, parameters, narrow, vectorize, tile, copy);
  }
};

// How one step of a plan calls its kernel.
struct KernelCall {
  int spec = -1;  // -1 for a host op.
  std::vector<int> buffers;
};

struct PlanKernels {
  std::vector<KernelSpec> specs;
  std::vector<KernelCall> calls;  // One for each step.
};

PlanKernels SpecifyKernels(const Plan& plan, const Context& context);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_CODEGEN_SPEC_H_
