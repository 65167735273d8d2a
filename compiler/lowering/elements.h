// The term for one element of a value: a load if the value has a buffer, and otherwise its formula.

#ifndef LOCKSTEP_COMPILER_LOWERING_ELEMENTS_H_
#define LOCKSTEP_COMPILER_LOWERING_ELEMENTS_H_

#include <vector>

#include "compiler/lowering/plan.h"

namespace lockstep {

using Index = std::vector<TermId>;

class Elements {
 public:
  Elements(const Graph& graph, Plan& plan, Faults faults)
      : graph_(graph),
        plan_(plan),
        terms_(plan.terms),
        faults_(faults),
        buffers_(graph.size(), -1) {}

  // From now on the node's value is loaded from this buffer.
  void SetBuffer(int node, int buffer) { buffers_[node] = buffer; }
  // -1 if it has none.
  int buffer(int node) const { return buffers_[node]; }

  // The value must not be empty. For one in memory, or a view of that, the term is a kLoad.
  TermId Read(Value value, const Index& index);
  // With an index into a shape that the value broadcasts to.
  TermId ReadBroadcast(Value value, const Index& index);
  // By the node's own formula, whether or not it has a buffer.
  TermId Compute(const Node& node, Index index);

  // A position that a tensor gave, and whether it is in [0, size) once counted from the front.
  struct Checked {
    TermId index, in_range;
  };
  Checked CheckIndex(TermId position, int64_t size);

 private:
  TermId Pointwise(const Node& node, const Index& index);
  TermId Unrounded(TermId half);
  TermId Rand(const Node& node, const Index& index);
  // Whether `position` is one of start, start + step, ... (`count` of them), and which.
  Checked OnGrid(TermId position, int64_t start, int64_t step, int64_t count);
  TermId Both(TermId a, TermId b);
  TermId Select(TermId condition, TermId yes, TermId no);
  TermId Pad(const Node& node, Index index);
  TermId Concat(const Node& node, Index index);

  const Graph& graph_;
  Plan& plan_;
  Terms& terms_;
  const Faults faults_;
  std::vector<int> buffers_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_LOWERING_ELEMENTS_H_
