// The lowerings that take a file of their own. Each adds the steps that fill `buffer` with a node's
// value, which is not empty.

#ifndef LOCKSTEP_COMPILER_LOWERING_NODE_LOWERINGS_H_
#define LOCKSTEP_COMPILER_LOWERING_NODE_LOWERINGS_H_

#include <algorithm>

#include "compiler/lowering/step_builder.h"

namespace lockstep {

// What they work with.
struct Lowering {
  const Graph& graph;
  const Context& context;
  Plan& plan;
  Terms& terms;
  Elements& elements;
  StepBuilder& steps;

  // Asks about the present node.
  bool Allow(const char* pass, const char* rule, const std::string& part = "") const {
    return context.GateOf(pass).Allow(rule, steps.name() + part);
  }

  void Copy(Value value, int buffer) const {
    steps.Fill(buffer, [&](const Index& at) { return elements.Read(value, at); });
  }

  void FillWith(int buffer, Bits bits) const {
    steps.Fill(buffer,
               [&](const Index&) { return terms.Constant(plan.buffers[buffer].type.dtype, bits); });
  }

  // Whether `value` loads from the buffer of `target` any element but `allowed`.
  bool Overlaps(TermId value, TermId target, TermId allowed) const {
    return std::ranges::any_of(terms.Reachable({value}), [&](TermId id) {
      return id != allowed && terms[id].kind == Term::Kind::kLoad && terms[id].a == terms[target].a;
    });
  }

  // A variable for each axis, to see how an element depends on it.
  Index Probe(const Shape& shape) const {
    Index index;
    for (int axis = 0; axis < std::ssize(shape); ++axis)
      index.push_back(terms.Var(kFirstOwnVariable + axis, shape[axis]));
    return index;
  }

  bool DependsOn(TermId value, TermId part) const {
    return std::ranges::binary_search(terms.Reachable({value}), part);
  }
};

// products.cc
void LowerMatmul(const Lowering& l, const Node& node, int buffer);
// Whether a `unit_attention` can go to LowerAttention, and gains by it.
bool FitsOneKernel(const Graph& graph, const Node& attention);
void LowerAttention(const Lowering& l, const Node& node, int buffer);

// sorting.cc
void LowerRank(const Lowering& l, const Node& node, int buffer);
void LowerTopIndices(const Lowering& l, const Node& node, int buffer);

// scatter.cc
void LowerScatter(const Lowering& l, const Node& node, int buffer);
void LowerScatterInto(const Lowering& l, const Node& node);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_LOWERING_NODE_LOWERINGS_H_
