// A tensor program: nodes in the order in which they take effect, and the values that it returns.
//
// Views and writes alias their first operand, so a write is seen through every view of that memory,
// and outputs are read when the program ends. compiler/ir/effects.h says which nodes may swap.

#ifndef LOCKSTEP_COMPILER_IR_GRAPH_H_
#define LOCKSTEP_COMPILER_IR_GRAPH_H_

#include <string>
#include <vector>

#include "compiler/ir/op.h"

namespace lockstep {

inline constexpr int kMaxNodes = 1'000'000;
// How many views and writes may be stacked on one tensor.
inline constexpr int kMaxViewDepth = 1000;

// One result of one node.
struct Value {
  int node = -1;
  int index = 0;

  auto operator<=>(const Value&) const = default;
};

struct Result {
  std::string name;  // Unique in the graph. Passes derive new names from those that they replace.
  TensorType type;
};

struct Node {
  const OpDef* op = nullptr;
  std::vector<Value> operands;
  Attrs attrs;
  std::vector<Result> results;  // At least one.
  // Earlier nodes that this one must follow because of a write or a custom op. Sorted.
  std::vector<int> after;
  // A constant's value. On an input, the value to test it with, if any; the compiler ignores that.
  Tensor data;
  // The op of the source graph that was decomposed into this node, or null.
  const OpDef* source = nullptr;

  OpKind kind() const { return op->kind; }
  bool is(absl::string_view op_name) const { return op->name == op_name; }
  const std::string& name() const { return results[0].name; }
  const TensorType& type() const { return results[0].type; }
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<Value> outputs;

  int size() const { return static_cast<int>(nodes.size()); }
  const Node& producer(Value v) const { return nodes[v.node]; }
  const TensorType& type(Value v) const { return nodes[v.node].results[v.index].type; }
  const std::string& name(Value v) const { return nodes[v.node].results[v.index].name; }

  // The input nodes, in the order in which a run takes their values.
  std::vector<int> Inputs() const;
  // The inputs whose gradients a run returns: those marked `grad`, if there is a `backward` node.
  std::vector<int> GradientInputs() const;
  // The `data` of each input.
  std::vector<Tensor> InputData() const;
  // Nodes other than inputs and constants.
  int CountOps() const;
  bool Has(OpKind kind) const;
};

// What running a graph gives.
struct RunResult {
  std::vector<Tensor> outputs;
  std::vector<Tensor> mutated;    // The final values of the inputs that the graph writes to.
  std::vector<Tensor> gradients;  // One for each of GradientInputs(), at its initial value.
};

// Checks the number and types of a run's inputs.
absl::Status CheckInputs(const Graph& graph, const std::vector<Tensor>& inputs);

// The same nodes in the given order, which lists each once. Effect edges stay as they are, so the
// verifier rejects an order that breaks one.
Graph Reordered(Graph graph, const std::vector<int>& order);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_IR_GRAPH_H_
