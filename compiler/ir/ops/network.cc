// The layers and losses of neural networks.

#include <cmath>
#include <limits>

#include "compiler/ir/ops/tables.h"

namespace lockstep {
namespace {

using Spec = AttrSpec;

Expr ShiftedByMax(Expr x, int axis) { return x - Apply("detach", Reduce("max", x, {axis}, true)); }

Exprs Softmax(const Exprs& in, const Attrs& attrs) {
  const Expr e = Apply("exp", ShiftedByMax(in[0], attrs.axis()));
  return {e / Reduce("sum", e, {attrs.axis()}, true)};
}

Exprs SoftmaxGradient(const Backprop& p) {
  return {p.out * (p.grad - Reduce("sum", p.grad * p.out, {p.attrs.axis()}, true))};
}

Exprs LogSoftmax(const Exprs& in, const Attrs& attrs) {
  const Expr shifted = ShiftedByMax(in[0], attrs.axis());
  return {shifted - Apply("log", Reduce("sum", Apply("exp", shifted), {attrs.axis()}, true))};
}

Exprs LogSoftmaxGradient(const Backprop& p) {
  return {p.grad - Apply("exp", p.out) * Reduce("sum", p.grad, {p.attrs.axis()}, true)};
}

struct Normalized {
  Expr value, mean, variance, inverse_deviation;
};

Normalized Standardize(Expr x, const Shape& axes, double eps) {
  const Expr mean = Reduce("mean", x, axes, true), centred = x - mean;
  const Expr variance = Reduce("mean", centred * centred, axes, true);
  const Expr inverse_deviation = Apply("rsqrt", variance + eps);
  return {centred * inverse_deviation, mean, variance, inverse_deviation};
}

// Applies the optional weight in[1] and bias in[2], which broadcast to `y` as they are, or hold one
// value for each channel.
Expr Affine(Expr y, const Exprs& in, bool per_channel) {
  const Shape shape = y.shape();
  const auto operand = [&](int i) {
    return per_channel ? AlongAxis(in[i], 1, in[0].rank()) : in[i];
  };
  if (in.size() > 1) y = y * operand(1);
  if (in.size() > 2) y = y + operand(2);
  y.builder().Require(y.shape() == shape, "the weight and bias must broadcast to x");
  return y;
}

// Normalises over `axis` and all axes after it.
Exprs LayerNorm(const Exprs& in, const Attrs& attrs) {
  return {Affine(Standardize(in[0], AxisRange(attrs.axis(), in[0].rank()), attrs.Real("eps")).value,
                 in, false)};
}

Exprs LayerNormGradient(const Backprop& p) {
  const Shape axes = AxisRange(p.attrs.axis(), p.grad.rank());
  const Normalized n = Standardize(p.in[0], axes, p.attrs.Real("eps"));
  const Expr g = p.in.size() > 1 ? p.grad * p.in[1] : p.grad;
  const Expr dx =
      (g - Reduce("mean", g, axes, true) - n.value * Reduce("mean", g * n.value, axes, true)) *
      n.inverse_deviation;
  Exprs grads = {dx, p.grad * n.value, p.grad};
  grads.resize(p.in.size());
  return grads;
}

Exprs RmsNorm(const Exprs& in, const Attrs& attrs) {
  const Expr x = in[0], square = Reduce("mean", x * x, AxisRange(attrs.axis(), x.rank()), true);
  return {Affine(x * Apply("rsqrt", square + attrs.Real("eps")), in, false)};
}

// (x, weight, bias, mean, variance).
Exprs BatchNorm(const Exprs& in, const Attrs& attrs) {
  const Expr x = in[0], scale = AlongAxis(Apply("rsqrt", in[4] + attrs.Real("eps")), 1, x.rank());
  const Expr y = (x - AlongAxis(in[3], 1, x.rank())) * scale;
  x.builder().Require(y.shape() == x.shape(),
                      "the mean and variance need one value for each channel");
  return {Affine(y, in, true)};
}

// Returns the normalised batch, and its mean and biased variance.
Exprs BatchNormTraining(const Exprs& in, const Attrs& attrs) {
  const Expr x = in[0];
  if (!x.builder().Require(x.rank() >= 2, "takes x[batch, channels, ...]")) return {};
  Shape axes = AxisRange(1, x.rank());
  axes[0] = 0;
  const Normalized n = Standardize(x, axes, attrs.Real("eps"));
  return {Affine(n.value, in, true), Reshape(n.mean, {x.dim(1)}), Reshape(n.variance, {x.dim(1)})};
}

Exprs GroupNorm(const Exprs& in, const Attrs& attrs) {
  const Expr x = in[0];
  const int64_t groups = attrs.Int("groups");
  if (!x.builder().Require(x.rank() >= 2 && groups >= 1 && x.dim(1) % groups == 0,
                           "the groups must divide the channels"))
    return {};
  const Expr grouped = Reshape(x, {x.dim(0), groups, NumElements(x.shape(), 1) / groups});
  return {Affine(Reshape(Standardize(grouped, {2}, attrs.Real("eps")).value, x.shape()), in, true)};
}

// Where the queries have several heads for each head of `x`, neighbouring ones share it.
Expr ForEachHead(Expr x, Expr query) {
  const int64_t own = x.dim(-3), heads = query.dim(-3);
  if (own <= 1 || heads <= own || heads % own != 0) return x;
  Shape shape = x.shape();
  shape.end()[-3] = heads;
  const int64_t matrices = NumElements(x.shape(), 0, x.rank() - 2);
  return Reshape(ExpandTo(Reshape(x, {matrices, 1, x.dim(-2), x.dim(-1)}),
                          {matrices, heads / own, x.dim(-2), x.dim(-1)}),
                 shape);
}

// (query, key, value, mask), each [..., heads, positions, features].
Exprs Attention(const Exprs& in, const Attrs& attrs) {
  const Expr product = Matmul(in[0], SwapAxes(ForEachHead(in[1], in[0]), -1, -2));
  return {Matmul(Apply("softmax", MaskedScores(product, in, attrs)), ForEachHead(in[2], in[0]))};
}

Exprs AttentionOnUnit(const Exprs& in, const Attrs& attrs) {
  if (in[2].dim(-2) == 0) return {};
  Builder& b = in[0].builder();
  Exprs operands = in;
  for (int i : {1, 2}) operands[i] = ForEachHead(in[i], in[0]);
  return {
      b.Op("unit_attention", operands, attrs.With({"unit", std::string(NameOf(b.ops().unit()))}))};
}

OpDef AttentionOp() {
  OpDef op =
      FloatComposite("attention", 3, 4, {Spec::Flag("causal"), Spec::Real("scale", 0)}, Attention);
  op.on_unit = AttentionOnUnit;
  return op;
}

Exprs Reduced(Expr losses, const Attrs& attrs) {
  const std::string& reduction = attrs.Text("reduction");
  return {reduction == "none" ? losses : Apply(reduction, losses)};
}

// (log probabilities[batch, classes, ...], target[batch, ...], weight[classes]).
Exprs NllLoss(const Exprs& in, const Attrs& attrs) {
  const Expr x = in[0], target = in[1];
  const Expr picked = Reshape(Gather(x, Unsqueeze(target, 1), 1), target.shape());
  x.builder().Require(in.size() < 3 || in[2].shape() == Shape{x.dim(1)},
                      "the weight needs one value for each class");
  const Expr counted =
      Apply("ne", Cast(target, DType::kI64), static_cast<double>(attrs.Int("ignore_index")));
  const Expr weight = in.size() < 3 ? ScalarLike(x, 1) : IndexSelect(in[2], target, 0);
  const Expr losses = Where(counted, -picked * weight, 0);
  if (attrs.Text("reduction") != "mean") return Reduced(losses, attrs);
  return {Apply("sum", losses) / Apply("sum", Where(counted, weight, 0))};
}

Exprs CrossEntropy(const Exprs& in, const Attrs& attrs) {
  Exprs operands = in;
  operands[0] = Apply("log_softmax", in[0], {{"axis", 1}});
  return NllLoss(operands, attrs);
}

OpDef OverClasses(OpDef loss) {
  loss.indexed_axis = [](const Attrs&) { return 1; };
  return loss;
}

}  // namespace

double AttentionScale(int64_t features, const Attrs& attrs) {
  const double given = attrs.Real("scale");
  return given != 0 ? given : 1 / std::sqrt(static_cast<double>(features));
}

// A bool mask says what may be attended to; a float one is added.
Expr MaskedScores(Expr product, const Exprs& in, const Attrs& attrs) {
  constexpr double kMasked = -std::numeric_limits<double>::infinity();
  Expr scores = product * AttentionScale(in[0].dim(-1), attrs);
  if (in.size() > 3) {
    scores = in[3].dtype() == DType::kBool ? Where(in[3], scores, kMasked)
                                           : scores + WidenedLike(in[3], in[0]);
  }
  if (!attrs.Flag("causal")) return scores;
  return Where(
      PositionsAlong(scores, scores.rank() - 1) <= PositionsAlong(scores, scores.rank() - 2),
      scores, kMasked);
}

std::vector<OpDef> NetworkOps() {
  using A = const Attrs&;
  using In = const Exprs&;
  const Spec eps = Spec::Real("eps", 1e-5), last = Spec::Axis(-1);
  const Spec reduction = Spec::Choice("reduction", {"mean", "sum", "none"}),
             ignored = Spec::Int("ignore_index", -100);
  return {
      FloatComposite("softmax", 1, 1, {last}, Softmax, SoftmaxGradient),
      FloatComposite("log_softmax", 1, 1, {last}, LogSoftmax, LogSoftmaxGradient),
      FloatComposite("layer_norm", 1, 3, {last, eps}, LayerNorm, LayerNormGradient),
      FloatComposite("rms_norm", 1, 2, {last, eps}, RmsNorm),
      FloatComposite("batch_norm", 5, 5, {eps}, BatchNorm),
      FloatComposite("batch_norm_training", 1, 3, {eps}, BatchNormTraining),
      FloatComposite("group_norm", 1, 3, {Spec::Int("groups", 1), eps}, GroupNorm),
      AttentionOp(),
      OverClasses(FloatComposite("nll_loss", 2, 3, {reduction, ignored}, NllLoss)),
      OverClasses(FloatComposite("cross_entropy", 2, 3, {reduction, ignored}, CrossEntropy)),
      FloatComposite("mse_loss", 2, 2, {reduction},
                     [](In in, A a) { return Reduced(Apply("square", in[0] - in[1]), a); }),
      FloatComposite(
          "bce_with_logits", 2, 2, {reduction},
          [](In in, A a) { return Reduced(Apply("softplus", in[0]) - in[0] * in[1], a); }),
  };
}

}  // namespace lockstep
