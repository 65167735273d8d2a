// The reference's model of the matrix units, in f64 arithmetic that is exact. Kernels on a CPU use
// the one in compiler/math/matrix_unit.h, which works on integers, so the two check each other.

#ifndef LOCKSTEP_COMPILER_REFERENCE_MATRIX_UNIT_H_
#define LOCKSTEP_COMPILER_REFERENCE_MATRIX_UNIT_H_

#include <cstdint>

#include "compiler/ir/matrix_unit.h"
#include "compiler/ir/type.h"

namespace lockstep {

// Row-major matrices of f16 or bf16: a[m, k] and b[k, n].
struct HalfMatrices {
  DType dtype;
  int64_t m, k, n;
  const uint16_t *a, *b;
};

// Sets product[m, n]. Past 2^27 multiplications it uses every core.
void MultiplyOnUnit(MatrixUnit unit, const HalfMatrices& matrices, float* product);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_REFERENCE_MATRIX_UNIT_H_
