// Makes a new graph from an old one, a node at a time and in order:
//
//   Rewriter rewriter(graph);
//   for (int i = 0; i < graph.size(); ++i) {
//     if (!graph.nodes[i].is("neg")) {
//       rewriter.Keep(i);
//       continue;
//     }
//     const Exprs in = rewriter.Begin(i, "mine");
//     rewriter.Replace(i, {in[0] * -1});
//   }
//   return rewriter.Finish();
//
// A node that is neither kept nor replaced is dropped. Effect edges follow from the new order.

#ifndef LOCKSTEP_COMPILER_IR_REWRITER_H_
#define LOCKSTEP_COMPILER_IR_REWRITER_H_

#include <vector>

#include "compiler/ir/expr.h"

namespace lockstep {

class Rewriter {
 public:
  // `graph` must outlive the rewriter.
  explicit Rewriter(const Graph& graph, OpRegistry ops = {});

  Builder& builder() { return builder_; }

  // What an old value became; invalid if it was dropped.
  Expr Map(Value old) const { return mapped_[first_[old.node] + old.index]; }
  Exprs Operands(int node) const;
  Exprs Results(int node) const;

  void Keep(int node);
  void Keep(int node, const Exprs& operands);

  // Returns the node's new operands. Nodes added from here on are named `name.tag0`, `name.tag1`,
  // ... after it, so that their gate sites do not depend on other rewrites.
  Exprs Begin(int node, absl::string_view tag);
  // Users of the node's results use `results` instead. Those made since Begin take the old names.
  void Replace(int node, const Exprs& results);
  // Makes users of one old value use `now`, with no renaming.
  void Remap(Value old, Expr now) { mapped_[first_[old.node] + old.index] = now; }

  // With the old outputs, or with others.
  absl::StatusOr<Graph> Finish();
  absl::StatusOr<Graph> Finish(const Exprs& outputs) { return builder_.Finish(outputs); }

 private:
  const Graph& graph_;
  Builder builder_;
  std::vector<int> first_;  // Where each node's results start in mapped_.
  Exprs mapped_;
  int begun_node_ = -1;
  int size_at_begin_ = 0;
};

// The graph without the nodes that are not marked. No marked node or output may use one.
absl::StatusOr<Graph> KeepOnly(const Graph& graph, const std::vector<bool>& keep);

// Marks what the graph's results depend on: inputs, custom ops, gradient seeds, outputs, writes
// that can be observed, and all that those use.
std::vector<bool> LiveNodes(const Graph& graph);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_IR_REWRITER_H_
