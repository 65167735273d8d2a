// Pointwise ops that are defined in terms of the primitive ones.

#include <limits>
#include <numbers>

#include "compiler/ir/ops/tables.h"

namespace lockstep {
namespace {

using Spec = AttrSpec;

OpDef Activation(const char* name, Expr (*define)(Expr x, const Attrs& attrs),
                 std::vector<Spec> attrs = {}, GradientFn gradient = nullptr) {
  return FloatComposite(
      name, 1, 1, std::move(attrs),
      [define](const Exprs& in, const Attrs& a) -> Exprs { return {define(in[0], a)}; },
      std::move(gradient));
}

// NaN passes through, and the upper bound wins where the bounds cross.
Expr Clamp(Expr x, Expr low, Expr high) {
  const Expr raised = Where(x < low, low, x);
  return Where(raised > high, high, raised);
}

Expr HardSigmoid(Expr x, double alpha, double beta) {
  return Clamp(x * alpha + beta, ScalarLike(x, 0), ScalarLike(x, 1));
}

Expr Gelu(Expr x, const Attrs& attrs) {
  if (attrs.Text("approximate") == "none")
    return x * 0.5 * (Apply("erf", x * (std::numbers::sqrt2 / 2)) + 1);
  const Expr inner = (x + x * x * x * 0.044715) * (std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return x * 0.5 * (Apply("tanh", inner) + 1);
}

// Whether truncated division rounded the other way from floor division.
Expr RoundedUp(Expr remainder, Expr divisor) {
  return Apply("ne", remainder, 0) & Apply("ne", remainder < 0, divisor < 0);
}

Exprs Mod(const Exprs& in, const Attrs&) {
  const Expr remainder = Apply("rem", in[0], in[1]);
  return {Where(RoundedUp(remainder, in[1]), remainder + in[1], remainder)};
}

Exprs FloorDiv(const Exprs& in, const Attrs&) {
  const Expr quotient = in[0] / in[1];
  if (IsFloat(quotient.dtype())) return {Apply("floor", quotient)};
  return {Where(RoundedUp(Apply("rem", in[0], in[1]), in[1]), quotient - 1, quotient)};
}

}  // namespace

std::vector<OpDef> ActivationOps() {
  using A = const Attrs&;
  using In = const Exprs&;
  using P = const Backprop&;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return {
      {.name = "square",
       .accepts = Accepts::kNumbers,
       .decompose = [](In in, A) { return Exprs{in[0] * in[0]}; }},
      {.name = "isnan",
       .accepts = Accepts::kFloats,
       .decompose = [](In in, A) { return Exprs{Apply("ne", in[0], in[0])}; }},
      {.name = "isinf",
       .accepts = Accepts::kFloats,
       .decompose = [](In in, A) { return Exprs{Equal(Apply("abs", in[0]), +kInfinity)}; }},
      // The result has the sign of the divisor.
      {.name = "mod",
       .min_operands = 2,
       .accepts = Accepts::kNumbers,
       .widens = true,
       .decompose = Mod},
      {.name = "floordiv",
       .min_operands = 2,
       .accepts = Accepts::kNumbers,
       .widens = true,
       .decompose = FloorDiv},
      {.name = "clamp",
       .min_operands = 3,
       .accepts = Accepts::kNumbers,
       .decompose = [](In in, A) { return Exprs{Clamp(in[0], in[1], in[2])}; }},
      {.name = "relu",
       .accepts = Accepts::kNumbers,
       .decompose = [](In in, A) { return Exprs{Apply("maximum", in[0], 0)}; },
       .gradient = [](P p) { return Exprs{Where(p.out <= 0, 0, p.grad)}; }},
      Within(Domain::kPositive, Activation("reciprocal", [](Expr x, A) { return 1 / x; })),
      Within(Domain::kPositive,
             Activation("rsqrt", [](Expr x, A) { return 1 / Apply("sqrt", x); })),
      Activation("leaky_relu", [](Expr x, A a) { return Where(x > 0, x, x * a.Real("alpha")); },
                 {Spec::Real("alpha", 0.01)}),
      // The inner select keeps the unused branch finite, so that its gradient is 0 and not NaN.
      Activation("elu",
                 [](Expr x, A a) {
                   return Where(x > 0, x, Apply("expm1", Where(x > 0, 0, x)) * a.Real("alpha"));
                 },
                 {Spec::Real("alpha", 1)}),
      Activation("gelu", Gelu, {Spec::Choice("approximate", {"none", "tanh"})}),
      Activation("silu", [](Expr x, A) { return x * Apply("sigmoid", x); }),
      Activation(
          "softplus",
          [](Expr x, A) {
            return Apply("maximum", x, 0) + Apply("log1p", Apply("exp", -Apply("abs", x)));
          },
          {}, [](P p) { return Exprs{p.grad * Apply("sigmoid", p.in[0])}; }),
      Activation("mish", [](Expr x, A) { return x * Apply("tanh", Apply("softplus", x)); }),
      Activation("hardsigmoid",
                 [](Expr x, A a) { return HardSigmoid(x, a.Real("alpha"), a.Real("beta")); },
                 {Spec::Real("alpha", 1.0 / 6), Spec::Real("beta", 0.5)}),
      Activation("hardswish", [](Expr x, A) { return x * HardSigmoid(x, 1.0 / 6, 0.5); }),
  };
}

}  // namespace lockstep
