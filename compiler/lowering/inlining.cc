#include "compiler/lowering/inlining.h"

#include <algorithm>

#include "compiler/ir/effects.h"

namespace lockstep {
namespace {

constexpr int kMostInlinedCost = 64;
constexpr int kMostRepeatedCost = 6;
// This much arithmetic hides behind one load, so it is cheaper to do again than to store.
constexpr int kMostRecomputedCost = 24;

// How a value is read, directly or through views.
struct Uses {
  int count = 0;
  int last = 0;
  bool repeats = false;  // Some element is read more than once by one user.
  bool needs_buffer = false;
  bool by_unit = false;  // A matrix unit reads it, at most padded or in windows.
};

// What computing one element of an inlined value takes.
struct Work {
  int cost = 0;
  int loads = 0;
  int streams = 0;             // The loads that are not broadcast.
  int good_until = kMaxNodes;  // The next write to memory that it reads.
};

bool HasElementFormula(const Node& node) {
  if (node.kind() == OpKind::kConcat) return node.operands.size() <= kMostSelectedParts;
  return node.kind() >= OpKind::kIota && node.kind() <= OpKind::kGather;
}

int OwnCost(const Node& node) {
  const ScalarOp op = node.op->scalar;
  using enum ScalarOp;
  if (op == kDiv || op == kSqrt) return 6;
  // The other elementary functions compute in f64.
  const bool quick = op == kExp || op == kLog || op == kSigmoid || op == kTanh || op == kErf;
  if (quick && node.type().dtype != DType::kF64) return 12;
  const bool slow = IsElementary(op) || op == kRem;
  return slow || node.kind() == OpKind::kRand ? 25 : 1;
}

bool IsCheap(const Work& work, const Uses& uses) {
  if (uses.repeats) return work.cost <= kMostRepeatedCost && work.loads <= 1;
  if (uses.count == 1) return work.cost <= kMostInlinedCost;
  return work.cost <= (work.streams <= 1 ? kMostRecomputedCost : kMostRepeatedCost);
}

bool IsView(const Node& node) { return node.op->aliases() && !node.op->mutates; }

// Whether the value is a matrix unit's sums, at most reshaped and with a bias.
bool IsFromUnit(const Graph& graph, Value value) {
  const Node* node = &graph.producer(value);
  if (node->is("add")) node = &graph.producer(node->operands[0]);
  if (node->is("clone") || node->is("reshape")) node = &graph.producer(node->operands[0]);
  return node->is("unit_matmul");
}

// A unit's operands are copied straight from memory, and its sums are stored once they are rounded.
bool IsStoredForUnit(const Graph& graph, const Node& node, const Uses& uses) {
  if (node.kind() != OpKind::kPointwise || node.is("pack")) return false;
  return uses.by_unit || (node.is("cast") && IsFromUnit(graph, node.operands[0]));
}

std::vector<Uses> FindUses(const Graph& graph, const std::vector<const OpDef*>& regions) {
  const Aliases aliases(graph);
  std::vector<Uses> uses(graph.size());
  for (Value output : graph.outputs) uses[aliases.Root(output).node].needs_buffer = true;
  for (int i = graph.size() - 1; i >= 0; --i) {
    const Node& node = graph.nodes[i];
    uses[i].needs_buffer |= aliases.Mutable(i);
    for (Value operand : node.operands) {
      Uses& use = uses[operand.node];
      use.repeats |= node.type().elements() > graph.type(operand).elements() ||
                     node.kind() == OpKind::kMatmul || node.kind() == OpKind::kRank ||
                     node.op->lowered_whole;
      const bool moves =
          IsView(node) || node.kind() == OpKind::kPad || node.kind() == OpKind::kUnfold;
      use.by_unit |= moves ? uses[i].by_unit : node.is("unit_matmul") || node.is("unit_attention");
      use.count += IsView(node) ? uses[i].count : 1;
      use.last = std::max(use.last, IsView(node) ? uses[i].last : i);
      use.repeats |= IsView(node) && uses[i].repeats;
      const int root = aliases.Root(operand).node;
      if (!IsView(node)) uses[root].needs_buffer |= regions[root] != regions[i] || node.op->host;
    }
  }
  return uses;
}

}  // namespace

bool IsListed(const Config& config, const OpDef& op) {
  return config.graph_partition &&
         std::ranges::any_of(config.custom_should_partition_ops,
                             [&](const std::string& name) { return NamesOp(name, op); });
}

Inlining ChooseInlining(const Graph& graph, const Context& context) {
  Gate gate = context.GateOf("inline"), pack_gate = context.GateOf("pack_operands");
  const Aliases aliases(graph);
  Inlining result = {std::vector<bool>(graph.size())};
  std::vector<std::vector<int>> writes(graph.size());
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    const OpDef* op =
        node.source != nullptr && node.kind() != OpKind::kCustom ? node.source : node.op;
    result.regions.push_back(
        op->kind == OpKind::kCustom || IsListed(context.config, *op) ? op : nullptr);
    if (node.op->mutates) writes[aliases.Root({i, 0}).node].push_back(i);
  }
  const std::vector<Uses> uses = FindUses(graph, result.regions);
  std::vector<Work> work(graph.size());
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (node.op->aliases() || (node.kind() == OpKind::kConstant && node.type().elements() == 1)) {
      result.inlined[i] = true;
      continue;
    }
    if (!HasElementFormula(node) || uses[i].needs_buffer || IsStoredForUnit(graph, node, uses[i]) ||
        (node.is("pack") && pack_gate.Allow("channels_last", node.name())))
      continue;
    Work& own = work[i];
    own.cost = OwnCost(node);
    for (Value operand : node.operands) {
      const int root = aliases.Root(operand).node;
      Work part = result.inlined[root] ? work[root] : Work{1, 1, 1};
      if (graph.type(operand).elements() < node.type().elements()) part.streams = 0;
      const auto next_write = std::upper_bound(writes[root].begin(), writes[root].end(), i);
      if (next_write != writes[root].end()) part.good_until = *next_write;
      own = {own.cost + part.cost, own.loads + part.loads, own.streams + part.streams,
             std::min(own.good_until, part.good_until)};
    }

    const bool in_time =
        uses[i].last <= own.good_until || context.faults(Fault::kInlineAcrossWrite);
    result.inlined[i] =
        IsCheap(own, uses[i]) && in_time && uses[i].count > 0 && gate.Allow("inline", node.name());
  }
  return result;
}

}  // namespace lockstep
