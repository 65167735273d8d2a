#include "harness/generator/generator.h"

#include <algorithm>

#include "compiler/base/names.h"
#include "compiler/ir/effects.h"
#include "harness/generator/grow.h"

namespace lockstep {
namespace {

// How far a step may run past the number of ops that a case of varied size aims at.
constexpr int kOvershoot = 5;

void SeedGradient(Draft& d) {
  if (const std::optional<Expr> loss = d.TakeLoss()) Extend(d, "backward", *loss);
}

// Asks for the gradients of most inputs that a seed reaches, and of few others: theirs are zero.
void MarkGradientInputs(Graph& graph, Choices& choices) {
  if (!graph.Has(OpKind::kBackward)) return;
  const Aliases aliases(graph);
  std::vector<bool> reached(graph.size());
  bool any = false;
  for (int i = graph.size() - 1; i >= 0; --i) {
    Node& node = graph.nodes[i];
    if (node.kind() == OpKind::kInput && IsFloat(node.type().dtype)) {
      const bool marked = reached[i] ? !any || !choices.OneIn(5) : choices.OneIn(40);
      node.attrs.Set({"grad", marked});
      any = any || (marked && reached[i]);
    } else if (node.kind() == OpKind::kBackward) {
      reached[node.operands[0].node] = reached[aliases.Root({i, 0}).node] = true;
    } else if (PassesGradient(node) && reached[node.op->mutates ? aliases.Root({i, 0}).node : i]) {
      for (Value operand : node.operands)
        reached[operand.node] = reached[aliases.Root(operand).node] = true;
    }
  }
}

// Steps are built one after another. This lets each op slip some places back, as far as its
// operands and effects allow, so that independent steps interleave. Inputs go first.
std::vector<int> InterleavedOrder(const Graph& graph, Choices& choices) {
  const int64_t slack = choices.Pick({0, 6, 12, 12, 24, 24});
  Choices bulk = choices.Fork();
  std::vector<std::pair<int64_t, int>> places;
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    int64_t place = node.op->is_leaf() ? -1 : i + bulk.Below(slack);
    for (Value operand : node.operands) place = std::max(place, places[operand.node].first);
    for (int earlier : node.after) place = std::max(place, places[earlier].first);
    places.emplace_back(place, i);
  }
  std::sort(places.begin(), places.end());
  std::vector<int> order;
  for (const auto& [place, node] : places) order.push_back(node);
  return order;
}

void NameValues(Graph& graph) {
  int inputs = 0, constants = 0, others = 0;
  for (Node& node : graph.nodes) {
    for (Result& result : node.results) {
      result.name = node.kind() == OpKind::kInput      ? absl::StrCat("x", inputs++)
                    : node.kind() == OpKind::kConstant ? absl::StrCat("c", constants++)
                                                       : absl::StrCat("v", others++);
    }
  }
}

absl::Status CheckOp(const std::string& pattern, const GeneratorOptions& options) {
  bool known = false;
  for (const OpDef& op : BuiltinOps()) {
    if (!NamesOp(pattern, op)) continue;
    known = true;
    if (RecipeFor(op) == nullptr)
      return Invalid(Quoted(pattern), " is not an op that can be generated");
    if (CanGenerate(op, options)) continue;
    return Invalid("the op ", Quoted(pattern),
                   " cannot be generated with these dtypes; allow those of all its operands and "
                   "results, such as bool for conditions and i64 for indices and seeds");
  }
  if (known) return absl::OkStatus();
  const std::string guess = DidYouMean(pattern, OpRegistry().Names());
  return Invalid("unknown op ", Quoted(pattern), guess.empty() ? "; `fuzz -v` lists ops" : guess);
}

}  // namespace

absl::Status CheckGeneratorOptions(const GeneratorOptions& options) {
  if (options.nodes < 0 || options.nodes > kMaxGeneratedNodes)
    return Invalid("the number of nodes must be from 1 to ", kMaxGeneratedNodes, ", not ",
                   options.nodes);
  for (const std::string& pattern : options.ops) LS_RETURN_IF_ERROR(CheckOp(pattern, options));
  return absl::OkStatus();
}

Graph GenerateGraph(Choices& choices, const GeneratorOptions& options) {
  const int aim = options.nodes > 0 ? options.nodes
                  : options.large   ? static_cast<int>(choices.Between(1, 4))
                                    : static_cast<int>(choices.Between(4, 19));
  const int limit = options.nodes > 0 ? aim : aim + kOvershoot;
  const Profile profile = RandomProfile(choices, options);
  Builder builder;
  Draft draft(builder, choices, profile);
  Grower grower(draft);
  const int seeds = profile.training ? std::min(aim / 2, choices.Pick({1, 1, 2}) + aim / 50) : 0;
  const auto room = [&] { return limit - seeds - draft.ops(); };
  if (choices.OneIn(options.large ? 3 : options.portable ? 10 : 7)) {
    grower.TryStep(AddModelLayer, room());
  } else if (!options.large && choices.Weighted({5, 2}) == 1) {
    grower.TryStep(AddLongReduction, room());
  } else if (!options.large && !options.portable && choices.OneIn(128)) {
    grower.TryStep(AddOpsSideBySide, room());
  }
  while (draft.ops() < aim - seeds) grower.Step(room());
  for (int i = 0; i < seeds; ++i) grower.TryStep(SeedGradient, 1);
  while (draft.ops() < aim) grower.Step(limit - draft.ops());

  absl::StatusOr<Graph> built = builder.Finish(draft.ChooseOutputs());
  LS_CHECK(built.ok());
  MarkGradientInputs(*built, choices);
  const std::vector<int> order = InterleavedOrder(*built, choices);
  Graph graph = Reordered(*std::move(built), order);
  NameValues(graph);
  return graph;
}

}  // namespace lockstep
