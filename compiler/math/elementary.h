// Lockstep's elementary functions, which give the same bits on every backend (docs/math.md).
//
// Each has an F32 and an F64 form, such as ExpF32: Exp, Expm1, Log, Log1p, Sigmoid, Tanh, Erf, Sin,
// Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh, Pow, Atan2 and Fmod.

#ifndef LOCKSTEP_COMPILER_MATH_ELEMENTARY_H_
#define LOCKSTEP_COMPILER_MATH_ELEMENTARY_H_

#include "compiler/math/exponential.h"    // IWYU pragma: export
#include "compiler/math/trigonometric.h"  // IWYU pragma: export

#endif  // LOCKSTEP_COMPILER_MATH_ELEMENTARY_H_
