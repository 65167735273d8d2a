// Holds the elementary functions to the bounds in docs/math.md, against MPFR.
// ELEMENTARY_TEST_SAMPLES sets the number of random arguments for each function and type.

#include "compiler/math/elementary.h"

#include <gtest/gtest.h>
#include <mpfr.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <numbers>
#include <random>
#include <string>
#include <type_traits>
#include <vector>

#include "compiler/ir/scalar_op.h"

namespace lockstep::math {
namespace {

constexpr mpfr_prec_t kReferenceBits = 96;
constexpr f64 kInfinity = std::numeric_limits<f64>::infinity();

int ReferenceSigmoid(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  mpfr_neg(result, x, rounding);
  int inexact = mpfr_exp(result, result, rounding);
  inexact |= mpfr_add_ui(result, result, 1, rounding);
  return inexact | mpfr_ui_div(result, 1, result, rounding);
}

// A unary function ignores its second argument.
struct Function {
  const char* name;
  bool binary;
  f32 (*in_f32)(f32, f32);
  f64 (*in_f64)(f64, f64);
  int (*reference)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
  f64 f32_bound_ulps;
  f64 f64_bound_ulps;
};

template <auto InF32, auto InF64, auto Reference>
constexpr Function Unary(const char* name, f64 f32_bound_ulps, f64 f64_bound_ulps) {
  return {name,
          false,
          [](f32 x, f32) { return InF32(x); },
          [](f64 x, f64) { return InF64(x); },
          [](mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr, mpfr_rnd_t rounding) {
            return Reference(result, x, rounding);
          },
          f32_bound_ulps,
          f64_bound_ulps};
}

// The bound of an f32 function that rounds its f64 form.
constexpr f64 kRounded = 0.501;

constexpr Function kFunctions[] = {
    Unary<ExpF32, ExpF64, mpfr_exp>("Exp", 1, 1),
    Unary<Expm1F32, Expm1F64, mpfr_expm1>("Expm1", kRounded, 1.5),
    Unary<LogF32, LogF64, mpfr_log>("Log", 1.5, 1),
    Unary<Log1pF32, Log1pF64, mpfr_log1p>("Log1p", kRounded, 1),
    Unary<SigmoidF32, SigmoidF64, ReferenceSigmoid>("Sigmoid", 2.5, 1),
    Unary<TanhF32, TanhF64, mpfr_tanh>("Tanh", 3, 1.5),
    Unary<ErfF32, ErfF64, mpfr_erf>("Erf", 2, 1.5),
    Unary<SinF32, SinF64, mpfr_sin>("Sin", kRounded, 1),
    Unary<CosF32, CosF64, mpfr_cos>("Cos", kRounded, 1),
    Unary<TanF32, TanF64, mpfr_tan>("Tan", kRounded, 1.5),
    Unary<AsinF32, AsinF64, mpfr_asin>("Asin", kRounded, 1),
    Unary<AcosF32, AcosF64, mpfr_acos>("Acos", kRounded, 1),
    Unary<AtanF32, AtanF64, mpfr_atan>("Atan", kRounded, 1),
    Unary<SinhF32, SinhF64, mpfr_sinh>("Sinh", kRounded, 1.5),
    Unary<CoshF32, CoshF64, mpfr_cosh>("Cosh", kRounded, 1),
    Unary<AsinhF32, AsinhF64, mpfr_asinh>("Asinh", kRounded, 1),
    Unary<AcoshF32, AcoshF64, mpfr_acosh>("Acosh", kRounded, 1),
    Unary<AtanhF32, AtanhF64, mpfr_atanh>("Atanh", kRounded, 1),
    {"Pow", true, PowF32, PowF64, mpfr_pow, kRounded, 1.5},
    {"Atan2", true, Atan2F32, Atan2F64, mpfr_atan2, kRounded, 1},
    {"Fmod", true, FmodF32, FmodF64, mpfr_fmod, 0, 0},
};

#define LS_COUNT(Stem, name) +1
static_assert(std::size(kFunctions) == 1 LS_UNARY_ELEMENTARY_OPS(LS_COUNT)
                                           LS_BINARY_ELEMENTARY_OPS(LS_COUNT),
              "Fmod and each elementary op need a row with their error bounds");
#undef LS_COUNT

// Compares one function in type T with MPFR, and keeps the worst error.
template <typename T>
class Meter {
 public:
  explicit Meter(const Function& function) : function_(function) {}

  // With `rounded`, the result must be the correctly rounded one.
  void Check(T x, T y, bool rounded = false) {
    MPFR_DECL_INIT(first, 53);
    MPFR_DECL_INIT(second, 53);
    MPFR_DECL_INIT(truth, kReferenceBits);
    mpfr_set_d(first, x, MPFR_RNDN);
    mpfr_set_d(second, y, MPFR_RNDN);
    function_.reference(truth, first, second, MPFR_RNDN);
    const T expected = kF32 ? mpfr_get_flt(truth, MPFR_RNDN) : mpfr_get_d(truth, MPFR_RNDN);
    const T actual = kF32 ? function_.in_f32(x, y) : function_.in_f64(x, y);
    f64 ulps = kInfinity;
    if (std::isnan(expected) || std::isnan(actual)) {
      if (std::isnan(expected) && std::isnan(actual)) ulps = 0;
    } else if (std::signbit(expected) == std::signbit(actual)) {
      if (rounded || std::isinf(expected) || mpfr_zero_p(truth)) {
        if (actual == expected) ulps = 0;
      } else {
        const long exponent = std::max<long>(mpfr_get_exp(truth), Limits::min_exponent);
        mpfr_sub_d(truth, truth, actual, MPFR_RNDN);
        mpfr_mul_2si(truth, truth, Limits::digits - exponent, MPFR_RNDN);
        ulps = std::abs(mpfr_get_d(truth, MPFR_RNDA));
      }
    }
    if (ulps <= worst_ulps_) return;
    worst_ulps_ = ulps;
    std::snprintf(worst_case_, sizeof worst_case_, "%s%s(%a, %a) = %a, nearest is %a",
                  function_.name, kF32 ? "F32" : "F64", x, y, actual, expected);
  }

  void ExpectWithinBound() const {
    EXPECT_LE(worst_ulps_, kF32 ? function_.f32_bound_ulps : function_.f64_bound_ulps)
        << worst_case_;
  }

  f64 worst_ulps() const { return worst_ulps_; }

 private:
  using Limits = std::numeric_limits<T>;
  static constexpr bool kF32 = std::is_same_v<T, f32>;

  const Function& function_;
  f64 worst_ulps_ = 0;
  char worst_case_[160] = "";
};

// Where a function changes formula, saturates, overflows, underflows or cancels.
// clang-format off
constexpr f64 kHardSpots[] = {
    0x1p-54, 0x1p-28, 0.17328679514, 0.34657359028, 0.38268343237, std::numbers::sqrt2 - 1, 0.5,
    std::numbers::sqrt2 / 2, std::numbers::pi / 4, 0.875, 0.92387953251, 1, std::numbers::sqrt2, 2,
    std::numbers::sqrt2 + 1, 3, 4, 6, 10, 20, 40, 87.336544751, 88.722839053, 89, 89.415986233,
    103.97207708, 104, 700, 708.39641853226408, 709.78271289338397, 710.47586007394398,
    745.13321910194122, 800, 0x1p30, 0x1p32, 0x1p53,
    // The f32 and the f64 that lie closest to a multiple of pi / 2.
    16367173 * 0x1p72, 6381956970095103 * 0x1p797};
// clang-format on

// Draws arguments of type T from a fixed seed.
template <typename T>
class Sampler {
 public:
  T Next() {
    const f64 magnitude = Magnitude();
    return static_cast<T>(Below(2) == 0 ? magnitude : -magnitude);
  }

  T SecondFor(T x) {
    switch (Below(4)) {
      case 0: {  // Puts |x|^y anywhere between underflow and overflow.
        const f64 y = AnyExponent() / std::log2(std::abs(f64{x}));
        return static_cast<T>(x < 0 ? std::round(y) : y);
      }
      case 1:
        return static_cast<T>(x * Uniform(-4, 4));
      case 2:
        return static_cast<T>(Below(81) - 40) / 2;
      default:
        return Next();
    }
  }

 private:
  using Limits = std::numeric_limits<T>;

  int Below(int limit) { return static_cast<int>(random_() % limit); }

  f64 Uniform(f64 low, f64 high) {
    return low + (high - low) * static_cast<f64>(random_()) * 0x1p-64;
  }

  f64 AnyExponent() { return Uniform(Limits::min_exponent - Limits::digits, Limits::max_exponent); }

  f64 Near(f64 x) {
    const f64 distance = Uniform(-1, 1);
    return x + x * std::ldexp(distance, -Below(Limits::digits + 2));
  }

  f64 Magnitude() {
    const f64 significand = Uniform(1, 2);
    switch (Below(8)) {
      case 0:
      case 1:
        return std::ldexp(significand, static_cast<int>(std::floor(AnyExponent())));
      case 2:
        return std::ldexp(significand, Below(22) - 12);
      case 3:
        return Uniform(0, 1);
      case 4:
        return Uniform(0, 6);
      case 5:
        return Near(1);
      case 6:
        return Near(kHardSpots[Below(std::size(kHardSpots))]);
      default:
        return std::round(std::ldexp(significand, Below(40))) * (std::numbers::pi / 2);
    }
  }

  std::mt19937_64 random_{1};
};

template <typename T>
void CheckEdges(const Function& function) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {0,
                           Limits::infinity(),
                           Limits::quiet_NaN(),
                           Limits::denorm_min(),
                           Limits::min(),
                           Limits::max(),
                           2 / Limits::epsilon() - 1};
  for (f64 spot : kHardSpots) values.push_back(static_cast<T>(spot));
  for (size_t i = 0, count = values.size(); i < count; ++i) {
    values.push_back(std::nextafter(values[i], T{0}));
    values.push_back(std::nextafter(values[i], Limits::infinity()));
  }
  for (size_t i = 0, count = values.size(); i < count; ++i) values.push_back(-values[i]);

  const auto special = [](T x) { return x == 0 || !std::isfinite(x); };
  Meter<T> meter(function);
  for (T x : values) {
    if (function.binary) {
      for (T y : values) meter.Check(x, y, special(x) || special(y));
    } else {
      meter.Check(x, 0, special(x));
    }
  }
  meter.ExpectWithinBound();
}

template <typename T>
f64 CheckSample(const Function& function) {
  const char* setting = std::getenv("ELEMENTARY_TEST_SAMPLES");
  const int samples = setting != nullptr ? std::stoi(setting) : 10000;
  Sampler<T> sampler;
  Meter<T> meter(function);
  for (int i = 0; i < samples; ++i) {
    const T x = sampler.Next();
    meter.Check(x, function.binary ? sampler.SecondFor(x) : 0);
  }
  meter.ExpectWithinBound();
  return meter.worst_ulps();
}

TEST(ElementaryTest, SpecialValuesAreExactAndEdgesAreWithinBounds) {
  for (const Function& function : kFunctions) {
    CheckEdges<f32>(function);
    CheckEdges<f64>(function);
  }
}

TEST(ElementaryTest, RandomArgumentsAreWithinBounds) {
  for (const Function& function : kFunctions) {
    std::printf("%-8s worst ULP: f32 %.3f, f64 %.3f\n", function.name, CheckSample<f32>(function),
                CheckSample<f64>(function));
  }
}

TEST(ElementaryTest, RepresentableIntegerPowersAreExact) {
  for (f64 base = 2; base < 100; ++base) {
    f64 power = 1;
    for (int n = 0; std::abs(power) < 0x1p53; ++n, power *= -base) {
      ASSERT_EQ(PowF64(-base, n), power) << base << ", " << n;
    }
  }
  for (int n = -1074; n < 1024; ++n) ASSERT_EQ(PowF64(2, n), std::ldexp(1.0, n)) << n;
}

}  // namespace
}  // namespace lockstep::math
