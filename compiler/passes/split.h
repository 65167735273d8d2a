// Cuts a joint graph into the part that runs first and the part that computes gradients.

#ifndef LOCKSTEP_COMPILER_PASSES_SPLIT_H_
#define LOCKSTEP_COMPILER_PASSES_SPLIT_H_

#include <optional>

#include "compiler/gate/context.h"
#include "compiler/ir/graph.h"

namespace lockstep {

// A program on its way through the passes. At every stage its results are, in order: the outputs of
// `forward` that are not saved, the inputs that it writes to, its own gradients, and the outputs of
// `backward`.
struct Graphs {
  Graph forward;
  // Its inputs are the last outputs of `forward`, which are called the saved values.
  std::optional<Graph> backward;

  int saved() const { return backward ? static_cast<int>(backward->Inputs().size()) : 0; }
};

// `joint` has no writes. It returns the outputs of `source`, the final values of the inputs that
// `source` writes to, and the gradients. Forward writes those inputs again. Backward recomputes a
// cheap value where that saves memory and the gate allows it.
absl::StatusOr<Graphs> SplitJoint(const Graph& joint, const Graph& source, Gate& gate,
                                  const Context& context);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_PASSES_SPLIT_H_
