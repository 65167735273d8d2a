#include "compiler/ir/definition.h"

#include "compiler/ir/rewriter.h"

namespace lockstep {
namespace {

constexpr int kMaxDefinitionDepth = 32;

Exprs Inline(Builder& b, const Graph& graph, const Node& node, const Exprs& operands,
             NodePredicate wanted, int depth) {
  if (!HasDefinition(graph, node) || !wanted(graph, node)) {
    Node copy = node;
    for (Result& result : copy.results) result.name.clear();
    return b.Copy(std::move(copy), operands);
  }
  const absl::StatusOr<Graph> definition = DefinitionOf(graph, node, b.ops());
  b.Fail(definition.status());
  if (!b.Require(depth < kMaxDefinitionDepth, "an op is defined in terms of itself"))
    return Exprs(node.results.size(), b.Invalid());
  std::vector<Exprs> values;
  const auto mapped = [&](const std::vector<Value>& old) {
    Exprs now;
    for (Value v : old) now.push_back(values[v.node][v.index]);
    return now;
  };
  for (const Expr& operand : operands) values.push_back({operand});
  for (size_t i = operands.size(); i < definition->nodes.size(); ++i) {
    const Node& part = definition->nodes[i];
    values.push_back(Inline(b, *definition, part, mapped(part.operands), wanted, depth + 1));
  }
  return mapped(definition->outputs);
}

}  // namespace

bool HasDefinition(const Graph& graph, const Node& node) {
  return node.op->decompose || (node.op->widens && IsHalf(graph.type(node.operands[0]).dtype));
}

absl::StatusOr<Graph> DefinitionOf(const Graph& graph, const Node& node, const OpRegistry& ops) {
  Builder b(ops);
  Exprs inputs;
  for (Value operand : node.operands) inputs.push_back(b.Input("", graph.type(operand)));
  return b.Finish(b.Expand(*node.op, inputs, node.attrs));
}

absl::StatusOr<Graph> InlineDefinitions(const Graph& graph, const OpRegistry& ops,
                                        absl::string_view tag, NodePredicate wanted) {
  const auto opens = [&](const Node& node) {
    return HasDefinition(graph, node) && wanted(graph, node);
  };
  if (std::ranges::none_of(graph.nodes, opens)) return graph;
  Rewriter rewriter(graph, ops);
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (!opens(node)) {
      rewriter.Keep(i);
      continue;
    }
    const Exprs operands = rewriter.Begin(i, tag);
    const bool has_source = node.source != nullptr && node.kind() != OpKind::kCustom;
    rewriter.builder().StartScope(absl::StrCat(node.name(), ".", tag),
                                  has_source ? node.source : node.op);
    rewriter.Replace(i, Inline(rewriter.builder(), graph, node, operands, wanted, 0));
  }
  return rewriter.Finish();
}

}  // namespace lockstep
