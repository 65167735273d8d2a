// Exponentials, logarithms and the functions built on them, as fixed sequences of IEEE 754
// operations. Special values follow C Annex F; docs/math.md gives the error bounds. Changing an
// operation or a coefficient changes the bits that Lockstep defines as right.
//
// Exp, Log, Tanh, Erf and Sigmoid in f32 use no f64, table or branch, because GPU kernels must run
// them at memory speed. Written under the rules in intrinsics.h.

#ifndef LOCKSTEP_COMPILER_MATH_EXPONENTIAL_H_
#define LOCKSTEP_COMPILER_MATH_EXPONENTIAL_H_

#include "compiler/math/intrinsics.h"
#include "compiler/math/wide.h"

namespace lockstep::math {

// e^x for x in [-104, 89], or NaN.
LS_FN f32 BoundedExpF32(f32 x) {
  // The addend rounds x / ln 2 to an integer n and leaves n + 254 in the low bits.
  const f32 shifted = FmaF32(x, 0x1.715476p0f, 0x1.8001fcp23f);
  const f32 n = shifted - 0x1.8001fcp23f;
  const f32 r = FmaF32(n, 0x1.05c61p-29f, FmaF32(n, -0x1.62e43p-1f, x));
  f32 p = 0x1.6a23ep-10f;
  p = FmaF32(p, r, 0x1.123a08p-7f);
  p = FmaF32(p, r, 0x1.5558f2p-5f);
  p = FmaF32(p, r, 0x1.555492p-3f);
  p = FmaF32(p, r, 0x1.fffffcp-2f);
  p = FmaF32(p, r, 1.0f);
  p = FmaF32(p, r, 1.0f);
  // 2^n as two normal factors, so that only the last product rounds, overflows or underflows.
  const u32 first = (BitsOfF32(shifted) >> 1) << 23;
  const u32 second = (BitsOfF32(shifted) << 23) - first;
  return p * F32FromBits(first) * F32FromBits(second);
}

LS_FN f32 ExpF32(f32 x) {
  const f32 floored = x < -104.0f ? -104.0f : x;
  return BoundedExpF32(floored > 89.0f ? 89.0f : floored);
}

LS_FN f32 SigmoidF32(f32 x) {
  const f32 a = AbsF32(x);
  const f32 e = BoundedExpF32(a > 104.0f ? -104.0f : -a);
  return (x < 0.0f ? e : 1.0f) / (1.0f + e);
}

LS_FN f32 LogF32(f32 x) {
  const bool denormal = x < 0x1p-126f;
  const u32 bits = BitsOfF32(denormal ? x * 0x1p23f : x);
  // x = 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2.
  const u32 exponent = (bits - 0x3f3504f3u) & 0xff800000u;
  const f32 n =
      FmaF32(static_cast<f32>(static_cast<i32>(exponent)), 0x1p-23f, denormal ? -23.0f : 0.0f);
  const f32 f = F32FromBits(bits - exponent) - 1.0f;
  f32 p = 0x1.65ae2p-4f;
  p = FmaF32(p, f, -0x1.2500a2p-3f);
  p = FmaF32(p, f, 0x1.318778p-3f);
  p = FmaF32(p, f, -0x1.535dccp-3f);
  p = FmaF32(p, f, 0x1.98d29cp-3f);
  p = FmaF32(p, f, -0x1.000496p-2f);
  p = FmaF32(p, f, 0x1.5556f4p-2f);
  p = FmaF32(p, f, -0x1.fffffap-2f);
  const f32 finite = FmaF32(n, 0x1.62e43p-1f, FmaF32(p * f, f, f));
  const f32 positive = x <= 0x1.fffffep127f ? finite : x;
  return x <= 0.0f ? F32FromBits(x == 0.0f ? 0xff800000u : 0x7fc00000u) : positive;
}

// m / (m + 2) with m = e^2|x| - 1, which needs no second formula near zero.
LS_FN f32 TanhF32(f32 x) {
  const f32 a = AbsF32(x);
  const f32 twice = a > 10.0f ? 20.0f : a + a;
  // The addend leaves n + 127 in the low bits. One word of ln 2 is enough: as n grows, the result
  // depends less and less on m.
  const f32 shifted = FmaF32(twice, 0x1.715476p0f, 0x1.8000fep23f);
  const f32 r = FmaF32(shifted - 0x1.8000fep23f, -0x1.62e43p-1f, twice);
  f32 p = 0x1.6bec1ep-10f;
  p = FmaF32(p, r, 0x1.122798p-7f);
  p = FmaF32(p, r, 0x1.555674p-5f);
  p = FmaF32(p, r, 0x1.5554bp-3f);
  p = FmaF32(p, r, 0x1.fffffep-2f);
  const f32 scale = F32FromBits(BitsOfF32(shifted) << 23);
  const f32 m = FmaF32(FmaF32(p * r, r, r), scale, scale - 1.0f);
  return F32FromBits(BitsOfF32(m / (m + 2.0f)) | (BitsOfF32(x) & 0x80000000u));
}

LS_FN f32 ErfF32(f32 x) {
  const f32 z = x * x;
  f32 p = -0x1.3ba674p-11f;
  p = FmaF32(p, z, 0x1.479c34p-8f);
  p = FmaF32(p, z, -0x1.b69b9p-6f);
  p = FmaF32(p, z, 0x1.ce1b86p-4f);
  p = FmaF32(p, z, -0x1.8126ecp-2f);
  p = FmaF32(p, z, 0x1.06eba6p-3f);
  const f32 inner = FmaF32(p, x, x);
  // The fourth root of erfc is close to a polynomial, which saves an exponential.
  const f32 a = AbsF32(x);
  const f32 u = (a > 4.0f ? 4.0f : a) - 0.875f;
  f32 q = -0x1.0dd89ap-15f;
  q = FmaF32(q, u, 0x1.c5cdd6p-14f);
  q = FmaF32(q, u, 0x1.1d26d2p-10f);
  q = FmaF32(q, u, -0x1.9030bap-8f);
  q = FmaF32(q, u, -0x1.714fap-12f);
  q = FmaF32(q, u, 0x1.a9b1fp-5f);
  q = FmaF32(q, u, -0x1.ec584ap-7f);
  q = FmaF32(q, u, -0x1.a81826p-2f);
  q = FmaF32(q, u, 0x1.5d042ap-1f);
  const f32 square = q * q;
  const f32 outer = FmaF32(-square, square, 1.0f);
  return a >= 0.875f ? F32FromBits(BitsOfF32(outer) | (BitsOfF32(x) & 0x80000000u)) : inner;
}

LS_TABLE f64 kLn2 = 0x1.62e42fefa39efp-1;

LS_TABLE f64 kLn2Lo = 0x1.abc9e3b39803fp-56;

// (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2.
LS_TABLE f64 kExpCoefficients[] = {
    0x1p-1,
    0x1.5555555555559p-3,
    0x1.5555555555559p-5,
    0x1.111111110f727p-7,
    0x1.6c16c16c16d47p-10,
    0x1.a01a01af8c4f2p-13,
    0x1.a01a019b713f1p-16,
    0x1.71ddf962bfa44p-19,
    0x1.27e5009efd137p-22,
    0x1.af5cc20aab65p-26,
    0x1.1f2b2453cfb83p-29,
};

// Writes e^x as 2^n (1 + wide result), for |x| <= 800.
LS_FN f64 SplitExp(f64 x, f64 x_lo, i32& n, f64& lo) {
  const f64 multiple = RoundF64(x * 0x1.71547652b82fep0);
  n = static_cast<i32>(multiple);
  f64 r_lo;
  const f64 r = WideSum(FmaF64(multiple, -kLn2, x), FmaF64(multiple, -kLn2Lo, x_lo), r_lo);
  return WideOrderedSum(r, FmaF64(r * r, HornerF64(kExpCoefficients, 11, r), r_lo), lo);
}

// 2^shift e^x for any wide x.
LS_FN f64 ShiftedExp(f64 x, f64 x_lo, i32 shift) {
  if (!(AbsF64(x) <= 800.0)) return x < 0.0 ? 0.0 : x * PositiveInfinityF64();
  i32 n;
  f64 lo;
  const f64 m = SplitExp(x, x_lo, n, lo);
  return TimesPowerOfTwo(WideAdd(1.0, 0.0, m, lo, lo), n + shift);
}

// e^x - 1 for |x| <= 700.
LS_FN f64 WideExpm1(f64 x, f64& lo) {
  i32 n;
  f64 m_lo;
  const f64 m = SplitExp(x, 0.0, n, m_lo);
  const f64 scale = PowerOfTwoF64(n);
  const f64 offset = WideSum(scale, -1.0, lo);
  return WideAdd(offset, lo, scale * m, scale * m_lo, lo);
}

LS_FN f64 ExpF64(f64 x) { return ShiftedExp(x, 0.0, 0); }

LS_FN f64 Expm1F64(f64 x) {
  if (x == 0.0) return x;
  if (!(AbsF64(x) <= 700.0)) return ExpF64(x) - 1.0;
  f64 lo;
  return WideExpm1(x, lo);
}

LS_FN f64 SigmoidF64(f64 x) {
  if (x > 40.0) return 1.0;
  if (!(x > -40.0)) return ExpF64(x);
  f64 lo;
  const f64 m = WideExpm1(-x, lo);
  const f64 divisor = WideAdd(2.0, 0.0, m, lo, lo);
  return WideDivide(1.0, 0.0, divisor, lo, lo);
}

// (m + m / (m + 1)) / 2 with m = e^|x| - 1.
LS_FN f64 SinhF64(f64 x) {
  const f64 a = AbsF64(x);
  if (!(a >= 0x1p-28)) return x;
  if (a > 40.0) return TimesSignOf(ShiftedExp(a, 0.0, -1), x);
  f64 m_lo, lo;
  const f64 m = WideExpm1(a, m_lo);
  const f64 e = WideAdd(1.0, 0.0, m, m_lo, lo);
  const f64 ratio = WideDivide(m, m_lo, e, lo, lo);
  return TimesSignOf(0.5 * WideAdd(m, m_lo, ratio, lo, lo), x);
}

LS_FN f64 CoshF64(f64 x) {
  const f64 a = AbsF64(x);
  if (!(a <= 40.0)) return ShiftedExp(a, 0.0, -1);
  f64 e_lo, lo;
  const f64 m = WideExpm1(a, lo);
  const f64 e = WideAdd(1.0, 0.0, m, lo, e_lo);
  const f64 inverse = WideDivide(1.0, 0.0, e, e_lo, lo);
  return 0.5 * WideAdd(e, e_lo, inverse, lo, lo);
}

LS_FN f64 TanhF64(f64 x) {
  const f64 a = AbsF64(x);
  if (!(a >= 0x1p-28)) return x;
  if (a > 20.0) return TimesSignOf(1.0, x);
  f64 m_lo, lo;
  const f64 m = WideExpm1(a + a, m_lo);
  const f64 divisor = WideAdd(2.0, 0.0, m, m_lo, lo);
  return TimesSignOf(WideDivide(m, m_lo, divisor, lo, lo), x);
}

// erf(x) / x - 1 as a polynomial in x^2, for |x| <= 1.
LS_TABLE f64 kErfCoefficients[] = {
    0x1.06eba8214db69p-3,  -0x1.812746b037a27p-2,  0x1.ce2f21a045b8ep-4,  -0x1.b82ce31366501p-6,
    0x1.565bcd2fa8b84p-8,  -0x1.c02db9e18374cp-11, 0x1.f9a3cf8b2c11ap-14, -0x1.f4dec34486ffp-17,
    0x1.ba821efbcd453p-20, -0x1.64718fdb3b5abp-23, 0x1.181477aac9304p-26, -0x1.e4956b39fec99p-30,
    0x1.6831b18137d05p-33,
};

// erfc(x) e^(x^2) as a polynomial in (x - 1) / (x + 3), for x in [1, 6].
LS_TABLE f64 kErfcCoefficients[] = {
    0x1.b5d8780f956b2p-2,  -0x1.17c4e3f17c081p0,  0x1.60896c86eca0bp0,   -0x1.39364125c2b86p0,
    0x1.72a53556a5363p-1,  -0x1.caa4bb9aebefap-3, -0x1.6e7ead9fa4bdap-6, 0x1.5d24b326d889dp-5,
    -0x1.0e1fafa13b78dp-9, -0x1.207db8e83fa62p-7, 0x1.20038bcba071cp-10, 0x1.5b3ae69ccc97ep-10,
};

LS_FN f64 ErfF64(f64 x) {
  const f64 a = AbsF64(x);
  if (!(a >= 1.0)) return FmaF64(HornerF64(kErfCoefficients, 13, x * x), x, x);
  if (a > 6.0) return TimesSignOf(1.0, x);
  f64 lo;
  const f64 exponent = WideMultiply(-a, 0.0, a, 0.0, lo);
  const f64 p = HornerF64(kErfcCoefficients, 12, (a - 1.0) / (a + 3.0));
  return TimesSignOf(FmaF64(-p, ShiftedExp(exponent, lo, 0), 1.0), x);
}

// (2 atanh(s) - 2s - 2s^3 / 3) / s^5 as a polynomial in s^2, for |s| <= 3 - sqrt(8).
LS_TABLE f64 kLogCoefficients[] = {
    0x1.9999999999996p-2, 0x1.2492492492f51p-2, 0x1.c71c71c5968c7p-3, 0x1.745d182959ccep-3,
    0x1.3b1364c7f69b8p-3, 0x1.11206f7026232p-3, 0x1.de3d6407e6a56p-4, 0x1.eac635819eaf3p-4,
};

// log(2^shift x) for finite x > 0. Pow multiplies the error by up to 745, so the first two terms
// of the series are wide.
LS_FN f64 WideLog(f64 x, f64 x_lo, i32 shift, f64& lo) {
  // x = 2^n m, with m between the square roots of 1/2 and 2.
  const bool denormal = x < 0x1p-1022;
  const u64 bits = BitsOfF64(denormal ? x * 0x1p52 : x) + (0x3ff0000000000000 - 0x3fe6a09e667f3bcd);
  const i32 n = static_cast<i32>(bits >> 52) - (denormal ? 1075 : 1023);
  const f64 m = TimesPowerOfTwo(x, -n);
  const f64 m_lo = TimesPowerOfTwo(x_lo, -n);
  // log(m) = 2 atanh(s) with s = (m - 1) / (m + 1).
  f64 below_lo, s_lo, z_lo;
  const f64 below = WideSum(m - 1.0, m_lo, below_lo);
  const f64 above = WideAdd(1.0, 0.0, m, m_lo, lo);
  const f64 s = WideDivide(below, below_lo, above, lo, s_lo);
  const f64 z = WideMultiply(s, s_lo, s, s_lo, z_lo);
  f64 sum = WideMultiply(z, z_lo, HornerF64(kLogCoefficients, 8, z), 0.0, lo);
  sum = WideAdd(0x1.5555555555555p-1, 0x1.5555555555555p-55, sum, lo, lo);
  sum = WideMultiply(z, z_lo, sum, lo, lo);
  sum = WideAdd(2.0, 0.0, sum, lo, lo);
  sum = WideMultiply(s, s_lo, sum, lo, lo);
  f64 whole_lo;
  const f64 whole = WideMultiply(static_cast<f64>(n + shift), 0.0, kLn2, kLn2Lo, whole_lo);
  return WideAdd(whole, whole_lo, sum, lo, lo);
}

LS_FN f64 LogF64(f64 x) {
  if (x <= 0.0) return x == 0.0 ? -PositiveInfinityF64() : InvalidResultF64();
  if (!(x < PositiveInfinityF64())) return x;
  f64 lo;
  return WideLog(x, 0.0, 0, lo);
}

LS_FN f64 Log1pF64(f64 x) {
  if (x <= -1.0) return x == -1.0 ? -PositiveInfinityF64() : InvalidResultF64();
  if (AbsF64(x) < 0x1p-54 || !(x < PositiveInfinityF64())) return x;
  f64 lo;
  const f64 sum = x > 1.0 ? WideOrderedSum(x, 1.0, lo) : WideOrderedSum(1.0, x, lo);
  return WideLog(sum, lo, 0, lo);
}

// log(a + sqrt(a^2 + offset)) for finite a > 0, with an offset of 1 or -1.
LS_FN f64 LogOfSumWithRoot(f64 a, f64 offset) {
  f64 lo;
  if (a > 0x1p32) return WideLog(a, 0.0, 1, lo);
  f64 sum = WideMultiply(a, 0.0, a, 0.0, lo);
  sum = WideAdd(offset, 0.0, sum, lo, lo);
  sum = WideSqrt(sum, lo, lo);
  sum = WideAdd(a, 0.0, sum, lo, lo);
  return WideLog(sum, lo, 0, lo);
}

LS_FN f64 AsinhF64(f64 x) {
  const f64 a = AbsF64(x);
  if (a < 0x1p-28 || !(a < PositiveInfinityF64())) return x;
  return TimesSignOf(LogOfSumWithRoot(a, 1.0), x);
}

LS_FN f64 AcoshF64(f64 x) {
  if (x < 1.0) return InvalidResultF64();
  return x < PositiveInfinityF64() ? LogOfSumWithRoot(x, -1.0) : x;
}

LS_FN f64 AtanhF64(f64 x) {
  const f64 a = AbsF64(x);
  if (a < 0x1p-28) return x;
  if (!(a < 1.0)) return a == 1.0 ? x * PositiveInfinityF64() : InvalidResultF64();
  f64 above_lo, lo;
  const f64 above = WideOrderedSum(1.0, a, above_lo);
  const f64 below = WideOrderedSum(1.0, -a, lo);
  const f64 ratio = WideDivide(above, above_lo, below, lo, lo);
  return TimesSignOf(0.5 * WideLog(ratio, lo, 0, lo), x);
}

LS_FN f64 PowF64(f64 x, f64 y) {
  if (y == 0.0 || x == 1.0) return 1.0;
  if (x != x || y != y) return InvalidResultF64();
  const f64 a = AbsF64(x);
  const bool integer = TruncF64(y) == y;
  const bool odd = integer && TruncF64(0.5 * y) != 0.5 * y;
  f64 magnitude;
  if (a == 0.0 || a == PositiveInfinityF64()) {
    magnitude = (a == 0.0) == (y < 0.0) ? PositiveInfinityF64() : 0.0;
  } else if (x < 0.0 && !integer) {
    return InvalidResultF64();
  } else if (a == 1.0) {
    magnitude = 1.0;
  } else {
    f64 lo;
    const f64 logarithm = WideLog(a, 0.0, 0, lo);
    // Not WideMultiply, which would turn an infinite product into NaN.
    const f64 product = y * logarithm;
    magnitude = ShiftedExp(product, FmaF64(y, lo, FmaF64(y, logarithm, -product)), 0);
  }
  return odd ? TimesSignOf(magnitude, x) : magnitude;
}

LS_FN f32 Expm1F32(f32 x) { return static_cast<f32>(Expm1F64(x)); }

LS_FN f32 Log1pF32(f32 x) { return static_cast<f32>(Log1pF64(x)); }

LS_FN f32 SinhF32(f32 x) { return static_cast<f32>(SinhF64(x)); }

LS_FN f32 CoshF32(f32 x) { return static_cast<f32>(CoshF64(x)); }

LS_FN f32 AsinhF32(f32 x) { return static_cast<f32>(AsinhF64(x)); }

LS_FN f32 AcoshF32(f32 x) { return static_cast<f32>(AcoshF64(x)); }

LS_FN f32 AtanhF32(f32 x) { return static_cast<f32>(AtanhF64(x)); }

LS_FN f32 PowF32(f32 x, f32 y) { return static_cast<f32>(PowF64(x, y)); }

}  // namespace lockstep::math

#endif  // LOCKSTEP_COMPILER_MATH_EXPONENTIAL_H_
