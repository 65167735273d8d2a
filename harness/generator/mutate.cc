// MutateGraph: each edit rebuilds the graph with a change at one node.

#include <algorithm>

#include "compiler/ir/effects.h"
#include "compiler/ir/rewriter.h"
#include "harness/generator/attributes.h"
#include "harness/generator/grow.h"

namespace lockstep {
namespace {

constexpr int kTriesPerEdit = 20;

// The graph has been copied up to `node`. An edit adds that node or what takes its place, and
// returns false if it has nothing to change there.
struct Site {
  const Graph& graph;
  int node;
  Rewriter& rewriter;
  Draft& draft;
  Exprs& extra_outputs;

  const Node& old() const { return graph.nodes[node]; }
  bool is_plain() const { return !old().op->is_leaf() && old().kind() != OpKind::kForeign; }
  int rank() const { return old().operands.empty() ? 0 : graph.type(old().operands[0]).rank(); }
  void Become(const OpDef& op, const Attrs& attrs) const {
    const Exprs operands = rewriter.Begin(node, "m");
    rewriter.Replace(node, rewriter.builder().Add(op, operands, attrs));
  }
};

bool ChangeAttribute(const Site& site) {
  if (!site.is_plain()) return false;
  const Attrs attrs =
      Perturbed(site.draft.choices(), *site.old().op, site.old().attrs, site.rank());
  site.Become(*site.old().op, attrs);
  return attrs != site.old().attrs;
}

bool ChangeOp(const Site& site) {
  const OpDef& old = *site.old().op;
  std::vector<const OpDef*> alike;
  for (const OpDef& op : BuiltinOps()) {
    const auto same_key = [](const AttrSpec& a, const AttrSpec& b) {
      return a.fallback.key == b.fallback.key;
    };
    if (&op != &old && op.kind == old.kind && op.mutates == old.mutates &&
        op.min_operands == old.min_operands && site.draft.profile().Allows(op) &&
        std::equal(op.attrs.begin(), op.attrs.end(), old.attrs.begin(), old.attrs.end(),
                   same_key)) {
      alike.push_back(&op);
    }
  }
  if (alike.empty()) return false;
  site.Become(*site.draft.choices().Pick(alike), site.old().attrs);
  return true;
}

// The operand that a view or a write aliases stays, so that later writes keep a writable target.
bool ChangeOperand(const Site& site) {
  Exprs operands = site.rewriter.Operands(site.node);
  const int64_t first = site.old().op->aliases() ? 1 : 0;
  if (!site.is_plain() || first >= std::ssize(operands)) return false;
  Expr& operand = operands[site.draft.choices().Between(first, std::ssize(operands) - 1)];
  const std::optional<Expr> other = site.draft.Find(
      [&](Expr v) { return v.type() == operand.type() && v.value() != operand.value(); });
  if (!other) return false;
  operand = *other;
  site.rewriter.Keep(site.node, operands);
  return true;
}

bool ChangeValue(const Site& site) {
  Node node = site.old();
  if (!node.data.has_value() || node.data.elements() == 0) return false;
  Choices& c = site.draft.choices();
  if (c.OneIn(2)) {
    node.data = RandomTensor(c, node.type(), UsualFill(site.draft));
  } else {
    node.data = node.data.Clone();
    const int64_t position = c.Below(node.data.elements());
    node.data.set_bits(position, EdgeValue(c, node.type().dtype));
  }
  site.rewriter.Remap({site.node, 0}, site.rewriter.builder().Copy(std::move(node), {})[0]);
  return true;
}

bool ReturnResult(const Site& site) {
  if (site.old().op->is_leaf()) return false;
  site.rewriter.Keep(site.node);
  site.extra_outputs.push_back(site.rewriter.Map({site.node, 0}));
  return true;
}

// New steps follow the node. Its users may get one of their results in place of its own.
bool Splice(const Site& site) {
  site.rewriter.Keep(site.node);
  site.draft.Adopt();
  site.rewriter.builder().StartScope("m");
  const int first_new = site.rewriter.builder().size();
  Grower grower(site.draft);
  for (int64_t more = site.draft.choices().Between(1, 2); more > 0; --more)
    grower.Step(kMaxGeneratedNodes);
  site.extra_outputs = site.draft.ChooseOutputs();
  if (Aliases(site.graph).Mutable(site.node) || site.draft.choices().OneIn(3)) return true;
  const std::optional<Expr> stand_in = site.draft.Find(
      [&](Expr v) { return v.value().node >= first_new && v.type() == site.old().type(); });
  if (stand_in) site.rewriter.Remap({site.node, 0}, *stand_in);
  return true;
}

std::optional<Graph> Edited(const Graph& graph, Choices& choices, const Profile& profile) {
  Rewriter rewriter(graph);
  Draft draft(rewriter.builder(), choices, profile);
  const int node = graph.size() - 1 - static_cast<int>(choices.Below(graph.size()));
  for (int i = 0; i < node; ++i) rewriter.Keep(i);
  draft.Adopt();
  const auto edit =
      choices.Pick({Splice, ChangeAttribute, ChangeAttribute, ChangeOp, ChangeOp, ChangeOperand,
                    ChangeOperand, ChangeValue, ChangeValue, ReturnResult});
  Exprs extra_outputs;
  if (!edit({graph, node, rewriter, draft, extra_outputs})) return std::nullopt;
  for (int i = node + 1; i < graph.size(); ++i) rewriter.Keep(i);
  Exprs outputs;
  for (Value output : graph.outputs) outputs.push_back(rewriter.Map(output));
  outputs.insert(outputs.end(), extra_outputs.begin(), extra_outputs.end());
  absl::StatusOr<Graph> result = rewriter.Finish(outputs);
  if (!result.ok()) return std::nullopt;
  return *std::move(result);
}

}  // namespace

Graph MutateGraph(const Graph& graph, Choices& choices, const GeneratorOptions& options) {
  Profile profile = RandomProfile(choices, options);
  profile.training = profile.training && graph.Has(OpKind::kBackward);
  profile.extra_outputs = false;
  Graph result = graph;
  int64_t edits = choices.Between(1, 3);
  for (int64_t tries = edits * kTriesPerEdit; tries > 0 && edits > 0 && graph.size() > 0; --tries) {
    std::optional<Graph> edited = Edited(result, choices, profile);
    if (!edited) continue;
    result = *std::move(edited);
    --edits;
  }
  return result;
}

}  // namespace lockstep
