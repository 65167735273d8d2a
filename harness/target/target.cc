#include "harness/target/target.h"

namespace lockstep {

absl::StatusOr<PlainRun> Target::RunPlainly(const Graph& graph, const Settings& settings) {
  LS_ASSIGN_OR_RETURN(RunResult result, ResultOf(Run({graph, settings, {graph.InputData()}})));
  return PlainRun{std::move(result), Describe().version};
}

absl::StatusOr<RunResult> ResultOf(const absl::StatusOr<Observation>& seen) {
  LS_RETURN_IF_ERROR(seen.status());
  if (seen->failure) return Internal(seen->failure.signature(), "\n", seen->detail);
  if (seen->calls.empty()) return Unsupported("no effect: ", seen->detail);
  return seen->calls[0];
}

std::vector<Tensor> Flatten(const RunResult& result) {
  std::vector<Tensor> all = result.outputs;
  all.insert(all.end(), result.mutated.begin(), result.mutated.end());
  all.insert(all.end(), result.gradients.begin(), result.gradients.end());
  return all;
}

}  // namespace lockstep
