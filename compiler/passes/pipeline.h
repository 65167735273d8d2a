// The order of the passes over graphs, from the source to graphs of primitives.

#ifndef LOCKSTEP_COMPILER_PASSES_PIPELINE_H_
#define LOCKSTEP_COMPILER_PASSES_PIPELINE_H_

#include <functional>
#include <string>
#include <vector>

#include "compiler/passes/split.h"

namespace lockstep {

// A user's pass. It runs last in its phase, and is traced, verified and bisected like a built-in
// one. Changing the graph without an allowed site is an error.
struct CustomPass {
  std::string phase;  // pre_grad_passes, joint_graph_passes or post_grad_passes.
  std::string name;
  std::function<absl::Status(Graph&, Gate&, const Context&)> run;
};

// Told what the program is after each pass that may have changed it.
using StageObserver = std::function<void(const PassInfo&, const Graphs&)>;

// The verifier runs after each pass, and its error names the pass.
absl::StatusOr<Graphs> RunGraphPasses(const Graph& source, const std::vector<CustomPass>& custom,
                                      const Context& context,
                                      const StageObserver& observer = nullptr);

// The context of the backward graph, whose sites start with GRAPH.backward.
Context BackwardContext(const Context& context);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_PASSES_PIPELINE_H_
