#include "compiler/ir/verifier.h"

#include "absl/container/flat_hash_set.h"
#include "compiler/base/names.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/effects.h"

namespace lockstep {
namespace {

bool DefinedBefore(const Graph& graph, Value v, int position) {
  return v.node >= 0 && v.node < position && v.index >= 0 &&
         v.index < std::ssize(graph.nodes[v.node].results);
}

absl::Status VerifyNode(const Graph& graph, int position, const OpRegistry& ops) {
  const Node& node = graph.nodes[position];
  Types operands;
  for (Value operand : node.operands) {
    if (!DefinedBefore(graph, operand, position))
      return Invalid("uses a value before it is defined");
    operands.push_back(graph.type(operand));
  }
  for (int earlier : node.after) {
    if (earlier < 0 || earlier >= graph.size()) return Invalid("has an effect edge to no node");
    if (earlier >= position)
      return Invalid("must come after ", Quoted(graph.nodes[earlier].name()));
  }
  LS_ASSIGN_OR_RETURN(const Attrs normal, Normalize(node.op->attrs, node.attrs,
                                                    operands.empty() ? 0 : operands[0].rank(), 0));
  if (normal != node.attrs) return Invalid("has attributes that are not in normal form");
  if (node.kind() == OpKind::kConstant &&
      (!node.data.has_value() || node.data.type() != node.type())) {
    return Invalid("is a constant without a value of its type");
  }
  if (node.op->is_leaf() || node.kind() == OpKind::kForeign) return CheckLimits(node.type());
  LS_ASSIGN_OR_RETURN(const Types inferred, InferTypes(ops, *node.op, operands, node.attrs));
  if (inferred.size() != node.results.size()) return Invalid("has the wrong number of results");
  for (size_t i = 0; i < inferred.size(); ++i) {
    if (inferred[i] == node.results[i].type) continue;
    return Invalid("is declared ", ToString(node.results[i].type), " but computes ",
                   ToString(inferred[i]));
  }
  for (const Node* target = &node; node.op->mutates && target->op->aliases();) {
    target = &graph.producer(target->operands[0]);
    if (target->kind() == OpKind::kExpand || target->kind() == OpKind::kConstant) {
      return Invalid("writes to a constant or through expand");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Verify(const Graph& graph, const OpRegistry& ops) {
  absl::flat_hash_set<absl::string_view> names;
  names.reserve(graph.nodes.size());
  for (int i = 0; i < graph.size(); ++i) {
    if (graph.nodes[i].op == nullptr || graph.nodes[i].results.empty())
      return Invalid("node ", i, " has no op or no result");
    for (const Result& result : graph.nodes[i].results) {
      if (!names.insert(result.name).second)
        return Invalid("two values are named ", Quoted(result.name));
    }
  }
  for (int i = 0; i < graph.size(); ++i) {
    const absl::Status status = VerifyNode(graph, i, ops);
    if (!status.ok()) return Annotate(status, Quoted(graph.nodes[i].name()));
  }
  for (Value output : graph.outputs) {
    if (!DefinedBefore(graph, output, graph.size())) return Invalid("an output is not defined");
  }
  const std::vector<std::vector<int>> edges = EffectEdges(graph);
  for (int i = 0; i < graph.size(); ++i) {
    if (edges[i] != graph.nodes[i].after) {
      return Invalid(Quoted(graph.nodes[i].name()),
                     ": its effect edges are not those of its place in the graph");
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep
