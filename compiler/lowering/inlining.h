// Decides which values get a buffer, and which are computed where they are read.

#ifndef LOCKSTEP_COMPILER_LOWERING_INLINING_H_
#define LOCKSTEP_COMPILER_LOWERING_INLINING_H_

#include <vector>

#include "compiler/gate/context.h"
#include "compiler/ir/graph.h"

namespace lockstep {

struct Inlining {
  // For each node. Views and one-element constants are always inlined.
  std::vector<bool> inlined;
  // The custom op, or the op in custom_should_partition_ops, that each node is a part of, or null.
  // Nothing is inlined from one region into another.
  std::vector<const OpDef*> regions;
};

// A concat of more parts than this is stored a part at a time.
inline constexpr size_t kMostSelectedParts = 4;

// Whether the settings keep this op out of captured partitions.
bool IsListed(const Config& config, const OpDef& op);

Inlining ChooseInlining(const Graph& graph, const Context& context);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_LOWERING_INLINING_H_
