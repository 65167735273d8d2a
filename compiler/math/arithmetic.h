// What kernels compute with, beside the elementary functions: integer operations with no undefined
// case, conversions, and random bits. The reference evaluator does not use this file, so the two
// check each other. Written under the rules in intrinsics.h.

#ifndef LOCKSTEP_COMPILER_MATH_ARITHMETIC_H_
#define LOCKSTEP_COMPILER_MATH_ARITHMETIC_H_

#include "compiler/math/intrinsics.h"

namespace lockstep::math {

template <typename T>
LS_FN bool IsNegative(T a) {
  return static_cast<T>(-1) < static_cast<T>(1) && static_cast<i64>(a) < 0;
}

template <typename T>
LS_FN T NegInt(T a) {
  return static_cast<T>(0 - static_cast<u64>(a));
}

template <typename T>
LS_FN T AbsInt(T a) {
  return IsNegative(a) ? NegInt(a) : a;
}

template <typename T>
LS_FN T SignInt(T a) {
  return static_cast<T>(IsNegative(a) ? -1 : a != 0);
}

template <typename T>
LS_FN T NotInt(T a) {
  return static_cast<T>(~a);
}

template <typename T>
LS_FN T AddInt(T a, T b) {
  return static_cast<T>(static_cast<u64>(a) + static_cast<u64>(b));
}

template <typename T>
LS_FN T SubInt(T a, T b) {
  return static_cast<T>(static_cast<u64>(a) - static_cast<u64>(b));
}

template <typename T>
LS_FN T MulInt(T a, T b) {
  return static_cast<T>(static_cast<u64>(a) * static_cast<u64>(b));
}

template <typename T>
LS_FN T DivInt(T a, T b) {
  if (b == 0) return 0;
  return IsNegative(b) && b == static_cast<T>(-1) ? NegInt(a) : static_cast<T>(a / b);
}

template <typename T>
LS_FN T RemInt(T a, T b) {
  return b == 0 || (IsNegative(b) && b == static_cast<T>(-1)) ? 0 : static_cast<T>(a % b);
}

template <typename T>
LS_FN T MinInt(T a, T b) {
  return a < b ? a : b;
}

template <typename T>
LS_FN T MaxInt(T a, T b) {
  return a < b ? b : a;
}

template <typename T>
LS_FN T PowInt(T a, T b) {
  if (IsNegative(b) && AbsInt(a) != 1) return 0;
  T power = 1;
  for (u64 rest = static_cast<u64>(b); rest != 0; rest >>= 1) {
    if ((rest & 1) != 0) power = MulInt(power, a);
    a = MulInt(a, a);
  }
  return power;
}

template <typename T>
LS_FN T AndInt(T a, T b) {
  return static_cast<T>(a & b);
}

template <typename T>
LS_FN T OrInt(T a, T b) {
  return static_cast<T>(a | b);
}

template <typename T>
LS_FN T XorInt(T a, T b) {
  return static_cast<T>(a ^ b);
}

template <typename T>
LS_FN T ShlInt(T a, T b) {
  return static_cast<u64>(b) < 8 * sizeof(T) ? static_cast<T>(static_cast<u64>(a) << b) : 0;
}

template <typename T>
LS_FN T ShrInt(T a, T b) {
  return static_cast<T>(static_cast<u64>(b) < 8 * sizeof(T) ? a >> b : IsNegative(a) ? -1 : 0);
}

LS_FN f32 SignF32(f32 a) { return a != a ? a : static_cast<f32>((a > 0) - (a < 0)); }

LS_FN f64 SignF64(f64 a) { return a != a ? a : static_cast<f64>((a > 0) - (a < 0)); }

// Equal operands differ at most in the sign of a zero. A NaN on either side wins.
LS_FN f32 MinF32(f32 a, f32 b) {
  return a == b ? F32FromBits(BitsOfF32(a) | BitsOfF32(b)) : a < b || a != a ? a : b;
}

LS_FN f64 MinF64(f64 a, f64 b) {
  return a == b ? F64FromBits(BitsOfF64(a) | BitsOfF64(b)) : a < b || a != a ? a : b;
}

LS_FN f32 MaxF32(f32 a, f32 b) {
  return a == b ? F32FromBits(BitsOfF32(a) & BitsOfF32(b)) : a > b || a != a ? a : b;
}

LS_FN f64 MaxF64(f64 a, f64 b) {
  return a == b ? F64FromBits(BitsOfF64(a) & BitsOfF64(b)) : a > b || a != a ? a : b;
}

template <typename To, typename From>
LS_FN To Saturate(From x) {
  const bool is_signed = IsNegative(static_cast<To>(-1));
  const u64 half = 1ull << (8 * sizeof(To) - 1 - is_signed);
  const From limit = 2 * static_cast<From>(half);
  if (x >= limit) return static_cast<To>(half - 1 + half);
  if (x <= (is_signed ? -limit : 0)) return static_cast<To>(is_signed ? 0 - 2 * half : 0);
  return x != x ? 0 : static_cast<To>(x);
}

// The 16-bit floats are held as their bits and rounded with integer operations. No compiler can
// then fuse a rounding into the arithmetic before it.
LS_FN f32 WidenBF16(u16 bits) { return F32FromBits(static_cast<u32>(bits) << 16); }

LS_FN u16 NarrowBF16(f32 x) {
  const u32 bits = BitsOfF32(x);
  return static_cast<u16>(x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

LS_FN f32 WidenF16(u16 bits) {
  const u32 magnitude = bits & 0x7fffu;
  const u32 normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000 : 0x38000000);
  const u32 small = BitsOfF32(static_cast<f32>(magnitude) * 0x1p-24f);
  return F32FromBits((bits & 0x8000u) << 16 | (magnitude < 0x400 ? small : normal));
}

LS_FN u16 NarrowF16(f32 x) {
  const u32 sign = BitsOfF32(x) >> 16 & 0x8000, magnitude = BitsOfF32(x) & 0x7fffffff;
  if (magnitude >= 0x47800000) return static_cast<u16>(x != x ? 0x7e00 : sign | 0x7c00);
  // The last bit of 0.5 is worth the least f16, so the sum does the rounding of a denormal.
  const u32 small = BitsOfF32(F32FromBits(magnitude) + 0.5f) - 0x3f000000;
  const u32 normal = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
  return static_cast<u16>(sign | (magnitude < 0x38800000 ? small : normal));
}

// Half of a Philox4x32-10 block, whose counter is (position / 2, stream).
LS_FN u64 Philox(u64 seed, u64 stream, u64 position) {
  u32 a = static_cast<u32>(position >> 1), b = static_cast<u32>(position >> 33);
  u32 c = static_cast<u32>(stream), d = static_cast<u32>(stream >> 32);
  u32 key_low = static_cast<u32>(seed), key_high = static_cast<u32>(seed >> 32);
  for (i32 turn = 0; turn < 10; ++turn) {
    const u64 of_a = 0xD2511F53ull * a, of_c = 0xCD9E8D57ull * c;
    a = static_cast<u32>(of_c >> 32) ^ b ^ key_low;
    c = static_cast<u32>(of_a >> 32) ^ d ^ key_high;
    b = static_cast<u32>(of_c);
    d = static_cast<u32>(of_a);
    key_low += 0x9E3779B9u;
    key_high += 0xBB67AE85u;
  }
  return (position & 1) == 0 ? static_cast<u64>(a) << 32 | b : static_cast<u64>(c) << 32 | d;
}

}  // namespace lockstep::math

#endif  // LOCKSTEP_COMPILER_MATH_ARITHMETIC_H_
