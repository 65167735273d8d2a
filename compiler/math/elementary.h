// Lockstep's elementary functions, which give the same bits on every backend (docs/math.md).
//
// Each has an F32 and an F64 form, such as ExpF32. They are Fmod, and those that
// compiler/ir/scalar_op.h lists.

#ifndef LOCKSTEP_COMPILER_MATH_ELEMENTARY_H_
#define LOCKSTEP_COMPILER_MATH_ELEMENTARY_H_

#include "compiler/math/exponential.h"    // IWYU pragma: export
#include "compiler/math/trigonometric.h"  // IWYU pragma: export

#endif  // LOCKSTEP_COMPILER_MATH_ELEMENTARY_H_
