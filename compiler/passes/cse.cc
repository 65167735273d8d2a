#include "absl/container/flat_hash_map.h"
#include "compiler/base/wire.h"
#include "compiler/ir/effects.h"
#include "compiler/ir/rewriter.h"
#include "compiler/passes/passes.h"

namespace lockstep {
namespace {

// Weights are not worth hashing.
constexpr int64_t kMostComparedBytes = 1024;

// Equal for two nodes exactly if they compute the same bits. `first` is each node's representative.
std::string KeyOf(const Node& node, const std::vector<int>& first, Faults faults) {
  wire::Writer key;
  key(node.op->name, node.type().dtype, node.type().shape, node.operands.size());
  for (Value operand : node.operands) key(first[operand.node], operand.index);
  for (const Attr& attr : node.attrs) {
    key(attr.integer, attr.real, attr.text);
    if (!faults(Fault::kCseIgnoresAttribute)) key(attr.ints);
  }
  // These name the last write to each tensor that the node reads.
  if (!faults(Fault::kCseAcrossWrite)) key(node.after);
  if (node.kind() != OpKind::kConstant) return std::move(key).Finish();
  const bool is_zero = node.data.elements() == 1 && node.data.AsDouble(0) == 0;
  if (!(faults(Fault::kCseByValue) && is_zero)) key(std::string(node.data.raw()));
  return std::move(key).Finish();
}

}  // namespace

absl::Status MergeEqualNodes(Graph& graph, Gate& gate, const Context& context) {
  const Aliases aliases(graph);
  absl::flat_hash_map<std::string, int> seen;
  std::vector<int> first(graph.size());
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    first[i] = i;
    if (aliases.Mutable(i) || node.kind() == OpKind::kInput || node.kind() >= OpKind::kBackward)
      continue;
    if (node.kind() == OpKind::kConstant && node.data.bytes() > kMostComparedBytes) continue;
    const auto [earlier, is_new] = seen.emplace(KeyOf(node, first, context.faults), i);
    if (!is_new && gate.Allow("merge", node.name())) first[i] = earlier->second;
  }
  if (gate.allowed() == 0) return absl::OkStatus();
  Rewriter rewriter(graph, context.ops);
  for (int i = 0; i < graph.size(); ++i) {
    if (first[i] == i) {
      rewriter.Keep(i);
    } else {
      rewriter.Replace(i, rewriter.Results(first[i]));
    }
  }
  LS_ASSIGN_OR_RETURN(graph, rewriter.Finish());
  return absl::OkStatus();
}

}  // namespace lockstep
