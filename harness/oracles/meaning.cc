// What a graph means on an outside target, in ops that the judge can evaluate.

#include <algorithm>

#include "compiler/ir/rewriter.h"
#include "compiler/onnx/export.h"
#include "compiler/onnx/import.h"
#include "harness/oracles/judge.h"

namespace lockstep {
namespace {

bool IsRandom(const Node& node) {
  return node.is("rand") || node.is("randn") || node.is("dropout");
}

// Only the random ops, in their order. Each dropout acts on ones.
absl::StatusOr<Graph> DrawsOf(const Graph& graph) {
  Builder b;
  Exprs draws;
  for (const Node& node : graph.nodes) {
    if (!IsRandom(node)) continue;
    Exprs operands = {b.Scalar(DType::kI64, 0)};
    if (node.is("dropout")) {
      const Tensor ones = Tensor::Filled(node.type(), BitsFromDouble(node.type().dtype, 1));
      operands.insert(operands.begin(), b.Input("", node.type(), {}, ones));
    }
    draws.push_back(b.Add(*node.op, operands, node.attrs)[0]);
  }
  return b.Finish(draws);
}

absl::StatusOr<Graph> WithDraws(const Graph& graph, const std::vector<Tensor>& draws) {
  Rewriter rewriter(graph);
  auto draw = draws.begin();
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (!IsRandom(node)) {
      rewriter.Keep(i);
      continue;
    }
    const Exprs in = rewriter.Begin(i, "r");
    if (draw->type() != node.type()) return Unsupported("a random draw has the wrong type");
    Expr value = Apply("clone", rewriter.builder().Constant(*draw++));
    if (node.is("dropout")) {
      const double kept = 1 - node.attrs.Real("p");
      // A dropped infinity gives 0 or NaN, depending on the formula. The quotient leaves it open.
      value = Apply("leaky_relu", in[0], {{"alpha", 1.0}}) *
              Cast(Apply("ne", value, 0), node.type().dtype) / (kept > 0 ? kept : 1);
    }
    rewriter.Replace(i, {value});
  }
  return rewriter.Finish();
}

// The graph as it is, if it does not come back with the same inputs.
Graph Translated(const Graph& graph) {
  const absl::StatusOr<std::string> model = ExportOnnx(graph, {}, OnnxEdges::kLeftOpen);
  if (!model.ok()) return graph;
  OnnxOptions options = {.keep_unsupported = true};
  for (int input : graph.Inputs())
    options.inputs[graph.nodes[input].name()] = graph.nodes[input].data;
  return ImportOnnx(*model, options).value_or(graph);
}

bool HasSpecification(const Description& can) {
  return !can.takes_onnx && std::ranges::any_of(can.comparisons, [&](const Comparison& c) {
    return c.expected && !c.bitwise && c.expected->settings == can.ladder[0].settings;
  });
}

}  // namespace

absl::StatusOr<Judge> JudgeFor(const Graph& graph, Target& target, const Settings& settings) {
  const Description& can = target.Describe();
  const OpRunner plain =
      [&target, plainest = With(settings, can.uncompiled.value_or(can.ladder[0].settings))](
          const Graph& part) -> absl::StatusOr<std::vector<Tensor>> {
    const absl::StatusOr<RunResult> run =
        ResultOf(target.Run({part, plainest, {part.InputData()}}));
    if (absl::IsInternal(run.status())) return Unsupported(run.status().message());
    LS_RETURN_IF_ERROR(run.status());
    return run->outputs;
  };
  Graph meaning = graph.Has(OpKind::kForeign) ? Translated(graph) : graph;
  if (std::ranges::any_of(meaning.nodes, IsRandom)) {
    LS_ASSIGN_OR_RETURN(const Graph draws, DrawsOf(meaning));
    LS_ASSIGN_OR_RETURN(const std::vector<Tensor> drawn, plain(draws));
    LS_ASSIGN_OR_RETURN(meaning, WithDraws(meaning, drawn));
  }
  return Judge::Create(graph, std::move(meaning),
                       {.ops = target.ops(),
                        .extrema_keep_nan = can.extrema_keep_nan,
                        .plain = plain,
                        .plain_is_specification = HasSpecification(can)});
}

}  // namespace lockstep
