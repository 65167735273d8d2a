// What the f64 elementary functions are built from: scaling, polynomials and wide arithmetic.
//
// A wide number is the unevaluated sum of two f64, `x` and `x_lo`, which holds about 104 bits. A
// Wide function returns the high word, which is the sum rounded to f64, and writes the low word to
// `lo`. Operands are taken by value, so one variable may be both an operand and `lo`. Operands and
// results must be finite. Written under the rules in intrinsics.h.

#ifndef LOCKSTEP_COMPILER_MATH_WIDE_H_
#define LOCKSTEP_COMPILER_MATH_WIDE_H_

#include "compiler/math/intrinsics.h"

namespace lockstep::math {

LS_FN f64 PositiveInfinityF64() { return F64FromBits(0x7ff0000000000000); }

LS_FN f64 InvalidResultF64() { return F64FromBits(0x7ff8000000000000); }

// Negates `value` if the sign bit of `sign` is set.
LS_FN f64 TimesSignOf(f64 value, f64 sign) { return BitsOfF64(sign) >> 63 != 0 ? -value : value; }

// 2^n for n in [-1022, 1023].
LS_FN f64 PowerOfTwoF64(i32 n) { return F64FromBits(static_cast<u64>(n + 1023) << 52); }

// x 2^n for |n| <= 2044. Rounds once if x 2^(n/2) is normal.
LS_FN f64 TimesPowerOfTwo(f64 x, i32 n) {
  return x * PowerOfTwoF64(n / 2) * PowerOfTwoF64(n - n / 2);
}

// The polynomial with `count` coefficients, constant term first.
LS_FN f64 HornerF64(const f64* coefficients, i32 count, f64 x) {
  f64 sum = coefficients[count - 1];
  for (i32 i = count - 2; i >= 0; --i) sum = FmaF64(sum, x, coefficients[i]);
  return sum;
}

// a + b, exactly.
LS_FN f64 WideSum(f64 a, f64 b, f64& lo) {
  const f64 sum = a + b;
  const f64 b_part = sum - a;
  lo = (a - (sum - b_part)) + (b - b_part);
  return sum;
}

// a + b, exactly, if |a| >= |b| or a is zero.
LS_FN f64 WideOrderedSum(f64 a, f64 b, f64& lo) {
  const f64 sum = a + b;
  lo = b - (sum - a);
  return sum;
}

// The error is relative to the operands, not to a sum that cancels.
LS_FN f64 WideAdd(f64 a, f64 a_lo, f64 b, f64 b_lo, f64& lo) {
  const f64 sum = WideSum(a, b, lo);
  return WideOrderedSum(sum, lo + (a_lo + b_lo), lo);
}

LS_FN f64 WideMultiply(f64 a, f64 a_lo, f64 b, f64 b_lo, f64& lo) {
  const f64 product = a * b;
  return WideOrderedSum(product, FmaF64(a, b_lo, FmaF64(a_lo, b, FmaF64(a, b, -product))), lo);
}

LS_FN f64 WideDivide(f64 a, f64 a_lo, f64 b, f64 b_lo, f64& lo) {
  const f64 quotient = a / b;
  const f64 remainder = FmaF64(-quotient, b_lo, FmaF64(-quotient, b, a) + a_lo);
  return WideOrderedSum(quotient, remainder / b, lo);
}

LS_FN f64 WideSqrt(f64 x, f64 x_lo, f64& lo) {
  const f64 root = SqrtF64(x);
  const f64 remainder = FmaF64(-root, root, x) + x_lo;
  return WideOrderedSum(root, root == 0.0 ? 0.0 : remainder / (root + root), lo);
}

}  // namespace lockstep::math

#endif  // LOCKSTEP_COMPILER_MATH_WIDE_H_
