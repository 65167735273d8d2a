#include "harness/bounds/bounds.h"

#include <algorithm>

#include "compiler/autograd/autograd.h"
#include "compiler/autograd/functionalize.h"
#include "compiler/ir/definition.h"
#include "compiler/reference/evaluate.h"
#include "compiler/reference/scalar.h"

namespace lockstep {
namespace {

using Enclosures = std::vector<Enclosure>;

// Other formulas for the same function part ways at infinities, NaN and the sign of zero.
Enclosure Loosened(const Enclosure& x, bool zeros) {
  if (!IsFloat(x.mid.dtype())) return x;
  Enclosure loose = {x.mid, x.radius.Clone()};
  for (int64_t i = 0; i < x.mid.elements(); ++i) {
    const Ball ball = x.at(i);
    if (!std::isfinite(ball.mid)) loose.set_radius(i, kOpen);
    if (zeros && ball.mid == 0 && ball.radius == 0) loose.set_radius(i, kEitherZero);
  }
  return loose;
}

// Whether targets compute the op by formulas of their own, which are exact at other points.
bool HasManyFormulas(const Node& node) {
  constexpr const char* kPlain[] = {"linear",     "einsum",   "conv",     "conv_transpose",
                                    "cumsum",     "mod",      "floordiv", "reciprocal",
                                    "leaky_relu", "nll_loss", "mse_loss"};
  return node.op->decompose && node.op->widens && IsFloat(node.type().dtype) &&
         // A bias may go first or last.
         (node.operands.size() > 2 ||
          std::ranges::none_of(kPlain, [&](const char* name) { return node.is(name); }));
}

// As if each element had been rounded, and had `more` error on top.
Enclosure Blurred(const Enclosure& x, const Format& format, double more) {
  if (!IsFloat(x.mid.dtype())) return x;
  Enclosure blurred = {x.mid, x.radius.Clone()};
  const double epsilon = std::min(format.epsilon(), 0x1p-23);
  for (int64_t i = 0; i < x.mid.elements(); ++i) {
    const double size = std::abs(x.at(i).mid);
    blurred.set_radius(i,
                       size < format.largest / 8 ? x.radius_at(i) + more + epsilon * size : kOpen);
  }
  return blurred;
}

Enclosure Opened(const Enclosure& x) {
  return {x.mid, Tensor::Filled(x.radius.type(), BitsFromDouble(DType::kF64, kOpen))};
}

// Targets work out source coordinates in floats, so each weight has an absolute error.
double ResamplingError(const Enclosure& x, const Format& format) {
  double largest = 0;
  for (int64_t i = 0; i < x.mid.elements(); ++i) largest = std::max(largest, std::abs(x.at(i).mid));
  return largest * format.epsilon() * static_cast<double>(std::ranges::max(x.mid.shape()));
}

bool IsTame(const Enclosure& x) {
  for (int64_t i = 0; i < x.mid.elements() && IsFloat(x.mid.dtype()); ++i) {
    if (!std::isfinite(x.at(i).mid) || x.at(i).open()) return false;
  }
  return true;
}

bool HasStrayIndex(const Graph& graph, const Node& node, const Enclosures& in) {
  const bool loss = node.is("nll_loss") || node.is("cross_entropy");
  if (!loss && !node.is("gather") && !node.is("scatter") && !node.is("index_select") &&
      !node.is("embedding"))
    return false;
  const int64_t size = graph.type(node.operands[0])
                           .shape[loss                   ? 1
                                  : node.is("embedding") ? 0
                                                         : node.attrs.axis()];
  for (int64_t i = 0; i < in[1].mid.elements(); ++i) {
    const int64_t index = in[1].mid.AsInt(i);
    if (loss && index == node.attrs.Int("ignore_index")) continue;
    if (index < (loss ? 0 : -size) || index >= size || in[1].radius_at(i) > 0) return true;
  }
  return false;
}

class Walker {
 public:
  explicit Walker(const OpRegistry& ops) : ops_(ops) {}

  Hazards hazards;
  bool tame = true;  // Whether all floats of the graph itself have been finite and bounded.

  absl::StatusOr<Enclosures> Walk(const Graph& graph, const Enclosures& inputs,
                                  const Rules& rules) {
    std::vector<Enclosures> values(graph.size());
    std::vector<int> uses(graph.size());
    for (const Node& node : graph.nodes) {
      for (Value operand : node.operands) ++uses[operand.node];
    }
    for (Value output : graph.outputs) ++uses[output.node];
    auto input = inputs.begin();
    for (int i = 0; i < graph.size(); ++i) {
      const Node& node = graph.nodes[i];
      LS_RETURN_IF_ERROR(CheckFitsInMemory(SaturatingMul(node.type().elements(), 64)));
      Enclosures in;
      for (Value operand : node.operands) in.push_back(values[operand.node][operand.index]);
      for (Value operand : node.operands) {
        if (--uses[operand.node] == 0) values[operand.node].clear();
      }
      if (node.op->is_leaf()) {
        values[i] = {node.kind() == OpKind::kInput ? *input++ : Enclosure::Of(node.data)};
      } else {
        LS_ASSIGN_OR_RETURN(values[i], Step(graph, node, std::move(in), rules));
      }
      if (!rules.in_definition) tame = tame && std::ranges::all_of(values[i], IsTame);
    }
    Enclosures outputs;
    for (Value output : graph.outputs) outputs.push_back(values[output.node][output.index]);
    return outputs;
  }

 private:
  absl::StatusOr<Enclosures> Step(const Graph& graph, const Node& node, Enclosures in,
                                  Rules rules) {
    if (node.kind() == OpKind::kForeign || node.kind() == OpKind::kRand)
      return Unsupported("there are no bounds for ", node.op->name);
    if (!rules.in_definition) hazards.index |= HasStrayIndex(graph, node, in);
    if (node.op->host) return OnHost(graph, node, in);
    if (!node.op->decompose)
      return Enclosures{EnclosePrimitive(graph, node, std::move(in), rules, hazards)};
    const DType dtype = graph.type(node.operands[0]).dtype;
    const bool loose =
        IsFloat(dtype) && ((node.op->widens && !node.is("reciprocal")) || node.is("clamp"));
    if (loose && !rules.in_definition) {
      for (Enclosure& operand : in) operand = Loosened(operand, false);
      const bool interpolates = node.is("resize") && node.attrs.Text("mode") == "linear";
      const double more = interpolates ? ResamplingError(in[0], Format::Of(dtype)) : 0;
      // A NaN shows through a mask that is added, and not through one that selects.
      if (node.is("attention") && !std::ranges::all_of(in, IsTame)) in[0] = Opened(in[0]);
      for (size_t k = 0; k < in.size() && HasManyFormulas(node); ++k)
        in[k] = Blurred(in[k], Format::Of(dtype), more);
    }
    // A target may round a half-precision op's steps, which the definition computes in f32.
    Rules inner = {node.op->widens ? rules.format.And(Format::Of(dtype)) : rules.format,
                   rules.extrema_keep_nan, true};
    LS_ASSIGN_OR_RETURN(const Graph definition, DefinitionOf(graph, node, ops_));
    LS_ASSIGN_OR_RETURN(Enclosures results, Walk(definition, in, inner));
    if (rules.in_definition) return results;
    const bool steps =
        !IsFloat(node.results.back().type.dtype) || node.is("mod") || node.is("floordiv");
    for (Enclosure& result : results) {
      const double* radii = result.radius.data<double>();
      hazards.jump |= steps && std::count(radii, radii + result.radius.elements(), kOpen) > 0;
      if (loose) result = Loosened(result, true);
    }
    return results;
  }

  // Nothing is known of how it treats an error.
  absl::StatusOr<Enclosures> OnHost(const Graph& graph, const Node& node, const Enclosures& in) {
    std::vector<Tensor> operands;
    bool exact = true;
    for (size_t k = 0; k < in.size(); ++k) {
      Tensor& operand = operands.emplace_back(graph.type(node.operands[k]));
      for (int64_t i = 0; i < operand.elements(); ++i) {
        operand.set_bits(i, ConvertScalar(in[k].mid.dtype(), operand.dtype(), in[k].mid.bits(i)));
        exact &= in[k].radius_at(i) == 0;
      }
    }
    LS_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                        EvaluateNode(graph, node, operands, ops_));
    Enclosure result = Enclosure::Of(results[0]);
    for (int64_t i = 0; i < result.mid.elements() && !exact; ++i) result.set_radius(i, kOpen);
    return Enclosures{result};
  }

  const OpRegistry& ops_;
};

}  // namespace

absl::StatusOr<Bounds> ComputeBounds(const Graph& graph, const std::vector<Tensor>& inputs,
                                     const OpRegistry& ops, bool extrema_keep_nan) {
  LS_RETURN_IF_ERROR(CheckInputs(graph, inputs));
  Enclosures given;
  for (const Tensor& input : inputs) given.push_back(Enclosure::Of(input));
  LS_ASSIGN_OR_RETURN(Graph pure, Functionalize(graph, ops));
  Walker walker(ops);
  Rules rules = {.extrema_keep_nan = extrema_keep_nan};
  LS_ASSIGN_OR_RETURN(Enclosures results, walker.Walk(pure, given, rules));
  if (graph.GradientInputs().empty()) return Bounds{std::move(results), walker.hazards};

  // A target has its own gradient formulas, and may run them in the narrowest dtype around.
  rules.in_definition = true;
  for (const Node& node : graph.nodes)
    rules.format = rules.format.And(Format::Of(node.type().dtype));
  if (std::ranges::any_of(graph.nodes, [](const Node& node) { return node.is("resize"); }))
    rules.format.precision -= 6;
  // This also leaves open the slope at a kink, on which conventions differ.
  if (std::ranges::any_of(graph.nodes, [](const Node& node) {
        return HasManyFormulas(node) || node.is("clamp");
      })) {
    for (size_t i = 0; i < given.size(); ++i) {
      const Format format = Format::Of(inputs[i].dtype());
      given[i] = Blurred(given[i], format, format.least_normal);
    }
  }
  pure.outputs.clear();
  LS_ASSIGN_OR_RETURN(const Graph joint, Differentiate(pure, ops));
  LS_ASSIGN_OR_RETURN(const Enclosures gradients, walker.Walk(joint, given, rules));
  // Where one formula selects, another multiplies by 0, which lets a NaN through.
  for (const Enclosure& gradient : gradients)
    results.push_back(walker.tame ? Loosened(gradient, true) : Opened(gradient));
  return Bounds{std::move(results), walker.hazards};
}

}  // namespace lockstep
