#include "compiler/ir/rewriter.h"

#include "compiler/ir/effects.h"

namespace lockstep {

Rewriter::Rewriter(const Graph& graph, OpRegistry ops) : graph_(graph), builder_(std::move(ops)) {
  for (const Node& node : graph.nodes) {
    first_.push_back(static_cast<int>(mapped_.size()));
    mapped_.insert(mapped_.end(), node.results.size(), builder_.Invalid());
  }
}

Exprs Rewriter::Operands(int node) const {
  Exprs operands;
  operands.reserve(graph_.nodes[node].operands.size());
  for (Value operand : graph_.nodes[node].operands) operands.push_back(Map(operand));
  return operands;
}

Exprs Rewriter::Results(int node) const {
  const auto first = mapped_.begin() + first_[node];
  return {first, first + std::ssize(graph_.nodes[node].results)};
}

void Rewriter::Keep(int node) { Keep(node, Operands(node)); }

void Rewriter::Keep(int node, const Exprs& operands) {
  const Exprs results = builder_.Copy(graph_.nodes[node], operands);
  std::copy(results.begin(), results.end(), mapped_.begin() + first_[node]);
}

Exprs Rewriter::Begin(int node, absl::string_view tag) {
  builder_.StartScope(absl::StrCat(graph_.nodes[node].name(), ".", tag), graph_.nodes[node].source);
  begun_node_ = node;
  size_at_begin_ = builder_.size();
  return Operands(node);
}

void Rewriter::Replace(int node, const Exprs& results) {
  const std::vector<Result>& old = graph_.nodes[node].results;
  if (!builder_.Require(results.size() == old.size(),
                        "a replacement has the wrong number of results"))
    return;
  for (size_t i = 0; i < old.size(); ++i) {
    if (results[i].type() != old[i].type) {
      builder_.Fail(Invalid("'", old[i].name, "' is ", ToString(old[i].type),
                            " and cannot be replaced by ", ToString(results[i].type())));
    }
    if (begun_node_ == node && results[i].value().node >= size_at_begin_)
      builder_.SetName(results[i], old[i].name);
    mapped_[first_[node] + i] = results[i];
  }
}

absl::StatusOr<Graph> Rewriter::Finish() {
  Exprs outputs;
  for (Value output : graph_.outputs) outputs.push_back(Map(output));
  return builder_.Finish(outputs);
}

absl::StatusOr<Graph> KeepOnly(const Graph& graph, const std::vector<bool>& keep) {
  Rewriter rewriter(graph);
  for (int i = 0; i < graph.size(); ++i) {
    if (keep[i]) rewriter.Keep(i);
  }
  return rewriter.Finish();
}

std::vector<bool> LiveNodes(const Graph& graph) {
  const Aliases aliases(graph);
  std::vector<bool> live(graph.size());
  std::vector<bool> read_later(graph.size());
  const auto use = [&](Value v) { live[v.node] = read_later[aliases.Root(v).node] = true; };
  for (Value output : graph.outputs) use(output);
  for (int input : graph.Inputs()) use({input, 0});
  for (int i = graph.size() - 1; i >= 0; --i) {
    const Node& node = graph.nodes[i];
    if (node.kind() == OpKind::kCustom || node.kind() == OpKind::kBackward ||
        (node.op->mutates && read_later[aliases.Root({i, 0}).node])) {
      live[i] = true;
    }
    if (!live[i]) continue;
    for (Value operand : node.operands) use(operand);
  }
  return live;
}

}  // namespace lockstep
