// Passes that change one op: what it is, its operands, or its attributes.

#include "compiler/ir/definition.h"
#include "compiler/ir/expr.h"
#include "harness/reduce/measure.h"
#include "harness/reduce/passes.h"
#include "harness/reduce/refit.h"

namespace lockstep {
namespace {

// An edit to the node at `position`.
struct Change {
  int position;
  std::function<void(Node&)> apply;
};

Moves Changes(const Subject& subject, std::vector<Change> changes) {
  return EachOf(std::move(changes), [&subject](const Change& change) {
    Graph graph = subject.graph();
    change.apply(graph.nodes[change.position]);
    return Refit(subject, std::move(graph));
  });
}

bool CanStandIn(const OpDef& plain, const Node& node) {
  return node.results.size() == 1 && node.kind() != OpKind::kBackward &&
         node.op->mutates == plain.mutates && std::ssize(node.operands) >= plain.min_operands &&
         (plain.attrs.empty() || node.attrs.Find(plain.attrs[0].fallback.key) != nullptr);
}

void StandIn(const OpDef& plain, Node& node) {
  Attrs attrs;
  for (const AttrSpec& spec : plain.attrs) {
    if (const Attr* attr = node.attrs.Find(spec.fallback.key)) attrs.Set(*attr);
  }
  node.op = &plain;
  node.attrs = std::move(attrs);
  node.operands.resize(plain.min_operands);
}

std::vector<int64_t> SmallerNumbers(int64_t n) {
  if (n == 0) return {};
  return {0, 1, n / 2, n > 0 ? n - 1 : n + 1};
}

std::vector<Attr> SimplerAttrs(const AttrSpec& spec, const Attr& attr, int rank) {
  using enum AttrSpec::Kind;
  // Streams stay as they are, and types have passes of their own.
  if (spec.kind == kStream || spec.kind == kDType || attr.key == "shape") return {};
  if (spec.kind == kAxes || attr.key == "perm") return {{attr.key, AxisRange(0, rank)}};
  if (spec.kind == kAxis) return {{attr.key, 0}};
  if (!spec.required && attr == spec.fallback) return {};
  std::vector<Attr> simpler;
  if (!spec.required) simpler.push_back(spec.fallback);
  if (spec.kind == kReal) simpler.emplace_back(attr.key, 1.0);
  for (int64_t n : SmallerNumbers(attr.integer)) simpler.emplace_back(attr.key, n);
  for (size_t i = 0; i < attr.ints.size(); ++i) {
    for (int64_t n : SmallerNumbers(attr.ints[i])) simpler.emplace_back(attr).ints[i] = n;
  }
  return simpler;
}

}  // namespace

Moves InlineOps(const Subject& subject) {
  const Graph& graph = subject.graph();
  std::vector<int> nodes = OpsOf(graph);
  std::erase_if(nodes, [&](int i) { return !HasDefinition(graph, graph.nodes[i]); });
  return EachOf(std::move(nodes), [&subject, &graph](int i) -> std::optional<Case> {
    absl::StatusOr<Graph> inlined =
        InlineDefinitions(graph, subject.ops(), "r",
                          [&](const Graph&, const Node& node) { return &node == &graph.nodes[i]; });
    if (!inlined.ok()) return std::nullopt;
    return subject.With(*std::move(inlined));
  });
}

Moves UsePlainOps(const Subject& subject) {
  std::vector<Change> changes;
  for (int i : OpsOf(subject.graph())) {
    for (const char* name : kPlainOps) {
      const OpDef& plain = *subject.ops().Find(name);
      if (CanStandIn(plain, subject.graph().nodes[i]))
        changes.push_back({i, [&plain](Node& node) { StandIn(plain, node); }});
    }
  }
  return Changes(subject, std::move(changes));
}

Moves DropOperands(const Subject& subject) {
  std::vector<Change> changes;
  for (int i : OpsOf(subject.graph())) {
    const Node& node = subject.graph().nodes[i];
    const auto count = static_cast<int>(node.operands.size());
    if (node.kind() == OpKind::kForeign || count <= node.op->min_operands) continue;
    // Any part of a concatenation can go. Other ops have their optional operands at the end.
    for (int k = node.kind() == OpKind::kConcat ? 0 : count - 1; k < count; ++k)
      changes.push_back({i, [k](Node& n) { n.operands.erase(n.operands.begin() + k); }});
  }
  return Changes(subject, std::move(changes));
}

Moves SimplifyAttributes(const Subject& subject) {
  const Graph& graph = subject.graph();
  std::vector<Change> changes;
  for (int i : OpsOf(graph)) {
    const Node& node = graph.nodes[i];
    const int rank = node.operands.empty() ? 0 : graph.type(node.operands[0]).rank();
    for (const AttrSpec& spec : node.op->attrs) {
      for (const Attr& attr : SimplerAttrs(spec, *node.attrs.Find(spec.fallback.key), rank))
        changes.push_back({i, [attr](Node& n) { n.attrs.Set(attr); }});
    }
  }
  return Changes(subject, std::move(changes));
}

}  // namespace lockstep
