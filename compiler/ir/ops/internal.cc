// Ops that only importers and the definitions of other ops make.

#include "compiler/ir/ops/tables.h"

namespace lockstep {
namespace {

using Spec = AttrSpec;

Exprs CheckIndex(const Exprs& in, const Attrs& attrs) {
  const Expr index = Cast(in[0], DType::kI64);
  const Expr inside = (index >= static_cast<double>(attrs.Int("low"))) &
                      (index <= static_cast<double>(attrs.Int("high")));
  return {in.size() > 1 ? inside | ~ExpandTo(in[1], index.shape()) : inside};
}

Expr OnUnit(Expr a, Expr b, const Attrs& attrs) {
  return a.builder().Op("unit_matmul", {a, b}, {{"unit", attrs.Text("unit")}});
}

absl::StatusOr<TensorType> InferUnitMatmul(const OpDef& op, const Types& in, const Attrs& attrs) {
  if (!IsHalf(in[0].dtype)) return Invalid("a matrix unit takes f16 or bf16");
  LS_ASSIGN_OR_RETURN(const TensorType type, InferMatmul(op, in, attrs));
  return TensorType{DType::kF32, type.shape};
}

Exprs UnitMatmulGradient(const Backprop& p) {
  const Expr a = p.in[0], b = p.in[1], grad = Cast(p.grad, a.dtype());
  return {Cast(SumTo(OnUnit(grad, SwapAxes(b, -1, -2), p.attrs), a.shape()), a.dtype()),
          Cast(SumTo(OnUnit(SwapAxes(a, -1, -2), grad, p.attrs), b.shape()), b.dtype())};
}

// The weights are rounded so that the unit takes them, and the unit also sums them. Their largest
// is known before any is made, so nothing is rescaled on the way and no tiling can change a bit.
Exprs UnitAttention(const Exprs& in, const Attrs& attrs) {
  const DType dtype = in[0].dtype();
  const Expr scores = MaskedScores(OnUnit(in[0], SwapAxes(in[1], -1, -2), attrs), in, attrs);
  const Expr largest = Apply("detach", Reduce("max", scores, {-1}, true));
  const Expr weights = Cast(Apply("exp", scores - largest), dtype);
  const Expr ones = Full(in[0].builder(), {dtype, {weights.dim(-1), 1}}, 1);
  const Expr total = OnUnit(weights, ones, attrs);
  return {Cast(OnUnit(weights, in[2], attrs) / total, dtype)};
}

// The scores are made again. The weights' gradient cancels within each row, so it stays in f32
// until it has.
Exprs UnitAttentionGradient(const Backprop& p) {
  const Expr query = p.in[0], key = p.in[1], value = p.in[2];
  const auto narrow = [&](Expr x) { return Cast(x, query.dtype()); };
  const auto turned = [](Expr x) { return SwapAxes(x, -1, -2); };
  const Expr product = OnUnit(query, turned(key), p.attrs);
  const Expr weights = Apply("softmax", MaskedScores(product, p.in, p.attrs));
  const Expr of_weights = OnUnit(p.grad, turned(value), p.attrs);
  const Expr of_scores = weights * (of_weights - Reduce("sum", of_weights * weights, {-1}, true));
  const Expr rounded = narrow(SumTo(of_scores, product.shape()));
  const double scale = AttentionScale(query.dim(-1), p.attrs);
  Exprs grads = {OnUnit(rounded, key, p.attrs) * scale,
                 OnUnit(turned(rounded), query, p.attrs) * scale,
                 OnUnit(turned(narrow(weights)), p.grad, p.attrs), of_scores};
  grads.resize(p.in.size());
  for (size_t i = 0; i < grads.size(); ++i) grads[i] = narrow(SumTo(grads[i], p.in[i].shape()));
  return grads;
}

Exprs TopIndices(const Exprs& in, const Attrs& attrs) {
  const Expr x = in[0];
  const int axis = attrs.axis();
  Shape shape = x.shape();
  shape[axis] = attrs.Int("k");
  if (!x.builder().Require(shape[axis] >= 0 && shape[axis] <= x.dim(axis),
                           "k must be between 0 and the size of the axis"))
    return {};
  const Expr rank = Apply("sort_rank", x, {{"axis", axis}, {"descending", attrs.Flag("largest")}});
  return {Scatter(Full(x.builder(), {DType::kI64, shape}, 0), rank,
                  ExpandTo(PositionsAlong(x, axis), x.shape()), axis)};
}

}  // namespace

Expr Product(Expr a, Expr b) {
  if (!IsHalf(a.dtype())) return Matmul(a, b);
  return OnUnit(a, b, {{"unit", std::string(NameOf(a.builder().ops().unit()))}});
}

const std::vector<OpDef>& InternalOps() {
  const auto unit = [] { return Spec::Choice("unit", {"sm90", "cdna3"}); };
  static const auto* const ops = new std::vector<OpDef>{
      // (index, where it is used). How an imported model says what indices its framework accepts;
      // see compiler/reference/index_checks.h. `op` and `node` say what takes the index there.
      {.name = "check_index",
       .max_operands = 2,
       .accepts = Accepts::kIntegers,
       .attrs = {Spec::Required("low", Spec::Kind::kInt), Spec::Required("high", Spec::Kind::kInt),
                 Spec::Required("op", Spec::Kind::kText),
                 Spec::Required("node", Spec::Kind::kText)},
       .decompose = CheckIndex},
      // The unit's sums, in f32.
      {.name = "unit_matmul",
       .kind = OpKind::kMatmul,
       .min_operands = 2,
       .accepts = Accepts::kFloats,
       .attrs = {unit()},
       .infer = InferUnitMatmul,
       .gradient = UnitMatmulGradient},
      // As `attention`, with no grouped heads.
      {.name = "unit_attention",
       .min_operands = 3,
       .max_operands = 4,
       .accepts = Accepts::kFloats,
       .attrs = {Spec::Flag("causal"), Spec::Real("scale", 0), unit()},
       .lowered_whole = true,
       .decompose = UnitAttention,
       .gradient = UnitAttentionGradient},
      // A copy that is worth storing, for the order of its elements.
      {.name = "pack",
       .kind = OpKind::kPointwise,
       .infer = LikeFirstOperand,
       .gradient = [](const Backprop& p) { return Exprs{p.grad}; }},
      // The second result of `topk`.
      {.name = "top_indices",
       .attrs = {Spec::Required("k", Spec::Kind::kInt), Spec::Axis(-1),
                 Spec::Flag("largest", true)},
       .lowered_whole = true,
       .decompose = TopIndices},
  };
  return *ops;
}

}  // namespace lockstep
