// The IEEE 754 operations that scalar code may use, beside + - * / and comparisons. Each has one
// correctly rounded result on every CPU and GPU.
//
// The headers in this folder are compiled into Lockstep and also copied, a definition at a time,
// into generated kernels (compiler/codegen/prelude.h). So they include no library, and between the
// namespace lines they hold only definitions that start with LS_FN or LS_TABLE (after a template
// head, if any), each with a name of its own and no blank line inside.

#ifndef LOCKSTEP_COMPILER_MATH_INTRINSICS_H_
#define LOCKSTEP_COMPILER_MATH_INTRINSICS_H_

// Generated kernels define these macros and type names for their own platform.
#define LS_FN inline
#define LS_TABLE inline constexpr
#define LS_BUILTIN(name) __builtin_##name

namespace lockstep::math {
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;
}  // namespace lockstep::math

namespace lockstep::math {

LS_FN f32 FmaF32(f32 a, f32 b, f32 c) { return LS_BUILTIN(fmaf)(a, b, c); }

LS_FN f64 FmaF64(f64 a, f64 b, f64 c) { return LS_BUILTIN(fma)(a, b, c); }

LS_FN f32 SqrtF32(f32 x) { return LS_BUILTIN(sqrtf)(x); }

LS_FN f64 SqrtF64(f64 x) { return LS_BUILTIN(sqrt)(x); }

LS_FN f32 AbsF32(f32 x) { return LS_BUILTIN(fabsf)(x); }

LS_FN f64 AbsF64(f64 x) { return LS_BUILTIN(fabs)(x); }

LS_FN f32 FloorF32(f32 x) { return LS_BUILTIN(floorf)(x); }

LS_FN f64 FloorF64(f64 x) { return LS_BUILTIN(floor)(x); }

LS_FN f32 CeilF32(f32 x) { return LS_BUILTIN(ceilf)(x); }

LS_FN f64 CeilF64(f64 x) { return LS_BUILTIN(ceil)(x); }

LS_FN f32 TruncF32(f32 x) { return LS_BUILTIN(truncf)(x); }

LS_FN f64 TruncF64(f64 x) { return LS_BUILTIN(trunc)(x); }

// Halves go to the even neighbour.
LS_FN f32 RoundF32(f32 x) { return LS_BUILTIN(rintf)(x); }

LS_FN f64 RoundF64(f64 x) { return LS_BUILTIN(rint)(x); }

LS_FN u32 BitsOfF32(f32 x) {
  u32 bits;
  LS_BUILTIN(memcpy)(&bits, &x, sizeof bits);
  return bits;
}

LS_FN u64 BitsOfF64(f64 x) {
  u64 bits;
  LS_BUILTIN(memcpy)(&bits, &x, sizeof bits);
  return bits;
}

LS_FN f32 F32FromBits(u32 bits) {
  f32 x;
  LS_BUILTIN(memcpy)(&x, &bits, sizeof x);
  return x;
}

LS_FN f64 F64FromBits(u64 bits) {
  f64 x;
  LS_BUILTIN(memcpy)(&x, &bits, sizeof x);
  return x;
}

}  // namespace lockstep::math

#endif  // LOCKSTEP_COMPILER_MATH_INTRINSICS_H_
