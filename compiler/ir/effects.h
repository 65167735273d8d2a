// Which values share memory, which memory is written, and the order that follows from that.

#ifndef LOCKSTEP_COMPILER_IR_EFFECTS_H_
#define LOCKSTEP_COMPILER_IR_EFFECTS_H_

#include <vector>

#include "compiler/ir/graph.h"

namespace lockstep {

class Aliases {
 public:
  explicit Aliases(const Graph& graph);

  // The value that owns the memory that `v` addresses.
  Value Root(Value v) const { return roots_[v.node].node == v.node ? v : roots_[v.node]; }
  // Whether any node writes to the memory of this node's results. If so, what they hold depends on
  // when they are read, and most rewrites leave them alone.
  bool Mutable(int node) const { return written_[roots_[node].node]; }
  // Whether the node's result or any of its operands is mutable.
  bool TouchesMutable(const Graph& graph, int node) const;

 private:
  std::vector<Value> roots_;
  std::vector<bool> written_;
};

// The inputs that the graph writes to.
std::vector<int> MutatedInputs(const Graph& graph);

// The edges that pin the present order's meaning, for each node: a read follows the last write to
// that memory, a write follows the reads and the write before it, and a custom op follows the
// previous one. Making a view reads nothing.
std::vector<std::vector<int>> EffectEdges(const Graph& graph);

// Sets each node's `after` to its effect edges.
void AttachEffectEdges(Graph& graph);

// Whether the node reads the elements of its operands.
inline bool ReadsOperands(const Node& node) { return !node.op->is_view(); }

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_IR_EFFECTS_H_
