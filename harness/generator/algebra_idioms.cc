// Expressions that a simplifier, a constant folder or common-subexpression elimination may rewrite.

#include "compiler/reference/scalar.h"
#include "harness/generator/attributes.h"
#include "harness/generator/idioms.h"

namespace lockstep {
namespace {

using enum Accepts;

// One number, in the forms that a compiler must see through: scalar, dense, expanded or computed.
Expr Uniform(Draft& d, Expr like, double value) {
  const DType dtype = like.dtype();
  const Bits bits = IsFloat(dtype) ? BitsFromDouble(dtype, value)
                                   : BitsFromInt(dtype, static_cast<int64_t>(value));
  if (like.elements() <= d.profile().most_elements() && d.choices().OneIn(8))
    return d.builder().Constant(Tensor::Filled(like.type(), bits));
  const Expr scalar = d.builder().ScalarBits(dtype, bits);
  if (!d.choices().OneIn(4)) return scalar;
  return d.choices().OneIn(2) ? scalar / 1 : ExpandTo(scalar, like.shape());
}

Expr EitherWay(Draft& d, const char* op, Expr x, Expr y) {
  return d.choices().OneIn(4) ? Apply(op, y, x) : Apply(op, x, y);
}

void FloatIdentity(Draft& d) {
  Choices& c = d.choices();
  const Expr x = TakeEdgy(d, {kFloats});
  const auto with = [&](const char* op, std::initializer_list<double> values) {
    EitherWay(d, op, x, Uniform(d, x, c.Pick(values)));
  };
  switch (c.Below(5)) {
    case 0:
      return with("add", {0, 0, 0, -0.0});
    case 1:
      return with("mul", {0, 1, 0, -0.0, -1, 2});
    case 2:
      return with("div", {3, 1, 2, 0.25, 7, -1, 0.1, 10, 0x1p-130, 0x1p127});
    case 3:
      return with(c.Pick({"sub", "sub", "maximum", "minimum"}), {0, -0.0});
    default:
      return with("pow", {2, 1, 0, 0.5, -1, 3});
  }
}

void IntegerIdentity(Draft& d) {
  const Expr x = TakeEdgy(d, {kIntegers});
  const char* op = d.choices().Pick({"add", "mul", "div", "rem", "mod", "floordiv", "sub", "and",
                                     "or", "xor", "shl", "shr", "pow"});
  EitherWay(d, op, x, Uniform(d, x, d.choices().Pick({0, 1, -1, 2, 8, -4, 3})));
}

void InversePair(Draft& d) {
  using Pair = std::pair<const char*, const char*>;
  const auto [inner, outer] = d.choices().Pick<Pair>({{"exp", "log"},
                                                      {"exp", "log"},
                                                      {"exp", "log"},
                                                      {"log", "exp"},
                                                      {"neg", "neg"},
                                                      {"neg", "abs"},
                                                      {"abs", "abs"},
                                                      {"not", "not"},
                                                      {"relu", "relu"},
                                                      {"square", "sqrt"},
                                                      {"sqrt", "square"},
                                                      {"sqrt", "reciprocal"},
                                                      {"reciprocal", "reciprocal"},
                                                      {"floor", "ceil"},
                                                      {"round", "round"},
                                                      {"neg", "square"},
                                                      {"expm1", "log1p"},
                                                      {"clone", "clone"},
                                                      {"softmax", "log"}});
  Apply(outer, Apply(inner, TakeEdgy(d, {d.builder().ops().Find(inner)->accepts})));
}

// An operand meets itself, its negation, or a second computation of itself.
void SelfOperation(Draft& d) {
  Choices& c = d.choices();
  Expr x = TakeEdgy(d, {kNumbers}), y = x;
  if (c.OneIn(3)) {
    const Expr factor = TakePartner(d, x);
    y = x * factor;
    x = c.OneIn(2) ? x * factor : y;
  } else if (c.OneIn(2)) {
    y = -(c.OneIn(2) ? x : TakePartner(d, x));
  }
  EitherWay(d,
            c.Pick({"sub", "add", "div", "mul", "maximum", "minimum", "eq", "ne", "le", "xor",
                    "and", "or"}),
            x, y);
}

void Selection(Draft& d) {
  Choices& c = d.choices();
  const Expr x = TakeEdgy(d, {}), y = TakePartner(d, x);
  Expr condition = c.OneIn(4) ? NewScalar(d, DType::kBool)
                              : Apply(c.Pick({"lt", "gt", "le", "ge", "eq", "ne"}), x, y);
  if (c.OneIn(2)) condition = ~condition;
  Where(condition, x, c.OneIn(5) ? x : y);
}

void CastChain(Draft& d) {
  Expr x = d.choices().OneIn(2) ? TakeEdgy(d, {}) : Take(d, {});
  const DType first = x.dtype();
  for (int more = d.choices().Pick({1, 1, 2}); more > 0; --more) x = Extend(d, "cast", x);
  Apply("cast", x, {{"dtype", d.choices().OneIn(3) ? OtherDType(d) : first}});
}

void MultiplyAdd(Draft& d) {
  const Expr a = Take(d, {kFloats}), product = a * TakePartner(d, a);
  const Expr addend = TakePartner(d, product);
  EitherWay(d, d.choices().Pick({"add", "sub"}), product, addend);
}

// Two constants that real arithmetic would let a compiler gather into one.
void Reassociation(Draft& d) {
  Expr x = Take(d, {kNumbers});
  const bool scales = d.choices().OneIn(2);
  for (int i = 0; i < 2; ++i) {
    const char* op = scales ? d.choices().Pick({"mul", "div"}) : d.choices().Pick({"add", "sub"});
    x = EitherWay(d, op, x, NewScalar(d, x.dtype()));
  }
}

// Each op must round. The comparison is with one of the rounded results, where that matters.
void HalfChain(Draft& d) {
  Choices& c = d.choices();
  const TensorType type = {c.Pick({DType::kBF16, DType::kF16}), UsualShape(d, 1)};
  const Tensor values = RandomTensor(c, type, Fill::kOrdinary);
  const OpDef& op = *d.builder().ops().Find(c.Pick({"mul", "add", "div"}));
  const Bits operand = BitsFromDouble(type.dtype, c.Pick({1.7, 0.3, 3.0}));
  const Expr y = d.builder().Add(
      op, {NewInput(d, values), d.builder().ScalarBits(type.dtype, operand)}, {})[0];
  if (values.elements() > 0 && c.OneIn(3)) {
    const Bits reached =
        ApplyScalar(op.scalar, type.dtype, values.bits(c.Below(values.elements())), operand);
    const Expr threshold = d.builder().ScalarBits(type.dtype, reached);
    Apply(c.Pick({"eq", "le", "ge", "lt"}), y, threshold);
  } else {
    ExtendByAny(d, {"add", "mul", "cast", "sum", "mean", "cumsum"}, c.OneIn(2) ? Tweak(d, y) : y);
  }
}

// An earlier node again: as it was, or with one attribute or constant changed.
void Repeat(Draft& d) {
  Choices& c = d.choices();
  const std::optional<Expr> old = d.Find([](Expr v) {
    return !v.node().op->is_leaf() && v.node().kind() != OpKind::kBackward &&
           v.node().kind() != OpKind::kForeign;
  });
  if (!old) return;
  const Node& node = old->node();
  const bool exact = c.OneIn(3);
  Exprs operands;
  for (Value v : node.operands) {
    const Expr operand(&d.builder(), v);
    const bool is_number = operand.node().kind() == OpKind::kConstant && operand.rank() == 0;
    operands.push_back(is_number && !exact && c.OneIn(2) ? NewScalar(d, operand.dtype()) : operand);
  }
  if (operands.size() == 2 && node.kind() == OpKind::kPointwise && c.OneIn(3))
    std::swap(operands[0], operands[1]);
  const int rank = operands.empty() ? 0 : operands[0].rank();
  d.builder().Add(*node.op, operands,
                  exact ? node.attrs : Perturbed(c, *node.op, node.attrs, rank));
}

// Two results of one type that only an attribute tells apart.
void AttributeTwins(Draft& d) {
  Choices& c = d.choices();
  const TensorType type = {UsualDType(d, kNumbers), RandomShape(c, c.Pick({2, 3}), true)};
  const Expr x = TakeExactly(d, type);
  const Expr first = ExtendByAny(d, {"flip", "permute", "sum", "max", "cumsum", "tril"}, x);
  if (!first.valid()) return;
  const Node& node = first.node();
  const Expr second = Apply(node.op->name, x, Perturbed(c, *node.op, node.attrs, x.rank()));
  if (c.OneIn(2) && first.type() == second.type()) Combine(d, first, second);
}

// The same computation with two constants, which may be the two zeros.
void ConstantTwins(Draft& d) {
  Choices& c = d.choices();
  const bool zeros = c.OneIn(2);
  Expr x = zeros ? TakeEdgy(d, {kFloats}) : Take(d, {kNumbers});
  const char* op =
      zeros ? c.Pick({"mul", "mul", "add", "atan2", "minimum"}) : c.Pick({"mul", "add", "sub"});
  const char* then =
      zeros ? nullptr : c.Pick<const char*>({nullptr, "sum", "flip", "scan", "demo::host_reverse"});
  for (double zero : {0.0, -0.0}) {
    Expr y = Apply(op, x, zeros ? ScalarLike(x, zero) : NewScalar(d, x.dtype()));
    if (then != nullptr) y = Apply(then, y);
    d.Return(y);
    if (!zeros && c.OneIn(2)) x = y.type() == x.type() ? y : NewLeaf(d, x.type(), Fill::kOrdinary);
  }
}

void ConstantSubgraph(Draft& d) {
  Choices& c = d.choices();
  const TensorType type = {UsualDType(d, kNumbers), UsualShape(d, 1)};
  Expr x = c.OneIn(4) ? Cast(Arange(d.builder(), type.shape.back()), type.dtype)
                      : d.builder().Constant(RandomTensor(c, type, UsualFill(d)));
  for (int64_t more = c.Between(1, 3); more > 0; --more)
    x = c.OneIn(2)
            ? ExtendByAny(d, {"cast", "flip", "sum", "permute", "reshape", "expand", "max"}, x)
            : Tweak(d, x);
  if (!c.OneIn(3)) Combine(d, x, TakePartner(d, x));
}

}  // namespace

Expr AddNoOp(Draft& d, Expr x) {
  const Shape zeros(x.rank());
  switch (d.choices().Below(9)) {
    case 0:
      return Apply("clone", x);
    case 1:
      return Apply("cast", x, {{"dtype", x.dtype()}});
    case 2:
      return d.builder().Op("pad", {x, ScalarLike(x, 0)}, {{"low", zeros}, {"high", zeros}});
    case 3:
      return x * Uniform(d, x, 1);
    case 4:
      return x - Uniform(d, x, 0);
    case 5:
      return -(-x);
    case 6:
      return Apply("concat", x);
    case 7:
      return Apply("flip", Apply("flip", x));
    default:
      return Apply(d.choices().Pick({"flip", "sum", "max"}), x, {{"axes", Shape{}}});
  }
}

void AddOpsSideBySide(Draft& d) {
  Choices& c = d.choices();
  const DType dtype = UsualDType(d, c.OneIn(2) ? Accepts::kFloats : Accepts::kIntegers);
  const TensorType type = {dtype, {c.Pick({128, 127})}};
  const Expr x = NewLeaf(d, type, Fill::kEdges), y = NewLeaf(d, type, Fill::kEdges);
  const Shape order = RandomPermutation(c, static_cast<int>(BuiltinOps().size()));
  for (int64_t number : order) {
    const OpDef& op = BuiltinOps()[number];
    if (op.kind != OpKind::kPointwise || !d.profile().Allows(op) || !Accepted(op.accepts, dtype))
      continue;
    const Expr other = c.OneIn(4) ? d.builder().ScalarBits(dtype, EdgeValue(c, dtype)) : y;
    d.Return(op.min_operands == 2 ? Apply(op.name, x, other) : Extend(d, op.name, x));
  }
}

std::vector<Idiom> AlgebraIdioms() {
  using enum Family;
  return {
      {kArithmetic, 56, FloatIdentity},
      {kArithmetic, 12, IntegerIdentity},
      {kElementary, 36, InversePair},
      {kArithmetic, 16, SelfOperation},
      {kLogic, 10, Selection},
      {kArithmetic, 14, CastChain},
      {kArithmetic, 10, MultiplyAdd},
      {kArithmetic, 6, Reassociation},
      {kArithmetic, 12, HalfChain},
      {kArithmetic, 20, Repeat},
      {kLayout, 14, AttributeTwins},
      {kArithmetic, 18, ConstantTwins},
      {kArithmetic, 8, ConstantSubgraph},
  };
}

}  // namespace lockstep
