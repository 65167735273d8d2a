#include <algorithm>

#include "compiler/ir/rewriter.h"
#include "compiler/passes/passes.h"

namespace lockstep {
namespace {

void ShiftStreams(Graph& graph, const std::vector<bool>& keep) {
  int64_t removed = 0;
  for (int i = 0; i < graph.size(); ++i) {
    const Attr* stream = graph.nodes[i].attrs.Find("stream");
    if (stream == nullptr) continue;
    graph.nodes[i].attrs.Set({"stream", std::max<int64_t>(stream->integer - removed, 0)});
    removed += !keep[i];
  }
}

}  // namespace

absl::Status RemoveDeadCode(Graph& graph, Gate& gate, const Context& context) {
  const std::vector<bool> live = LiveNodes(graph);
  // Whether memory is written decides how the gradients of its views are grouped.
  const bool keep_writes = !graph.GradientInputs().empty();
  std::vector<bool> keep(graph.size());
  for (Value output : graph.outputs) keep[output.node] = true;
  for (int i = graph.size() - 1; i >= 0; --i) {
    const Node& node = graph.nodes[i];
    bool needed = keep[i] || live[i] || (keep_writes && node.op->mutates);
    if (context.faults(Fault::kDceDropsViewWrite) && node.op->mutates &&
        graph.producer(node.operands[0]).op->is_view())
      needed = keep[i];
    keep[i] = needed || !gate.Allow("remove", node.name());
    if (!keep[i]) continue;
    for (Value operand : node.operands) keep[operand.node] = true;
  }
  if (gate.allowed() == 0) return absl::OkStatus();
  if (context.faults(Fault::kDceShiftsStreams)) ShiftStreams(graph, keep);
  LS_ASSIGN_OR_RETURN(graph, KeepOnly(graph, keep));
  return absl::OkStatus();
}

}  // namespace lockstep
