// Changes to a graph that must not change what it already computes.

#include <algorithm>

#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "compiler/ir/effects.h"
#include "compiler/ir/rewriter.h"
#include "harness/oracles/checks.h"

namespace lockstep {
namespace {

// Whether row i of the result depends only on row i of the first operand.
bool WorksRowByRow(const Graph& graph, const Node& node) {
  if (node.operands.empty()) return false;
  const Shape& shape = graph.type(node.operands[0]).shape;
  if (shape.size() < 2 || shape[0] < 2) return false;
  if (node.is("linear") || node.is("matmul")) return graph.type(node.operands[1]).rank() == 2;
  const auto spans_rows = [&](Value v) { return graph.type(v).shape.size() == shape.size(); };
  if (std::any_of(node.operands.begin() + 1, node.operands.end(), spans_rows)) return false;
  constexpr const char* kAlongAxes[] = {
      "sum",       "prod",   "max",     "min",         "mean",       "var",     "std",
      "logsumexp", "cumsum", "softmax", "log_softmax", "layer_norm", "rms_norm"};
  if (std::ranges::count(kAlongAxes, node.op->name) == 0) return false;
  const Attr *axis = node.attrs.Find("axis"), *axes = node.attrs.Find("axes");
  return (axis != nullptr && axis->integer != 0) ||
         (axes != nullptr && std::ranges::count(axes->ints, 0) == 0);
}

Expr LastRow(Expr x) { return Slice(x, 0, x.dim(0) - 1, x.dim(0)); }

struct Variant {
  Graph graph;
  // Its last outputs are pairs: a row of this node's result, and that row computed alone.
  std::vector<std::string> rows_of;
};

// Each node's name decides what is done with it, so that a smaller case gets the same treatment.
absl::StatusOr<Variant> MakeVariant(const Graph& graph, const Target& target) {
  const auto takes = [&](const char* op) {
    return target.Describe().Takes(*target.ops().Find(op));
  };
  const Aliases aliases(graph);
  Rewriter rewriter(graph, target.ops());
  Variant variant;
  Exprs extra, rows;
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    rewriter.Keep(i);
    if (node.op->is_leaf()) continue;
    Exprs operands = rewriter.Begin(i, "m");
    const Expr result = rewriter.Map({i, 0});
    const uint64_t pick = StableHash(node.name()) % 4;
    if (pick == 0) extra.push_back(result);
    if (pick == 1 && takes("maximum") && takes("flip"))
      Apply("maximum", result, Apply("flip", result));
    if (!WorksRowByRow(graph, node) || aliases.Mutable(i) || !takes("slice")) continue;
    operands[0] = LastRow(operands[0]);
    rows.insert(rows.end(),
                {LastRow(result), rewriter.builder().Add(*node.op, operands, node.attrs)[0]});
    variant.rows_of.push_back(node.name());
  }
  Exprs outputs;
  for (Value output : graph.outputs) outputs.push_back(rewriter.Map(output));
  outputs.insert(outputs.end(), extra.begin(), extra.end());
  outputs.insert(outputs.end(), rows.begin(), rows.end());
  LS_ASSIGN_OR_RETURN(variant.graph, rewriter.Finish(outputs));
  return variant;
}

// Its inputs show values that a rewrite would take for an identity, and that no call passes.
Graph WithDecoys(Graph graph) {
  for (int input : graph.Inputs()) {
    Node& node = graph.nodes[input];
    const std::vector<double> values(node.type().elements(), StableHash(node.name()) % 3 > 0);
    node.data = Tensor::OfDoubles(node.type(), values);
  }
  return graph;
}

}  // namespace

absl::StatusOr<Graph> VariantOf(const Graph& graph, const Target& target) {
  LS_ASSIGN_OR_RETURN(Variant variant, MakeVariant(graph, target));
  return std::move(variant.graph);
}

absl::StatusOr<Verdict> CheckMetamorphic(Trial& trial) {
  LS_ASSIGN_OR_RETURN(Variant variant, MakeVariant(trial.graph, trial.target));
  if (!trial.variant) trial.variant = WithDecoys(std::move(variant.graph));
  const Sides sides = {"as it is", "with extra outputs, dead code and other sample inputs"};
  LS_ASSIGN_OR_RETURN(const Observation* changed, trial.Run({sides.actual}, Form::kVariant));
  LS_ASSIGN_OR_RETURN(const Observation* plain, trial.Run({sides.expected}));
  Verdict verdict = CompareResults(trial.graph, plain->calls[0], changed->calls[0], sides);
  auto pair = changed->calls[0].outputs.end() - 2 * std::ssize(variant.rows_of);
  for (size_t i = 0; i < variant.rows_of.size() && verdict.passed(); ++i, pair += 2) {
    verdict = CompareTensors("the last row of " + Quoted(variant.rows_of[i]), pair[0], pair[1],
                             {"in its batch", "alone"});
  }
  return verdict;
}

}  // namespace lockstep
