#include "harness/bounds/bounds.h"

#include <algorithm>

#include "compiler/autograd/autograd.h"
#include "compiler/autograd/functionalize.h"
#include "compiler/ir/definition.h"
#include "compiler/reference/evaluate.h"
#include "harness/bounds/formulas.h"
#include "harness/bounds/noise.h"
#include "harness/bounds/opaque.h"
#include "harness/bounds/tipping.h"

namespace lockstep {
namespace {

bool HasStrayIndex(const Graph& graph, const Node& node, const Estimates& in) {
  if (node.op->indexed_axis == nullptr) return false;
  const bool loss = node.attrs.Find("ignore_index") != nullptr;
  const int64_t size = graph.type(node.operands[0]).shape[node.op->indexed_axis(node.attrs)];
  const auto strays = [&](const Tensor& indices, int64_t i) {
    const int64_t index = indices.AsInt(i);
    return (index < (loss ? 0 : -size) || index >= size) &&
           !(loss && index == node.attrs.Int("ignore_index"));
  };
  for (int64_t i = 0; i < in[1].mid.elements(); ++i) {
    if (in[1].radius_at(i) > 0 || strays(in[1].mid, i) ||
        std::ranges::any_of(in[1].runs,
                            [&](const Tensor& run) { return run.has_value() && strays(run, i); }))
      return true;
  }
  return false;
}

// The definition of argmax looks for the first element that equals the greatest. Tipping that
// comparison would hide a later rival, or find no element at all.
absl::Status PickInEachRun(const Node& node, const Estimate& x, Estimate& picked) {
  Builder b;
  LS_ASSIGN_OR_RETURN(const Graph pick,
                      b.Finish(b.Add(*node.op, {b.Input("", x.mid.type())}, node.attrs)));
  const Estimate shuffled = Shuffled(x, node.attrs.axis()), defined = picked;
  picked.runs.clear();
  for (int k = 0; k < kOddRun; ++k) {
    if (!shuffled.has_run(k)) continue;
    LS_ASSIGN_OR_RETURN(const RunResult run, Evaluate(pick, {shuffled.run(k)}));
    picked.set_run(k, run.outputs[0]);
  }
  if (defined.has_run(kOddRun)) picked.set_run(kOddRun, defined.run(kOddRun));
  return absl::OkStatus();
}

class Walker {
 public:
  explicit Walker(const BoundsOptions& options) : options_(options) {}

  Hazards hazards;
  bool tame = true;  // Whether all values of the graph itself have been.
  uint64_t steps = 0;

  absl::StatusOr<Estimates> Walk(const Graph& graph, const Estimates& inputs, const Rules& rules) {
    std::vector<Estimates> values(graph.size());
    std::vector<int> uses(graph.size());
    for (const Node& node : graph.nodes) {
      for (Value operand : node.operands) ++uses[operand.node];
    }
    for (Value output : graph.outputs) ++uses[output.node];
    // A constant is widened at its first use, so that a model's weights are not all held in f64.
    const auto read = [&](Value v) {
      if (values[v.node].empty()) values[v.node] = {{Enclosure::Of(graph.nodes[v.node].data)}};
      return values[v.node][v.index];
    };
    const bool watched = !rules.in_definition && !graph.GradientInputs().empty();
    auto input = inputs.begin();
    for (int i = 0; i < graph.size(); ++i) {
      const Node& node = graph.nodes[i];
      if (node.kind() == OpKind::kConstant) continue;
      LS_RETURN_IF_ERROR(CheckFitsInMemory(SaturatingMul(node.type().elements(), 64)));
      Estimates in;
      for (Value operand : node.operands) in.push_back(read(operand));
      if (watched) tame = tame && std::ranges::all_of(in, IsTame);
      for (Value operand : node.operands) {
        if (--uses[operand.node] == 0) values[operand.node].clear();
      }
      if (node.kind() == OpKind::kInput) {
        values[i] = {*input++};
      } else {
        LS_ASSIGN_OR_RETURN(values[i], Step(graph, node, std::move(in), rules));
      }
    }
    Estimates outputs;
    for (Value output : graph.outputs) outputs.push_back(read(output));
    return outputs;
  }

 private:
  absl::StatusOr<Estimates> Step(const Graph& graph, const Node& node, Estimates in,
                                 const Rules& rules) {
    if (node.kind() == OpKind::kRand) return Unsupported("there are no bounds for ", node.op->name);
    if (node.kind() == OpKind::kForeign || node.op->host)
      return RunOpaque(graph, node, std::move(in), options_, ++steps);
    if (rules.in_definition) return Define(graph, node, std::move(in), rules);
    hazards.index |= HasStrayIndex(graph, node, in);
    LS_ASSIGN_OR_RETURN(Estimates results, Define(graph, node, in, rules));
    LS_RETURN_IF_ERROR(AskSpecification(graph, node, in, options_, results[0]));
    return results;
  }

  absl::StatusOr<Estimates> Define(const Graph& graph, const Node& node, Estimates in,
                                   const Rules& rules) {
    if (!node.op->decompose && rules.perturbed)
      return Estimates{PerturbPrimitive(graph, node, std::move(in), rules, ++steps, hazards)};
    if (!node.op->decompose)
      return Estimates{{EnclosePrimitive(graph, node, {in.begin(), in.end()}, rules, hazards)}};
    const DType dtype = graph.type(node.operands[0]).dtype;
    Loosener loosen(rules, ++steps, hazards);
    if (!rules.in_definition) loosen.Operands(node, dtype, in);
    // A target may round a half-precision op's steps, which the definition computes in f32.
    Rules inner = rules;
    inner.in_definition = true;
    if (node.op->widens) inner.format = rules.format.And(Format::Of(dtype));
    LS_ASSIGN_OR_RETURN(const Graph definition, DefinitionOf(graph, node, options_.ops));
    LS_ASSIGN_OR_RETURN(Estimates results, Walk(definition, in, inner));
    if (!rules.in_definition) loosen.Results(node, dtype, in, results);
    // The mean of nothing is NaN, which only some formulas pass on.
    if ((node.is("var") || node.is("std")) && in[0].mid.elements() == 0)
      loosen.DoubtAll(results[0]);
    if (rules.perturbed && IsFloat(dtype) && (node.is("argmax") || node.is("argmin")))
      LS_RETURN_IF_ERROR(PickInEachRun(node, in[0], results[0]));
    return results;
  }

  const BoundsOptions& options_;
};

// A target has its own gradient formulas, and may run them in the narrowest dtype around.
absl::StatusOr<Estimates> WalkBackward(Graph pure, Estimates given, Rules rules,
                                       const OpRegistry& ops, Walker& walker) {
  rules.in_definition = true;
  for (const Node& node : pure.nodes)
    rules.format = rules.format.And(Format::Of(node.type().dtype));
  if (std::ranges::any_of(pure.nodes, [](const Node& node) { return node.is("resize"); }))
    rules.format.precision -= rules.perturbed ? 2 : 6;
  Loosener loosen(rules, ++walker.steps, walker.hazards);
  // This also leaves open the slope at a kink, on which conventions differ.
  if (std::ranges::any_of(
          pure.nodes, [](const Node& node) { return HasManyFormulas(node) || node.is("clamp"); })) {
    const std::vector<int> inputs = pure.Inputs();
    for (size_t i = 0; i < given.size(); ++i) {
      const Format format = Format::Of(pure.nodes[inputs[i]].type().dtype);
      loosen.Blur(given[i], format, std::min(format.least_normal, 0x1p-126));
    }
  }
  pure.outputs.clear();
  LS_ASSIGN_OR_RETURN(const Graph joint, Differentiate(pure, ops));
  LS_ASSIGN_OR_RETURN(Estimates gradients, walker.Walk(joint, given, rules));
  // Where one formula selects, another multiplies by 0, which lets a NaN through.
  for (Estimate& gradient : gradients) {
    loosen.Result(gradient);
    if (!walker.tame) loosen.DoubtAll(gradient);
  }
  return gradients;
}

}  // namespace

absl::StatusOr<Bounds> ComputeBounds(const Graph& graph, const std::vector<Tensor>& inputs,
                                     const BoundsOptions& options) {
  LS_RETURN_IF_ERROR(CheckInputs(graph, inputs));
  Estimates given;
  for (const Tensor& input : inputs) given.push_back({Enclosure::Of(input)});
  LS_ASSIGN_OR_RETURN(const Graph pure, Functionalize(graph, options.ops));
  Walker walker(options);
  const Rules rules = {.extrema_keep_nan = options.extrema_keep_nan,
                       .perturbed = options.perturbed,
                       .usual = options.usual};
  LS_ASSIGN_OR_RETURN(Estimates results, walker.Walk(pure, given, rules));
  Types types;
  for (Value output : pure.outputs) types.push_back(pure.type(output));
  if (!pure.GradientInputs().empty()) {
    walker.tame = walker.tame && std::ranges::all_of(results, IsTame);
    LS_ASSIGN_OR_RETURN(const Estimates gradients,
                        WalkBackward(pure, given, rules, options.ops, walker));
    results.insert(results.end(), gradients.begin(), gradients.end());
    for (int input : pure.GradientInputs()) types.push_back(pure.nodes[input].type());
  }
  for (size_t r = 0; r < results.size() && options.perturbed; ++r) {
    if (IsFloat(types[r].dtype) && types[r].dtype != DType::kF64)
      Confine(results[r], Format::Of(types[r].dtype), /*stored=*/true, ++walker.steps);
  }
  return Bounds{std::move(results), walker.hazards};
}

}  // namespace lockstep
