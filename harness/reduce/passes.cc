#include "harness/reduce/passes.h"

#include "harness/reduce/passes/open.h"

namespace lockstep {
namespace {

std::vector<int> NodesOf(const Graph& graph, bool leaves) {
  std::vector<int> nodes;
  for (int i = graph.size() - 1; i >= 0; --i) {
    if (graph.nodes[i].op->is_leaf() == leaves) nodes.push_back(i);
  }
  return nodes;
}

}  // namespace

std::vector<int> OpsOf(const Graph& graph) { return NodesOf(graph, /*leaves=*/false); }
std::vector<int> LeavesOf(const Graph& graph) { return NodesOf(graph, /*leaves=*/true); }

std::vector<Stage> Stages() {
  using enum Stage::Role;
  using enum Orphans;
  using std::bind_front;
  constexpr bool kKeepsValues = true;
  const auto replace = [](Excision how) { return Pass{bind_front(ReplaceOps, how), kKeepsValues}; };
  return {
      // These two tie the failure to the graph as it is.
      {kSimplifies, {{DropExpectations}, {DropGate}}},
      // Where a failure needs a path between two ops, only bypassing shortens it. Taking turns
      // finds that out before the ranges are short.
      {kRemovesOps,
       {{bind_front(DropOutputs, kDrop), kKeepsValues},
        replace({.orphans = kReturn}),
        {ReplaceOpsAndSeed, kKeepsValues},
        {BypassNodes}}},
      {kRemovesOps,
       {{DropUnusedLeaves, kKeepsValues},
        replace({.orphans = kDrop}),
        replace({.orphans = kReturn, .returns_operands = true}),
        replace({.orphans = kReturn, .as_constants = true})}},
      {kRemovesOps, {{ReturnInnerValue, kKeepsValues}, {BypassAndRetype}}},
      {kSimplifies, {{ShrinkDimensions}, {LowerRanks}}},
      {kDetour, {{InlineOps}}},
      {kSimplifies, {{DropOperands}, {UsePlainOps}, {bind_front(DropOutputs, kLeave)}}},
      {kSimplifies, {{DropGradients}, {DropStrides}, {SimplifyAttributes}, {SimplifyDTypes}}},
      {kSimplifies, {{FillWithZeros}, {FillWithOnes}}},
      {kSimplifies, {{ShareLeaves}, {SimplifyElements}}},
      // Last, because a lowered size threshold is what lets the shapes shrink.
      {kSimplifies, {{DropSettings}, {DropVariations}}},
  };
}

std::vector<Stage> OpenStages(const ReduceOptions& options) {
  using enum Stage::Role;
  using std::bind_front;
  constexpr bool kInSteps = true;
  return {
      // Each call may cost a compile in every later probe.
      {kSimplifies, {{DropCalls}}},
      {kRemovesOps, {{bind_front(ExciseSteps, options.evaluate)}}},
      {kRemovesOps, {{DropOpenOutputs}, {BypassSteps}}},
      {kRemovesOps, {{bind_front(TargetsEdits, options)}}},
      {kSimplifies, {{DropSettings}, {DropVariations}, {DropAttributes}, {DropTerms}}},
      {kSimplifies,
       {{bind_front(ReplaceSizes, 2, kInSteps)}, {bind_front(ReplaceSizes, 2, !kInSteps)}}},
      {kSimplifies, {{bind_front(HalveSizes, kInSteps)}, {bind_front(HalveSizes, !kInSteps)}}},
      {kSimplifies, {{CountUp}}},
      {kSimplifies, {{InF32}}},
  };
}

}  // namespace lockstep
