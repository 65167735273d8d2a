// Ops that do more than compute a value: writes, gradient seeds, and opaque ops.

#include "compiler/ir/ops/tables.h"

namespace lockstep {
namespace {

absl::StatusOr<TensorType> InferCopyInto(const OpDef&, const Types& in, const Attrs&) {
  if (in[0].dtype != in[1].dtype) return Invalid("operands must have the same dtype; use cast");
  if (Broadcast(in[0].shape, in[1].shape) != in[0].shape)
    return Invalid("the source does not broadcast to the target");
  return in[0];
}

absl::StatusOr<TensorType> InferBackward(const OpDef&, const Types& in, const Attrs&) {
  if (in.size() > 1 && in[1] != in[0]) return Invalid("the seed must have the type of the value");
  return in[0];
}

OpDef InPlace(const std::string& op) {
  return {.name = op + "_",
          .min_operands = 2,
          .accepts = Accepts::kNumbers,
          .mutates = true,
          .decompose = [op](const Exprs& in, const Attrs&) {
            return Exprs{Apply("copy_", in[0], Apply(op, in[0], in[1]))};
          }};
}

Exprs ScatterInto(const Exprs& in, const Attrs& attrs) {
  return {Apply("copy_", in[0], in[0].builder().Op("scatter", in, attrs))};
}

OpDef Scale(const char* name, double factor) {
  return {.name = name,
          .kind = OpKind::kCustom,
          .accepts = Accepts::kNumbers,
          .decompose = [factor](const Exprs& in, const Attrs&) { return Exprs{in[0] * factor}; },
          .gradient = [factor](const Backprop& p) { return Exprs{p.grad * factor}; }};
}

absl::StatusOr<Tensor> ReverseOnHost(const std::vector<Tensor>& in, const Attrs&) {
  return in[0].ReadStrided({in[0].elements()}, {-1}, in[0].elements() - 1).Reshaped(in[0].shape());
}

}  // namespace

std::vector<OpDef> EffectOps() {
  using Spec = AttrSpec;
  return {
      // The whole source is read before the target is written, so the two may overlap.
      {.name = "copy_",
       .kind = OpKind::kCopyInto,
       .min_operands = 2,
       .mutates = true,
       .infer = InferCopyInto},
      {.name = "scatter_",
       .kind = OpKind::kScatterInto,
       .min_operands = 3,
       .attrs = ScatterAttrs(),
       .mutates = true,
       .indexed_axis = AxisAttr,
       .infer = InferScatter,
       .decompose = ScatterInto},
      InPlace("add"),
      InPlace("sub"),
      InPlace("mul"),
      // (value, seed). The seed is the gradient of the value, and defaults to ones.
      {.name = "backward",
       .kind = OpKind::kBackward,
       .max_operands = 2,
       .accepts = Accepts::kFloats,
       .infer = InferBackward},
      // `op` names it for people; `payload` is the importer's own record of it.
      {.name = "foreign",
       .kind = OpKind::kForeign,
       .min_operands = 0,
       .attrs = {Spec::Required("op", Spec::Kind::kText),
                 Spec::Required("payload", Spec::Kind::kText)}},
      Scale("demo::scale.default", 2),
      Scale("demo::scale.triple", 3),
      {.name = "demo::host_reverse.default",
       .kind = OpKind::kCustom,
       .infer = LikeFirstOperand,
       .host = ReverseOnHost,
       .gradient =
           [](const Backprop& p) { return Exprs{Apply("demo::host_reverse.default", p.grad)}; }},
  };
}

}  // namespace lockstep
