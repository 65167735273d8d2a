// The simulator's arithmetic: the same functions that the HIP text calls, over a block's threads.

#ifndef LOCKSTEP_COMPILER_RUNTIME_SIM_OPS_H_
#define LOCKSTEP_COMPILER_RUNTIME_SIM_OPS_H_

#include "compiler/kernel/kernel.h"

namespace lockstep {

// Operands that the op does not have are null.
using BlockOp = void (*)(Bits* out, const Bits* a, const Bits* b, const Bits* c, int threads);

// `from` is the dtype of the last operand, and `to` that of the result.
BlockOp FindBlockOp(ScalarOp op, DType from, DType to);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_RUNTIME_SIM_OPS_H_
