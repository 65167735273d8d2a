// Arithmetic, comparisons, casts and activations.

#include <limits>

#include "compiler/base/names.h"
#include "compiler/onnx/rules/rules.h"
#include "compiler/onnx/stand_ins.h"

namespace lockstep::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Items Plain(Call& c, const char* op) { return {c.builder().Op(op, c.AllIn())}; }

Items StandInCall(Call& c) { return Plain(c, OpOfStandIn(c.op()).c_str()); }

// Before opset 7 the second operand could be lined up with any axis of the first.
Expr SecondOperand(Call& c) {
  const Expr a = c.In(0), b = c.In(1);
  if (c.opset() >= 7) return b;
  const bool broadcasts = c.Flag("broadcast");
  if (!c.Given("axis") || !broadcasts) return b;
  const int after = a.rank() - c.Axis(c.Int("axis"), a.rank()) - b.rank();
  if (!c.Require(after >= 0, "the second input does not fit at that axis")) return b;
  return Reshape(b, Joined(b.shape(), Shape(after, 1)));
}

Items Binary(Call& c, const char* op) { return {Apply(op, c.In(0), SecondOperand(c))}; }

Expr Chained(Call& c, const char* op) {
  Expr result = c.In(0);
  for (int i = 1; i < c.inputs(); ++i) result = Apply(op, result, c.In(i));
  return result;
}

Items Variadic(Call& c, const char* op) { return {Chained(c, op)}; }

Items Pow(Call& c) {
  const Expr x = c.In(0), y = SecondOperand(c);
  if (x.dtype() == y.dtype()) return {Apply("pow", x, y)};
  DType common = IsFloat(x.dtype()) ? DType::kF32 : DType::kF64;
  if (x.dtype() == DType::kF64 || y.dtype() == DType::kF64) common = DType::kF64;
  if (!IsFloat(x.dtype()) && !IsFloat(y.dtype())) common = DType::kI64;
  const Expr exponent = Cast(y, common);
  Expr power = Apply("pow", Cast(x, common), exponent);
  if (!IsFloat(x.dtype()) && IsFloat(common)) {
    // A whole power that came out one ULP low must not be truncated to the integer below.
    power = Where(Equal(exponent, Apply("abs", Apply("trunc", exponent))), Apply("round", power),
                  power);
  }
  return {Cast(power, x.dtype())};
}

Items Erf(Call& c) {
  const Expr x = c.In(0);
  return {Cast(Apply("erf", IsFloat(x.dtype()) ? x : Cast(x, DType::kF64)), x.dtype())};
}

Items IsInf(Call& c) {
  const Expr x = c.In(0);
  const bool negative = c.Flag("detect_negative", true), positive = c.Flag("detect_positive", true);
  if (negative && positive) return {Apply("isinf", x)};
  if (!negative && !positive) return {Full(c.builder(), {DType::kBool, x.shape()}, 0)};
  return {Equal(x, negative ? -kInfinity : kInfinity)};
}

Items Clip(Call& c) {
  const Expr x = c.In(0);
  const auto bound = [&](const char* name, int input) -> std::optional<Expr> {
    if (c.opset() < 11 && c.Given(name)) return ScalarLike(x, c.Real(name));
    if (c.opset() >= 11 && c.Has(input)) return AsScalar(c.In(input));
    return std::nullopt;
  };
  const std::optional<Expr> low = bound("min", 1), high = bound("max", 2);
  if (low && high) return {c.builder().Op("clamp", {x, *low, *high})};
  return {low ? Apply("maximum", x, *low) : high ? Apply("minimum", x, *high) : x};
}

Items CastTo(Call& c, DType dtype) {
  // Both concern only 8-bit floats.
  c.Ignore("saturate");
  c.Ignore("round_mode");
  return {Cast(c.In(0), dtype)};
}

Items CastRule(Call& c) {
  if (c.opset() >= 6) return CastTo(c, c.Type("to"));
  const std::string name = c.Text("to");
  for (DType dtype : kAllDTypes) {
    if (name == NameOfCode(CodeOf(dtype))) return CastTo(c, dtype);
  }
  c.Supports(false, "element type " + Quoted(name));
  return {};
}

Items PRelu(Call& c) {
  const Expr x = c.In(0);
  Expr slope = c.In(1);
  // Before broadcasting came, a vector held one slope for each channel.
  if (c.opset() < 7 && slope.rank() == 1 && x.rank() > 1) slope = AlongAxis(slope, 1, x.rank());
  return {Where(x < 0, x * slope, x)};
}

Expr Elu(Expr x, double alpha) { return Apply("elu", x, {{"alpha", alpha}}); }

Expr Selu(Call& c, Expr x) {
  const bool first = c.opset() < 6;
  return Elu(x, c.Real("alpha", first ? 1.6732F : 1.67326319F)) *
         c.Real("gamma", first ? 1.0507F : 1.05070102F);
}

Expr Celu(Call& c, Expr x) {
  const double alpha = c.Real("alpha", 1);
  return Where(x > 0, x, Apply("expm1", Apply("minimum", x, 0) / alpha) * alpha);
}

Expr Swish(Call& c, Expr x) {
  const double alpha = c.Real("alpha", 1);
  return alpha == 1 ? Apply("silu", x) : x * Apply("sigmoid", x * alpha);
}

Expr Softsign(Call&, Expr x) { return x / (Apply("abs", x) + 1); }

Expr Shrink(Call& c, Expr input) {
  const Expr x = IsFloat(input.dtype()) ? input : Cast(input, DType::kF64);
  const double bias = c.Real("bias", 0), lambda = c.Real("lambd", 0.5F);
  return Where(x < -lambda, x + bias, Where(x > lambda, x - bias, 0));
}

Expr ThresholdedRelu(Call& c, Expr x) { return Where(x > c.Real("alpha", 1), x, 0); }

Items HardSigmoid(Call& c) {
  return {Apply("hardsigmoid", c.In(0),
                {{"alpha", c.Real("alpha", 0.2F)}, {"beta", c.Real("beta", 0.5F)}})};
}

Items BitShift(Call& c) {
  c.Require(c.Given("direction"), "attribute 'direction' is missing");
  return Plain(c, c.Choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? "shl" : "shr");
}

}  // namespace

Rules ElementwiseRules() {
  Rules rules = {
      {"Abs", As<Plain, "abs">},
      {"Acos", As<Plain, "acos">},
      {"Acosh", As<Plain, "acosh">},
      {"Add", As<Binary, "add">},
      {"And", As<Binary, "and">},
      {"Asin", As<Plain, "asin">},
      {"Asinh", As<Plain, "asinh">},
      {"Atan", As<Plain, "atan">},
      {"Atanh", As<Plain, "atanh">},
      {"BitShift", BitShift},
      {"BitwiseAnd", As<Plain, "and">},
      {"BitwiseNot", As<Plain, "not">},
      {"BitwiseOr", As<Plain, "or">},
      {"BitwiseXor", As<Plain, "xor">},
      {"Cast", CastRule},
      {"CastLike", [](Call& c) { return CastTo(c, c.In(1).dtype()); }},
      {"Ceil", As<Plain, "ceil">},
      {"Celu", RoundedOnce<Celu>},
      {"Clip", Clip},
      {"Cos", As<Plain, "cos">},
      {"Cosh", As<Plain, "cosh">},
      {"Div", As<Binary, "div">},
      {"Elu", [](Call& c) { return Items{Elu(c.In(0), c.Real("alpha", 1))}; }},
      {"Equal", As<Binary, "eq">},
      {"Erf", Erf},
      {"Exp", As<Plain, "exp">},
      {"Floor", As<Plain, "floor">},
      {"Gelu",
       [](Call& c) {
         return Items{Apply("gelu", c.In(0), {{"approximate", c.Text("approximate", "none")}})};
       }},
      {"Greater", As<Binary, "gt">},
      {"GreaterOrEqual", As<Plain, "ge">},
      {"HardSigmoid", HardSigmoid},
      {"HardSwish", As<Plain, "hardswish">},
      {"IsInf", IsInf},
      {"IsNaN", As<Plain, "isnan">},
      {"LeakyRelu",
       [](Call& c) {
         return Items{Apply("leaky_relu", c.In(0), {{"alpha", c.Real("alpha", 0.01F)}})};
       }},
      {"Less", As<Binary, "lt">},
      {"LessOrEqual", As<Plain, "le">},
      {"Log", As<Plain, "log">},
      {"Max", As<Variadic, "maximum">},
      {"Mean", [](Call& c) { return Items{Chained(c, "add") / c.inputs()}; }},
      {"Min", As<Variadic, "minimum">},
      {"Mish", As<Plain, "mish">},
      {"Mod", [](Call& c) { return Plain(c, c.Flag("fmod") ? "rem" : "mod"); }},
      {"Mul", As<Binary, "mul">},
      {"Neg", As<Plain, "neg">},
      {"Not", As<Plain, "not">},
      {"Or", As<Binary, "or">},
      {"PRelu", PRelu},
      {"Pow", Pow},
      {"Reciprocal", As<Plain, "reciprocal">},
      {"Relu", As<Plain, "relu">},
      {"Round", As<Plain, "round">},
      {"Selu", RoundedOnce<Selu>},
      {"Shrink", RoundedOnce<Shrink>},
      {"Sigmoid", As<Plain, "sigmoid">},
      {"Sign", As<Plain, "sign">},
      {"Sin", As<Plain, "sin">},
      {"Sinh", As<Plain, "sinh">},
      {"Softplus", As<Plain, "softplus">},
      {"Softsign", RoundedOnce<Softsign>},
      {"Sqrt", As<Plain, "sqrt">},
      {"Sub", As<Binary, "sub">},
      {"Sum", As<Variadic, "add">},
      {"Swish", RoundedOnce<Swish>},
      {"Tan", As<Plain, "tan">},
      {"Tanh", As<Plain, "tanh">},
      {"ThresholdedRelu", RoundedOnce<ThresholdedRelu>},
      {"Where", As<Plain, "where">},
      {"Xor", As<Binary, "xor">},
  };
  for (const OpDef& op : BuiltinOps()) {
    if (op.stand_in == nullptr) continue;
    for (DType dtype : {DType::kF32, DType::kF64})
      rules.emplace_back(absl::StrCat(kOwnDomain, "::", StandInName(op, dtype)), StandInCall);
  }
  return rules;
}

}  // namespace lockstep::onnx
