// The circular functions, their inverses and fmod, as fixed sequences of IEEE 754 operations.
// Special values follow C Annex F; docs/math.md gives the error bounds. Changing an operation or a
// coefficient changes the bits that Lockstep defines as right.
//
// Written under the rules in intrinsics.h.

#ifndef LOCKSTEP_COMPILER_MATH_TRIGONOMETRIC_H_
#define LOCKSTEP_COMPILER_MATH_TRIGONOMETRIC_H_

#include "compiler/math/intrinsics.h"
#include "compiler/math/wide.h"

namespace lockstep::math {

LS_TABLE f64 kHalfPi = 0x1.921fb54442d18p0;

LS_TABLE f64 kHalfPiLo = 0x1.1a62633145c07p-54;

// The binary expansion of 2 / pi, after one word of zeros for the bits before the point.
LS_TABLE u64 kTwoOverPi[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
    0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
    0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
};

// Writes finite x >= 0 as 2^exponent times the result, which is below 2^53.
LS_FN u64 IntegerSignificand(f64 x, i32& exponent) {
  const i32 biased = static_cast<i32>(BitsOfF64(x) >> 52);
  const u64 fraction = BitsOfF64(x) & 0xfffffffffffff;
  exponent = biased == 0 ? -1074 : biased - 1075;
  return biased == 0 ? fraction : fraction | 0x10000000000000;
}

// The upper half of the 128-bit product.
LS_FN u64 UpperProductU64(u64 a, u64 b) {
  const u64 mask = 0xffffffff;
  const u64 first = (a >> 32) * (b & mask) + ((a & mask) * (b & mask) >> 32);
  const u64 second = (a & mask) * (b >> 32) + (first & mask);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

// The 64 bits of kTwoOverPi that start `position` bits into it.
LS_FN u64 TwoOverPiWindow(i32 position) {
  const i32 word = position / 64;
  const i32 bit = position % 64;
  return kTwoOverPi[word] << bit | kTwoOverPi[word + 1] >> 1 >> (63 - bit);
}

// ReduceAngle for a >= 2^30, by Payne and Hanek's method.
LS_FN f64 ReduceHugeAngle(f64 a, u32& quadrant, f64& lo) {
  i32 exponent;
  const u64 m = IntegerSignificand(a, exponent);
  // Earlier bits of 2 / pi add only whole turns. The product has 2 bits before the point, and we
  // keep 128 after it, of which no f64 cancels more than 62.
  const u64 high_window = TwoOverPiWindow(exponent + 62);
  const u64 middle_window = TwoOverPiWindow(exponent + 126);
  const u64 low_window = TwoOverPiWindow(exponent + 190);
  const u64 carried = UpperProductU64(m, low_window);
  const u64 middle = m * middle_window + carried;
  const u64 high = m * high_window + UpperProductU64(m, middle_window) + (middle < carried ? 1 : 0);
  // Rounding to the nearest quadrant makes the fraction a signed number.
  quadrant = static_cast<u32>((high + 0x2000000000000000) >> 62);
  const u64 upper = high << 2 | middle >> 62;
  const u64 lower = middle << 2 | m * low_window >> 62;
  // Three pieces, each short enough to convert exactly.
  const f64 first = static_cast<f64>(static_cast<i64>(upper >> 11 << 11)) * 0x1p-64;
  const f64 second = static_cast<f64>((upper & 0x7ff) << 42 | lower >> 22) * 0x1p-106;
  const f64 third = static_cast<f64>(lower & 0x3fffff) * 0x1p-128;
  const f64 fraction = WideAdd(first, 0.0, second, third, lo);
  return WideMultiply(fraction, lo, kHalfPi, kHalfPiLo, lo);
}

// Writes finite a >= 0 as n pi / 2 plus a wide result of about pi / 4 at most. `quadrant` equals n
// modulo 4.
LS_FN f64 ReduceAngle(f64 a, u32& quadrant, f64& lo) {
  if (a >= 0x1p30) return ReduceHugeAngle(a, quadrant, lo);
  const f64 n = RoundF64(a * 0x1.45f306dc9c883p-1);
  quadrant = static_cast<u32>(n);
  const f64 rest = WideMultiply(-n, 0.0, kHalfPiLo, -0x1.f1976b7ed8fbcp-110, lo);
  // The fma is exact: its result is a multiple of 2^-53 below 1, or a itself.
  return WideAdd(FmaF64(-n, kHalfPi, a), 0.0, rest, lo, lo);
}

// (sin(r) - r) / r^3 as a polynomial in r^2, for |r| <= pi / 4.
LS_TABLE f64 kSinCoefficients[] = {
    -0x1.5555555555555p-3,  0x1.1111111111067p-7,  -0x1.a01a019ffdba6p-13, 0x1.71de3a32a9ffp-19,
    -0x1.ae642ad777403p-26, 0x1.6108b50777687p-33, -0x1.9f71bf951d05cp-41,
};

// (cos(r) - 1 + r^2 / 2) / r^4 as a polynomial in r^2, for |r| <= pi / 4.
LS_TABLE f64 kCosCoefficients[] = {
    0x1.555555555554cp-5,   -0x1.6c16c16c1521dp-10, 0x1.a01a019cbf0c8p-16,
    -0x1.27e4f81263be2p-22, 0x1.1ee9f10ed08dap-29,  -0x1.8fb108c69063p-37,
};

// sin(r + quadrant pi / 2) for a reduced angle r.
LS_FN f64 WideSin(f64 r, f64 r_lo, u32 quadrant, f64& lo) {
  f64 z_lo;
  const f64 z = WideMultiply(r, r_lo, r, r_lo, z_lo);
  const f64 sign = (quadrant & 2) != 0 ? -1.0 : 1.0;
  if ((quadrant & 1) != 0) {
    const f64 head = WideOrderedSum(1.0, -0.5 * z, lo);
    const f64 tail = FmaF64(z * z, HornerF64(kCosCoefficients, 6, z), FmaF64(-0.5, z_lo, lo));
    return WideOrderedSum(sign * head, sign * tail, lo);
  }
  const f64 cube = FmaF64(r, z, FmaF64(r, z_lo, r_lo * z));
  const f64 tail = FmaF64(cube, HornerF64(kSinCoefficients, 7, z), r_lo);
  return WideOrderedSum(sign * r, sign * tail, lo);
}

// sin(a + quarter_turns pi / 2) for any a that is not negative.
LS_FN f64 TurnedSin(f64 a, u32 quarter_turns) {
  if (!(a < PositiveInfinityF64())) return InvalidResultF64();
  u32 quadrant;
  f64 lo;
  const f64 r = ReduceAngle(a, quadrant, lo);
  return WideSin(r, lo, quadrant + quarter_turns, lo);
}

LS_FN f64 SinF64(f64 x) { return TimesSignOf(TurnedSin(AbsF64(x), 0), x); }

LS_FN f64 CosF64(f64 x) { return TurnedSin(AbsF64(x), 1); }

LS_FN f64 TanF64(f64 x) {
  const f64 a = AbsF64(x);
  if (!(a < PositiveInfinityF64())) return InvalidResultF64();
  u32 quadrant;
  f64 sine_lo, lo;
  const f64 r = ReduceAngle(a, quadrant, lo);
  const f64 sine = WideSin(r, lo, quadrant, sine_lo);
  const f64 cosine = WideSin(r, lo, quadrant + 1, lo);
  return TimesSignOf(WideDivide(sine, sine_lo, cosine, lo, lo), x);
}

// (atan(t) - t) / t^3 as a polynomial in t^2, for |t| <= tan(pi / 8).
LS_TABLE f64 kAtanCoefficients[] = {
    -0x1.555555555553dp-2, 0x1.999999999589bp-3, -0x1.24924922af08cp-3, 0x1.c71c70e6c6d67p-4,
    -0x1.745cf8f187972p-4, 0x1.3b111a9084a1cp-4, -0x1.10ebc86171cc9p-4, 0x1.df102d56a8ae6p-5,
    -0x1.9cd68e75dccaep-5, 0x1.37deebfe5beb8p-5, -0x1.257dc344e0f6cp-6,
};

// The angle in [0, pi] of the point (x, y), or of (-x, y) if `mirrored`. Both x and y are wide and
// not negative, and one is positive.
LS_FN f64 WideAngle(f64 y, f64 y_lo, f64 x, f64 x_lo, bool mirrored, f64& lo) {
  // The angle is eighths pi / 4 + atan(t) throughout.
  const bool steep = y > x;
  f64 t_lo;
  f64 t = WideDivide(steep ? x : y, steep ? x_lo : y_lo, steep ? y : x, steep ? y_lo : x_lo, t_lo);
  f64 eighths = steep ? 2.0 : mirrored ? 4.0 : 0.0;
  const f64 direction = steep == mirrored ? 1.0 : -1.0;
  if (t > 0x1.a827999fcef32p-2) {
    const f64 above = WideAdd(t, t_lo, 1.0, 0.0, lo);
    const f64 below = WideAdd(t, t_lo, -1.0, 0.0, t_lo);
    t = WideDivide(below, t_lo, above, lo, t_lo);
    eighths += direction;
  }
  const f64 z = t * t;
  const f64 tail = FmaF64(t * z, HornerF64(kAtanCoefficients, 11, z), FmaF64(-z, t_lo, t_lo));
  const f64 base = WideMultiply(0.5 * eighths, 0.0, kHalfPi, kHalfPiLo, lo);
  return WideAdd(base, lo, direction * t, direction * tail, lo);
}

LS_FN f64 Atan2F64(f64 y, f64 x) {
  if (x != x || y != y) return InvalidResultF64();
  f64 rise = AbsF64(y);
  f64 run = AbsF64(x);
  if (rise == PositiveInfinityF64() || run == PositiveInfinityF64()) {
    rise = rise == PositiveInfinityF64() ? 1.0 : 0.0;
    run = run == PositiveInfinityF64() ? 1.0 : 0.0;
  } else if (rise == 0.0) {
    run = 1.0;
  } else if (rise < 0x1p500 && run < 0x1p500) {
    // Keeps the remainder of the division from underflowing.
    rise *= 0x1p200;
    run *= 0x1p200;
  }
  f64 lo;
  return TimesSignOf(WideAngle(rise, 0.0, run, 0.0, BitsOfF64(x) >> 63 != 0, lo), y);
}

LS_FN f64 AtanF64(f64 x) { return Atan2F64(x, 1.0); }

// sqrt(1 - x^2) for |x| <= 1.
LS_FN f64 WideOtherLeg(f64 x, f64& lo) {
  f64 square = WideMultiply(-x, 0.0, x, 0.0, lo);
  square = WideAdd(1.0, 0.0, square, lo, lo);
  return WideSqrt(square, lo, lo);
}

LS_FN f64 AsinF64(f64 x) {
  if (!(AbsF64(x) <= 1.0)) return InvalidResultF64();
  f64 lo;
  const f64 run = WideOtherLeg(x, lo);
  return TimesSignOf(WideAngle(AbsF64(x), 0.0, run, lo, /*mirrored=*/false, lo), x);
}

LS_FN f64 AcosF64(f64 x) {
  if (!(AbsF64(x) <= 1.0)) return InvalidResultF64();
  f64 lo;
  const f64 rise = WideOtherLeg(x, lo);
  return WideAngle(rise, lo, AbsF64(x), 0.0, x < 0.0, lo);
}

// Exact, with the sign of x.
LS_FN f64 FmodF64(f64 x, f64 y) {
  if (!(AbsF64(x) < PositiveInfinityF64() && AbsF64(y) > 0.0)) return InvalidResultF64();
  if (AbsF64(x) < AbsF64(y)) return x;
  i32 x_exponent, y_exponent;
  const u64 divisor = IntegerSignificand(AbsF64(y), y_exponent);
  u64 remainder = IntegerSignificand(AbsF64(x), x_exponent) % divisor;
  // Long division, by the 11 bits that a u64 has to spare.
  for (i32 left = x_exponent - y_exponent; left > 0; left -= 11) {
    remainder = (remainder << (left < 11 ? left : 11)) % divisor;
  }
  return TimesSignOf(TimesPowerOfTwo(static_cast<f64>(remainder), y_exponent), x);
}

LS_FN f32 SinF32(f32 x) { return static_cast<f32>(SinF64(x)); }

LS_FN f32 CosF32(f32 x) { return static_cast<f32>(CosF64(x)); }

LS_FN f32 TanF32(f32 x) { return static_cast<f32>(TanF64(x)); }

LS_FN f32 AsinF32(f32 x) { return static_cast<f32>(AsinF64(x)); }

LS_FN f32 AcosF32(f32 x) { return static_cast<f32>(AcosF64(x)); }

LS_FN f32 AtanF32(f32 x) { return static_cast<f32>(AtanF64(x)); }

LS_FN f32 Atan2F32(f32 y, f32 x) { return static_cast<f32>(Atan2F64(y, x)); }

LS_FN f32 FmodF32(f32 x, f32 y) { return static_cast<f32>(FmodF64(x, y)); }

}  // namespace lockstep::math

#endif  // LOCKSTEP_COMPILER_MATH_TRIGONOMETRIC_H_
