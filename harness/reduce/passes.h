// The reducer's passes. A pass only lists the edits that it could make. The engine picks among
// them, and discards those that give nothing simpler or nothing new, so a pass need not check for
// either.

#ifndef LOCKSTEP_HARNESS_REDUCE_PASSES_H_
#define LOCKSTEP_HARNESS_REDUCE_PASSES_H_

#include <functional>
#include <optional>
#include <vector>

#include "harness/reduce/excise.h"

namespace lockstep {

// A numbered list of edits to one subject, the most promising first.
struct Moves {
  int count = 0;
  bool combine = false;  // Whether a range of them can be made at once.
  std::function<std::optional<Case>(int begin, int end)> make;
};

// A move for each item, made by edit(item).
template <typename Item, typename Edit>
Moves EachOf(std::vector<Item> items, Edit edit) {
  const auto count = static_cast<int>(items.size());
  return {count, false, [items = std::move(items), edit](int i, int) { return edit(items[i]); }};
}

// Moves that combine, made by edit(some items).
template <typename Item, typename Edit>
Moves RangesOf(std::vector<Item> items, Edit edit) {
  const auto count = static_cast<int>(items.size());
  return {count, true, [items = std::move(items), edit](int begin, int end) {
            return edit(std::vector<Item>(items.begin() + begin, items.begin() + end));
          }};
}

// The ops, or the leaves, from last to first.
std::vector<int> OpsOf(const Graph& graph);
std::vector<int> LeavesOf(const Graph& graph);

struct Pass {
  std::function<Moves(const Subject&)> list;
  bool keeps_values = false;  // What its edits leave need not be recorded again.
};

// Passes that take turns, each with ranges half as long as in its last turn.
struct Stage {
  enum class Role {
    kRemovesOps,
    kSimplifies,
    kDetour,  // Makes the graph larger, for the stages that remove ops to try again.
  };

  Role role;
  std::vector<Pass> passes;
};

// In the order in which they run.
std::vector<Stage> Stages();

// passes/nodes.cc
Moves DropOutputs(Orphans orphans, const Subject& subject);
Moves ReplaceOps(const Excision& how, const Subject& subject);
Moves ReplaceOpsAndSeed(const Subject& subject);
Moves ReturnInnerValue(const Subject& subject);
Moves DropUnusedLeaves(const Subject& subject);

// passes/bypass.cc
Moves BypassNodes(const Subject& subject);
Moves BypassAndRetype(const Subject& subject);
Moves ShareLeaves(const Subject& subject);

// passes/ops.cc
Moves InlineOps(const Subject& subject);
Moves UsePlainOps(const Subject& subject);
Moves DropOperands(const Subject& subject);
Moves SimplifyAttributes(const Subject& subject);

// passes/types.cc
Moves ShrinkDimensions(const Subject& subject);
Moves LowerRanks(const Subject& subject);
Moves SimplifyDTypes(const Subject& subject);

// passes/leaves.cc
Moves DropGradients(const Subject& subject);
Moves DropStrides(const Subject& subject);
Moves FillWithZeros(const Subject& subject);
Moves FillWithOnes(const Subject& subject);
Moves SimplifyElements(const Subject& subject);

// passes/conditions.cc
Moves DropExpectations(const Subject& subject);
Moves DropGate(const Subject& subject);
Moves DropSettings(const Subject& subject);
Moves DropVariations(const Subject& subject);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REDUCE_PASSES_H_
