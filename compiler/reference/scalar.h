// The reference's meaning of each operation on single elements.

#ifndef LOCKSTEP_COMPILER_REFERENCE_SCALAR_H_
#define LOCKSTEP_COMPILER_REFERENCE_SCALAR_H_

#include "compiler/ir/scalar_op.h"
#include "compiler/ir/tensor.h"

namespace lockstep {

// `dtype` is that of the operands (of the last two, for kWhere). Not for kCast or kPhilox.
Bits ApplyScalar(ScalarOp op, DType dtype, Bits a, Bits b = 0, Bits c = 0);

Bits ConvertScalar(DType from, DType to, Bits a);

// The value that `op` leaves every other unchanged with. For a float sum that is -0.
Bits IdentityOf(ScalarOp op, DType dtype);

// The 64 random bits at `position` of a stream: half of a Philox4x32-10 block.
uint64_t RandomBits(uint64_t seed, uint64_t stream, uint64_t position);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_REFERENCE_SCALAR_H_
