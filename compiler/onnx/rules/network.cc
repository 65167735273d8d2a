// Normalisation, dropout, attention and losses.

#include <cmath>
#include <limits>

#include "compiler/onnx/rules/rules.h"

namespace lockstep::onnx {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

Attr EpsilonOf(Call& c) { return {"eps", c.Real("epsilon", 1e-5F)}; }

// The inputs in one dtype: their own if they agree, and otherwise the widest that holds them all.
Exprs Unified(Call& c) {
  // Lockstep's norms always keep their statistics in at least f32.
  c.Ignore("stash_type");
  Exprs in = c.AllIn();
  DType dtype = in[0].dtype();
  for (Expr x : in) {
    c.Require(IsFloat(x.dtype()), "takes floats");
    if (x.dtype() != dtype)
      dtype = x.dtype() == DType::kF64 || dtype == DType::kF64 ? DType::kF64 : DType::kF32;
  }
  for (Expr& x : in) x = Cast(x, dtype);
  return in;
}

Items BatchNormalization(Call& c) {
  Exprs in = Unified(c);
  const Expr x = c.In(0);
  const double momentum = c.Real("momentum", 0.9F);
  const bool training = c.opset() >= 14 ? c.Flag("training_mode")
                        : c.opset() < 7 ? !c.Flag("is_test")
                                        : c.Wants(1);
  if (!c.Require(in.size() == 5, "takes five inputs")) return {};
  if (!c.Flag("spatial", true) || x.rank() == 1) {
    // Every position is a channel of its own.
    in[0] = Reshape(in[0], {x.dim(0), NumElements(x.shape(), 1)});
    for (int i = 1; i < 5; ++i) in[i] = Flattened(in[i]);
  }
  const auto restored = [&](Expr y) { return Cast(Reshape(y, x.shape()), x.dtype()); };
  if (!training) return {restored(c.builder().Op("batch_norm", in, {EpsilonOf(c)}))};
  const Exprs batch =
      c.builder().MultiOp("batch_norm_training", {in[0], in[1], in[2]}, {EpsilonOf(c)});
  if (!c.ok()) return {};
  const auto running = [&](int i) {
    const Expr old = c.In(2 + i), mixed = in[2 + i] * momentum + batch[i] * (1 - momentum);
    return Cast(Reshape(mixed, old.shape()), old.dtype());
  };
  return {restored(batch[0]), running(1), running(2)};
}

Items GroupNorm(Call& c, int64_t groups, bool weights_per_group) {
  Exprs in = Unified(c);
  if (!c.Require(groups > 0, "needs at least one group")) return {};
  const int64_t channels = in[0].dim(1);
  for (size_t i = 1; weights_per_group && i < in.size(); ++i)
    in[i] = Reshape(ExpandTo(Reshape(in[i], {groups, 1}), {groups, channels / groups}), {channels});
  return {c.builder().Op("group_norm", in, {{"groups", groups}, EpsilonOf(c)})};
}

Items LayerNormalization(Call& c) {
  const Exprs in = Unified(c);
  const int axis = c.Axis(c.Int("axis", -1), in[0].rank());
  const Attr epsilon = EpsilonOf(c);
  const Expr y = c.builder().Op("layer_norm", in, {{"axis", axis}, epsilon});
  if (!c.Wants(1) && !c.Wants(2)) return {y};
  const Expr x = Widened(in[0]);
  const Shape axes = AxisRange(axis, x.rank());
  const DType stash = c.Type("stash_type", DType::kF32);
  return {y, Cast(Reduce("mean", x, axes, true), stash),
          Cast(Apply("rsqrt", Reduce("var", x, axes, true) + epsilon.real), stash)};
}

Items RmsNormalization(Call& c) {
  return {Cast(c.builder().Op("rms_norm", Unified(c), {{"axis", c.Int("axis", -1)}, EpsilonOf(c)}),
               c.In(1).dtype())};
}

Expr MeanVarianceNormalization(Call& c, Expr x) {
  const Shape axes = c.Given("axes") ? c.Ints("axes") : Shape{0, 2, 3};
  return (x - Reduce("mean", x, axes, true)) / (Apply("sqrt", Reduce("var", x, axes, true)) + 1e-9);
}

Expr LpNormalization(Call& c, Expr x) {
  const Shape axes = {c.Int("axis", -1)};
  const int64_t p = c.Int("p", 2);
  c.Require(p == 1 || p == 2, "p must be 1 or 2");
  const Expr norm = p == 1 ? Reduce("sum", Apply("abs", x), axes, true)
                           : Apply("sqrt", Reduce("sum", x * x, axes, true));
  return Where(Equal(norm, 0), 0, x / norm);
}

Expr Lrn(Call& c, Expr x) {
  const int64_t size = c.Int("size");
  if (!c.Require(size > 0, "size must be positive")) return x;
  const Expr squares = PadAxis(x * x, ScalarLike(x, 0), 1, (size - 1) / 2, size / 2);
  const Expr sum = Reduce("sum", Apply("unfold", squares, {{"axis", 1}, {"size", size}}), {-1});
  return x / Apply("pow",
                   sum * (c.Real("alpha", 1e-4F) / static_cast<double>(size)) + c.Real("bias", 1),
                   c.Real("beta", 0.75F));
}

Items Dropout(Call& c) {
  Builder& b = c.builder();
  const Expr x = c.In(0), seed = SeedOf(c);
  const bool training = c.opset() < 7 ? !c.Flag("is_test") : c.Has(2) && c.KnownInt(c.In(2)) != 0;
  double p = c.Real("ratio", 0.5F);
  if (!c.Any(1).absent() && training) {
    const Tensor ratio = c.Known(AsScalar(c.In(1)));
    if (c.ok()) p = ratio.AsDouble(0);
  }
  const DType mask = c.opset() < 10 ? x.dtype() : DType::kBool;
  if (!training || p == 0) return {x, Full(b, {mask, x.shape()}, 1)};
  const Expr y = b.Op("dropout", {x, seed}, {{"p", p}});
  if (!c.Wants(1) || !c.ok()) return {y};
  // The same stream drops the same places.
  const Expr kept = b.Op("dropout", {Full(b, x.type(), 1), seed}, y.node().attrs);
  return {y, Cast(Cast(kept, DType::kBool), mask)};
}

Expr Loss(Call& c, const char* op) {
  // Without the attribute nothing is ignored, and no class has this number.
  const int64_t ignored = c.Int("ignore_index", -kMaxAttrMagnitude), classes = c.In(0).dim(1);
  const Expr loss = c.builder().Op(
      op, c.AllIn(), {{"reduction", c.Text("reduction", "mean")}, {"ignore_index", ignored}});
  // ONNX defines both losses by GatherElements, so a negative class counts from the end.
  c.CheckIndex(c.In(1), -classes, classes - 1,
               Apply("ne", Cast(c.In(1), DType::kI64), IntScalar(c.builder(), ignored)));
  return loss;
}

Items SoftmaxCrossEntropyLoss(Call& c) {
  return {Loss(c, "cross_entropy"), Apply("log_softmax", c.In(0), {{"axis", 1}})};
}

// [batch, positions, heads * features] as [batch, heads, positions, features].
Expr SplitHeads(Call& c, Expr x, const char* count) {
  const int64_t heads = c.Int(count, 0);
  if (x.rank() == 4 ||
      !c.Require(x.rank() == 3 && heads > 0, "takes four axes, or three and the number of heads"))
    return x;
  return SwapAxes(Reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), 1, 2);
}

Expr JoinHeads(Expr x, int rank) {
  return rank == 4 ? x : Reshape(SwapAxes(x, 1, 2), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

// Gives each query head the key or value head of its group.
Expr SharedHeads(Call& c, Expr x, int64_t heads) {
  if (x.dim(1) == heads || !c.Require(x.dim(1) > 0 && heads % x.dim(1) == 0,
                                      "the key heads must divide the query heads"))
    return x;
  return Reshape(
      ExpandTo(Unsqueeze(x, 2), {x.dim(0), x.dim(1), heads / x.dim(1), x.dim(2), x.dim(3)}),
      {x.dim(0), heads, x.dim(2), x.dim(3)});
}

// What is added to the scores, if anything.
std::optional<Expr> AttentionBias(Call& c, Expr query, int64_t keys) {
  Builder& b = c.builder();
  const Expr zero = ScalarLike(query, 0), key_position = Arange(b, keys);
  std::optional<Expr> bias;
  if (c.Has(3)) {
    const Expr mask = c.In(3);
    bias = mask.dtype() == DType::kBool ? Where(mask, zero, kMasked) : Cast(mask, query.dtype());
    if (mask.rank() > 0 && mask.dim(-1) < keys && (mask.dim(-1) > 1 || c.opset() >= 24))
      bias = PadAxis(*bias, ScalarLike(query, kMasked), -1, 0, keys - mask.dim(-1));
  }
  if (c.Flag("is_causal")) {
    c.Supports(!c.Has(6), "is_causal with nonpad_kv_seqlen");
    const Expr newest =
        Unsqueeze(Arange(b, query.dim(2)), 1) + IntScalar(b, c.Has(4) ? c.In(4).dim(2) : 0);
    bias = Where(key_position <= newest, bias.value_or(zero), kMasked);
  }
  if (c.Has(6)) bias = Where(key_position < AlongAxis(c.In(6), 0, 4), bias.value_or(zero), kMasked);
  return bias;
}

Items Attention(Call& c) {
  Builder& b = c.builder();
  const Expr query = SplitHeads(c, c.In(0), "q_num_heads");
  Expr key = SplitHeads(c, c.In(1), "kv_num_heads"), value = SplitHeads(c, c.In(2), "kv_num_heads");
  if (c.Has(4)) key = Concat(b, {c.In(4), key}, 2);
  if (c.Has(5)) value = Concat(b, {c.In(5), value}, 2);
  const DType dtype = query.dtype();
  const DType precision =
      c.Type("softmax_precision", dtype) == DType::kF64 ? DType::kF64 : Widened(query).dtype();
  const double scale = c.Given("scale") ? c.Real("scale")
                                        : 1 / std::sqrt(static_cast<double>(query.dim(3))),
               cap = c.Real("softcap", 0);
  const int64_t shown = c.Int("qk_matmul_output_mode", 0);
  if (!c.Require(shown >= 0 && shown <= 3, "qk_matmul_output_mode must be 0 to 3")) return {};
  Exprs in = {Cast(query, precision), Cast(SharedHeads(c, key, query.dim(1)), precision),
              Cast(SharedHeads(c, value, query.dim(1)), precision)};
  const std::optional<Expr> bias = AttentionBias(c, in[0], key.dim(2));
  const auto result = [&](Expr y) { return JoinHeads(Cast(y, dtype), c.In(0).rank()); };
  if (cap == 0 && scale != 0 && !c.Wants(3)) {
    if (bias) in.push_back(*bias);
    return {result(b.Op("attention", in, {{"scale", scale}})), key, value};
  }
  Exprs stages = {Matmul(in[0], SwapAxes(in[1], -1, -2)) * scale};
  stages.push_back(cap == 0 ? stages[0] : Apply("tanh", stages[0] / cap) * cap);
  stages.push_back(bias ? stages[1] + *bias : stages[1]);
  stages.push_back(Apply("softmax", stages[2]));
  return {result(Matmul(stages[3], in[2])), key, value, Cast(stages[shown], dtype)};
}

Expr RotaryEmbedding(Call& c, Expr input) {
  Builder& b = c.builder();
  const Expr x = SplitHeads(c, input, "num_heads");
  const int64_t given = c.Int("rotary_embedding_dim", 0), rotated = given == 0 ? x.dim(3) : given;
  if (c.Has(3)) c.CheckIndex(c.In(3), 0, c.In(1).dim(0) - 1);
  const auto table = [&](int i) {
    return Unsqueeze(Widened(c.Has(3) ? IndexSelect(c.In(i), c.In(3), 0) : c.In(i)), 1);
  };
  const Expr cos = table(1), sin = table(2);
  const bool interleaved = c.Flag("interleaved");
  const Expr re = interleaved ? Slice(x, 3, 0, rotated, 2) : Slice(x, 3, 0, rotated / 2);
  const Expr im = interleaved ? Slice(x, 3, 1, rotated, 2) : Slice(x, 3, rotated / 2, rotated);
  const Expr turned = Stack(b, {re * cos - im * sin, re * sin + im * cos}, interleaved ? 4 : 3);
  return JoinHeads(Concat(b,
                          {Reshape(turned, {x.dim(0), x.dim(1), x.dim(2), rotated}),
                           Slice(x, 3, rotated, x.dim(3))},
                          3),
                   input.rank());
}

}  // namespace

Rules NetworkRules() {
  return {
      {"Attention", Attention},
      {"BatchNormalization", BatchNormalization},
      {"Dropout", Dropout},
      {"GroupNormalization",
       [](Call& c) { return GroupNorm(c, c.Int("num_groups"), c.opset() < 21); }},
      {"InstanceNormalization", [](Call& c) { return GroupNorm(c, c.In(0).dim(1), false); }},
      {"LRN", RoundedOnce<Lrn>},
      {"LayerNormalization", LayerNormalization},
      {"LpNormalization", RoundedOnce<LpNormalization>},
      {"MeanVarianceNormalization", RoundedOnce<MeanVarianceNormalization>},
      {"NegativeLogLikelihoodLoss", [](Call& c) { return Items{Loss(c, "nll_loss")}; }},
      {"RMSNormalization", RmsNormalization},
      {"RotaryEmbedding", RoundedOnce<RotaryEmbedding>},
      {"SoftmaxCrossEntropyLoss", SoftmaxCrossEntropyLoss},
  };
}

}  // namespace lockstep::onnx
