// The primitive pointwise ops, with their gradients, domains and stand-ins.

#include <numbers>

#include "compiler/ir/ops/tables.h"

namespace lockstep {
namespace {

absl::StatusOr<TensorType> InferPointwise(const OpDef& op, const Types& in, const Attrs& attrs) {
  const bool selects = op.scalar == ScalarOp::kWhere;
  if (selects && in[0].dtype != DType::kBool) return Invalid("the condition must be bool");
  TensorType result = {in.back().dtype, in[0].shape};
  for (size_t i = 0; i < in.size(); ++i) {
    if (in[i].dtype != result.dtype && !(selects && i == 0))
      return Invalid("operands must have the same dtype; use cast");
    if (in[i].shape == result.shape) continue;
    std::optional<Shape> shape = Broadcast(result.shape, in[i].shape);
    if (!shape) return Invalid("the shapes do not broadcast");
    result.shape = *std::move(shape);
  }
  if (IsComparison(op.scalar)) result.dtype = DType::kBool;
  if (op.scalar == ScalarOp::kCast) result.dtype = attrs.Type("dtype");
  return result;
}

OpDef Pointwise(const char* name, ScalarOp scalar, Accepts accepts, GradientFn gradient = nullptr) {
  return {.name = name,
          .kind = OpKind::kPointwise,
          .min_operands = Arity(scalar),
          .accepts = accepts,
          .scalar = scalar,
          .infer = InferPointwise,
          .gradient = std::move(gradient)};
}

// The gradient of y = f(x), given that of y as g.
OpDef Unary(const char* name, ScalarOp scalar, Expr (*rule)(Expr g, Expr x, Expr y),
            Accepts accepts = Accepts::kFloats) {
  return Pointwise(name, scalar, accepts,
                   [rule](const Backprop& p) -> Exprs { return {rule(p.grad, p.in[0], p.out)}; });
}

OpDef WithStandIn(Expr (*stand_in)(const Exprs&), OpDef op) {
  op.stand_in = stand_in;
  return op;
}

Expr Sqrt(Expr x) { return Apply("sqrt", x); }

// Ties share the gradient.
Exprs ExtremumGradient(const Backprop& p) {
  const Expr share = Where(Equal(p.in[0], p.in[1]), p.grad * 0.5, p.grad);
  return {Where(Equal(p.in[0], p.out), share, 0), Where(Equal(p.in[1], p.out), share, 0)};
}

Exprs PowGradient(const Backprop& p) {
  const Expr x = p.in[0], y = p.in[1];
  return {Where(Equal(y, 0), 0, p.grad * (y * Apply("pow", x, y - 1))),
          Where(Equal(x, 0) & (y >= 0), 0, p.grad * (p.out * Apply("log", x)))};
}

Exprs Atan2Gradient(const Backprop& p) {
  const Expr scaled = p.grad / (p.in[0] * p.in[0] + p.in[1] * p.in[1]);
  return {scaled * p.in[1], -scaled * p.in[0]};
}

Expr Expm1StandIn(const Exprs& in) {
  return Apply("tanh", in[0] * 0.5) * (Apply("exp", in[0]) + 1);
}

// The quotient undoes the rounding of 1 + x.
Expr Log1pStandIn(const Exprs& in) {
  const Expr x = in[0], sum = x + 1, kept = sum - 1, log = Apply("log", sum);
  return Where(Equal(kept, 0), x, Where(Equal(kept, x), log, log * (x / kept)));
}

Expr HasSignBit(Expr x) { return (x < 0) | (1 / x < 0); }

Expr Atan2StandIn(const Exprs& in) {
  const Expr y = in[0], x = in[1], rise = Apply("abs", y), run = Apply("abs", x);
  const Expr acute = Apply("atan", Where(Equal(rise, run), Apply("sign", rise), rise / run));
  const Expr angle = Where(HasSignBit(x), std::numbers::pi - acute, acute);
  return angle * Where(HasSignBit(y), ScalarLike(y, -1), 1);
}

// In f64 this rounds twice.
Expr FmaStandIn(const Exprs& in) {
  return Cast(Cast(in[0], DType::kF64) * Cast(in[1], DType::kF64) + Cast(in[2], DType::kF64),
              in[0].dtype());
}

}  // namespace

std::vector<OpDef> PointwiseOps() {
  using enum ScalarOp;
  using enum Accepts;
  using enum Domain;
  using P = const Backprop&;
  OpDef cast = Unary("cast", kCast, [](Expr g, Expr x, Expr) { return Cast(g, x.dtype()); }, kAny);
  cast.attrs = {AttrSpec::Required("dtype", AttrSpec::Kind::kDType)};
  return {
      cast,
      Unary(
          "clone", kCopy, [](Expr g, Expr, Expr) { return g; }, kAny),
      Pointwise("detach", kCopy, kAny),
      Unary(
          "neg", kNeg, [](Expr g, Expr, Expr) { return -g; }, kNumbers),
      Unary(
          "abs", kAbs, [](Expr g, Expr x, Expr) { return g * Apply("sign", x); }, kNumbers),
      Pointwise("sign", kSign, kNumbers),
      Pointwise("not", kNot, kIntegersAndBool),
      Pointwise("floor", kFloor, kFloats),
      Pointwise("ceil", kCeil, kFloats),
      Pointwise("trunc", kTrunc, kFloats),
      Pointwise("round", kRound, kFloats),
      Within(kPositive, Unary("sqrt", kSqrt, [](Expr g, Expr, Expr y) { return g / (y * 2); })),
      Unary("exp", kExp, [](Expr g, Expr, Expr y) { return g * y; }),
      WithStandIn(Expm1StandIn,
                  Unary("expm1", kExpm1, [](Expr g, Expr, Expr y) { return g * (y + 1); })),
      Within(kPositive, Unary("log", kLog, [](Expr g, Expr x, Expr) { return g / x; })),
      WithStandIn(Log1pStandIn,
                  Within(kPositive,
                         Unary("log1p", kLog1p, [](Expr g, Expr x, Expr) { return g / (x + 1); }))),
      Unary("sigmoid", kSigmoid, [](Expr g, Expr, Expr y) { return g * (1 - y) * y; }),
      Unary("tanh", kTanh, [](Expr g, Expr, Expr y) { return g * (1 - y * y); }),
      Unary("erf", kErf,
            [](Expr g, Expr x, Expr) {
              return g * (Apply("exp", -(x * x)) * (2 * std::numbers::inv_sqrtpi));
            }),
      Unary("sin", kSin, [](Expr g, Expr x, Expr) { return g * Apply("cos", x); }),
      Unary("cos", kCos, [](Expr g, Expr x, Expr) { return g * -Apply("sin", x); }),
      Unary("tan", kTan, [](Expr g, Expr, Expr y) { return g * (1 + y * y); }),
      Within(kWithinOne,
             Unary("asin", kAsin, [](Expr g, Expr x, Expr) { return g / Sqrt(1 - x * x); })),
      Within(kWithinOne,
             Unary("acos", kAcos, [](Expr g, Expr x, Expr) { return -g / Sqrt(1 - x * x); })),
      Unary("atan", kAtan, [](Expr g, Expr x, Expr) { return g / (1 + x * x); }),
      Unary("sinh", kSinh, [](Expr g, Expr x, Expr) { return g * Apply("cosh", x); }),
      Unary("cosh", kCosh, [](Expr g, Expr x, Expr) { return g * Apply("sinh", x); }),
      Unary("asinh", kAsinh, [](Expr g, Expr x, Expr) { return g / Sqrt(x * x + 1); }),
      Within(kAboveOne,
             Unary("acosh", kAcosh, [](Expr g, Expr x, Expr) { return g / Sqrt(x * x - 1); })),
      Within(kWithinOne,
             Unary("atanh", kAtanh, [](Expr g, Expr x, Expr) { return g / (1 - x * x); })),
      Pointwise("add", kAdd, kNumbers, [](P p) { return Exprs{p.grad, p.grad}; }),
      Pointwise("sub", kSub, kNumbers, [](P p) { return Exprs{p.grad, -p.grad}; }),
      Pointwise("mul", kMul, kNumbers,
                [](P p) { return Exprs{p.grad * p.in[1], p.grad * p.in[0]}; }),
      // On integers, div and rem truncate towards zero.
      Pointwise("div", kDiv, kNumbers,
                [](P p) { return Exprs{p.grad / p.in[1], -p.grad * (p.out / p.in[1])}; }),
      Pointwise("rem", kRem, kNumbers,
                [](P p) { return Exprs{p.grad, -p.grad * Apply("trunc", p.in[0] / p.in[1])}; }),
      Pointwise("minimum", kMin, kAny, ExtremumGradient),
      Pointwise("maximum", kMax, kAny, ExtremumGradient),
      Within(kPositive, Pointwise("pow", kPow, kNumbers, PowGradient)),
      WithStandIn(Atan2StandIn, Pointwise("atan2", kAtan2, kFloats, Atan2Gradient)),
      Pointwise("and", kAnd, kIntegersAndBool),
      Pointwise("or", kOr, kIntegersAndBool),
      Pointwise("xor", kXor, kIntegersAndBool),
      Pointwise("shl", kShl, kIntegers),
      Pointwise("shr", kShr, kIntegers),
      Pointwise("eq", kEq, kAny),
      Pointwise("ne", kNe, kAny),
      Pointwise("lt", kLt, kAny),
      Pointwise("le", kLe, kAny),
      Pointwise("gt", kGt, kAny),
      Pointwise("ge", kGe, kAny),
      Pointwise(
          "where", kWhere, kAny,
          [](P p) { return Exprs{{}, Where(p.in[0], p.grad, 0), Where(p.in[0], 0, p.grad)}; }),
      WithStandIn(FmaStandIn,
                  Pointwise("fma", kFma, kFloats,
                            [](P p) { return Exprs{p.grad * p.in[1], p.grad * p.in[0], p.grad}; })),
  };
}

}  // namespace lockstep
