#include "compiler/reference/index_checks.h"

#include <algorithm>

#include "compiler/base/names.h"
#include "compiler/ir/effects.h"
#include "compiler/ir/rewriter.h"
#include "compiler/reference/evaluate.h"

namespace lockstep {
namespace {

// Positions that come from sorting need no look, which spares running a whole model for them.
bool HoldsForAllInputs(const Graph& graph, const Aliases& aliases, const Node& check) {
  for (Value v = check.operands[0]; !aliases.Mutable(v.node);) {
    const Node& node = graph.producer(v);
    if (node.is("argmax") || node.is("argmin") || node.is("sort_rank") ||
        (node.is("topk") && v.index == 1)) {
      const int64_t size = graph.type(node.operands[0]).shape[node.attrs.axis()];
      return check.attrs.Int("low") <= 0 && size > 0 && check.attrs.Int("high") >= size - 1;
    }
    if (!node.op->is_view() && !node.is("clone")) break;
    v = node.operands[0];
  }
  return false;
}

// Marks the nodes that follow from one that cannot be run, or from an input without a value.
std::vector<bool> Unknowable(const Graph& graph, const Aliases& aliases) {
  std::vector<bool> unknown(graph.size());
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    unknown[i] = node.kind() == OpKind::kForeign ||
                 (node.op->is_leaf() && !node.data.has_value()) ||
                 std::ranges::any_of(node.operands, [&](Value v) {
                   return unknown[v.node] || unknown[aliases.Root(v).node];
                 });
    if (unknown[i] && node.op->mutates) unknown[aliases.Root({i, 0}).node] = true;
  }
  return unknown;
}

// Adds to the marked nodes all that they read, and the earlier writes to that.
std::vector<bool> WithSources(const Graph& graph, const Aliases& aliases,
                              std::vector<bool> marked) {
  std::vector<bool> read_later(graph.size());
  for (int i = graph.size() - 1; i >= 0; --i) {
    if (graph.nodes[i].op->mutates && read_later[aliases.Root({i, 0}).node]) marked[i] = true;
    if (!marked[i]) continue;
    for (Value operand : graph.nodes[i].operands)
      marked[operand.node] = read_later[aliases.Root(operand).node] = true;
  }
  return marked;
}

Shape PositionOf(int64_t element, const Shape& shape) {
  Shape position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis])
    position[axis] = element % shape[axis];
  return position;
}

}  // namespace

std::string DescribeBadIndex(const Tensor& index, int64_t element, int64_t low, int64_t high) {
  return absl::StrCat(
      "the index ", BitsToInt(index.dtype(), index.bits(element)),
      index.elements() > 1 ? " at " + ToString(PositionOf(element, index.shape())) : "",
      " is out of range; ",
      low > high ? "the axis is empty" : absl::StrCat("it must be from ", low, " to ", high));
}

absl::Status CheckIndices(const Graph& graph, const OpRegistry& ops) {
  if (std::ranges::none_of(graph.nodes, IsIndexCheck)) return absl::OkStatus();
  const Aliases aliases(graph);
  const std::vector<bool> unknown = Unknowable(graph, aliases);
  std::vector<bool> wanted(graph.size());
  for (int i = 0; i < graph.size(); ++i) {
    wanted[i] = IsIndexCheck(graph.nodes[i]) && !unknown[i] &&
                !HoldsForAllInputs(graph, aliases, graph.nodes[i]);
  }
  const std::vector<bool> needed = WithSources(graph, aliases, wanted);
  Rewriter rewriter(graph, ops);
  std::vector<const Node*> checks;
  Exprs outputs;
  for (int i = 0; i < graph.size(); ++i) {
    if (needed[i]) rewriter.Keep(i);
    if (!wanted[i]) continue;
    checks.push_back(&graph.nodes[i]);
    // A later write may change the index.
    outputs.push_back(Apply("clone", rewriter.Operands(i)[0]));
    outputs.push_back(Apply("clone", rewriter.Results(i)[0]));
  }
  LS_ASSIGN_OR_RETURN(const Graph part, rewriter.Finish(outputs));
  LS_ASSIGN_OR_RETURN(const RunResult result, Evaluate(part, part.InputData(), ops));
  for (size_t k = 0; k < checks.size(); ++k) {
    const Tensor &index = result.outputs[2 * k], &passed = result.outputs[2 * k + 1];
    const Attrs& attrs = checks[k]->attrs;
    for (int64_t i = 0; i < passed.elements(); ++i) {
      if (passed.bits(i) != 0) continue;
      return Invalid(Quoted(attrs.Text("op")), " node ", Quoted(attrs.Text("node")), ": ",
                     DescribeBadIndex(index, i, attrs.Int("low"), attrs.Int("high")));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Graph> WithoutIndexChecks(Graph graph, const std::vector<std::string>& spared) {
  if (std::ranges::none_of(graph.nodes, IsIndexCheck)) return graph;
  const Aliases aliases(graph);
  std::vector<bool> checks(graph.size()), others = LiveNodes(graph);
  for (int i = 0; i < graph.size(); ++i) checks[i] = IsIndexCheck(graph.nodes[i]);
  const std::vector<bool> serves_a_check = WithSources(graph, aliases, checks);
  for (int i = 0; i < graph.size(); ++i) {
    const auto is_spared = [&](const Result& r) { return std::ranges::count(spared, r.name) > 0; };
    if (!serves_a_check[i] || std::ranges::any_of(graph.nodes[i].results, is_spared))
      others[i] = true;
  }
  return KeepOnly(graph, WithSources(graph, aliases, others));
}

}  // namespace lockstep
