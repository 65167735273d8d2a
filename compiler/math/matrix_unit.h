// One instruction of each matrix unit for one sum, on integers: what `sim` and `host` run where a
// GPU runs the unit. Written under the rules in intrinsics.h.

#ifndef LOCKSTEP_COMPILER_MATH_MATRIX_UNIT_H_
#define LOCKSTEP_COMPILER_MATH_MATRIX_UNIT_H_

#include "compiler/math/arithmetic.h"

namespace lockstep::math {

// x times 2^shift, toward zero.
LS_FN i64 ShiftTowardZero(i64 x, i32 shift) {
  const i64 size = x < 0 ? -x : x, cut = shift >= 0    ? size << shift
                                         : shift > -63 ? size >> -shift
                                                       : 0;
  return x < 0 ? -cut : cut;
}

// x times 2^shift, rounded down.
LS_FN i64 ShiftDown(i64 x, i32 shift) {
  return shift >= 0 ? x * (1ll << shift) : x >> (shift > -63 ? -shift : 63);
}

// The signed significand of a finite float that has these fields.
LS_FN i64 SplitFloat(u32 bits, i32 exponent_bits, i32 fraction_bits, i32& exponent) {
  const i32 field = static_cast<i32>(bits >> fraction_bits & ((1u << exponent_bits) - 1));
  const i64 size = (bits & ((1u << fraction_bits) - 1)) | (field != 0 ? 1u << fraction_bits : 0);
  exponent = (field != 0 ? field : 1) - ((1 << (exponent_bits - 1)) - 1);
  return bits >> (exponent_bits + fraction_bits) != 0 ? -size : size;
}

LS_FN f64 TimesPowerOfTwo(i64 x, i32 exponent) {
  return static_cast<f64>(x) * F64FromBits(static_cast<u64>(exponent + 1023) << 52);
}

// Raises `largest` to the exponent of each product that is not zero, and sums the products in units
// of 2^(largest - kept_bits). The sum of those that are NaN, or reach `overflow`, goes to `beyond`.
LS_FN i64 SumOfCutProducts(bool bf16, const u16* a, const u16* b, i32 count, i32 kept_bits,
                           f64 overflow, i32& largest, f64& beyond) {
  const i32 fraction_bits = bf16 ? 7 : 10;
  i64 products[16];
  i32 exponents[16], terms = 0;
  for (i32 k = 0; k < count; ++k) {
    const f64 product = bf16 ? static_cast<f64>(WidenBF16(a[k])) * WidenBF16(b[k])
                             : static_cast<f64>(WidenF16(a[k])) * WidenF16(b[k]);
    if (product == 0) continue;
    if (!(AbsF64(product) < overflow)) {
      beyond += product * F32FromBits(0x7f800000);
      continue;
    }
    i32 of_a = 0, of_b = 0;
    products[terms] = SplitFloat(a[k], 15 - fraction_bits, fraction_bits, of_a) *
                      SplitFloat(b[k], 15 - fraction_bits, fraction_bits, of_b);
    exponents[terms++] = of_a + of_b;
    largest = MaxInt(largest, of_a + of_b);
  }
  i64 sum = 0;
  for (i32 i = 0; i < terms; ++i)
    sum += ShiftTowardZero(products[i], exponents[i] - largest + kept_bits - 2 * fraction_bits);
  return sum;
}

LS_FN f32 AddOnSm90(bool bf16, const u16* a, const u16* b, f32 sum) {
  i32 own = 0;
  const i64 significand = SplitFloat(BitsOfF32(sum), 8, 23, own);
  i32 largest = significand != 0 ? own : -133;
  f64 beyond = sum - sum == 0 ? 0 : sum;
  const i64 products = SumOfCutProducts(bf16, a, b, 16, 25, 0x1p1000, largest, beyond);
  if (beyond != 0) return static_cast<f32>(beyond);
  const f64 exact =
      TimesPowerOfTwo(products + ShiftTowardZero(significand, own - largest + 2), largest - 25);
  const f32 nearest = static_cast<f32>(exact);
  const bool went_up = AbsF64(nearest) > AbsF64(exact) && AbsF64(exact) < 0x1p128;
  return F32FromBits(BitsOfF32(nearest) - went_up) + 0.0f;
}

LS_FN f32 AddOnCdna3(bool bf16, const u16* a, const u16* b, f32 sum) {
  for (i32 first = 0; first < 16; first += 8) {
    i32 own = 0, of_products = -252;
    const i64 significand = SplitFloat(BitsOfF32(sum), 8, 23, own);
    f64 beyond = sum - sum == 0 ? 0 : sum;
    const i64 products =
        SumOfCutProducts(bf16, a + first, b + first, 8, 24, 0x1p128, of_products, beyond);
    const i32 largest = MaxInt(own, of_products);
    const i64 total = ShiftDown(products, of_products - largest + 7) +
                      ShiftDown(significand, own - largest + 1) * 128;
    sum = static_cast<f32>(beyond != 0 ? beyond : TimesPowerOfTwo(total, largest - 31)) + 0.0f;
  }
  return sum;
}

}  // namespace lockstep::math

#endif  // LOCKSTEP_COMPILER_MATH_MATRIX_UNIT_H_
