// The values that a graph's nodes take, so that a node can be replaced by its value.

#ifndef LOCKSTEP_HARNESS_REDUCE_RECORDING_H_
#define LOCKSTEP_HARNESS_REDUCE_RECORDING_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/graph.h"

namespace lockstep {

// The largest value that the reducer makes, and the most that it keeps recorded.
inline constexpr int64_t kMaxRecordedBytes = int64_t{1} << 30;

// Runs the reference evaluator when first asked. What that cannot compute (a foreign op, an input
// without a value, what follows an error or is too large) gets small made-up values.
class Recording {
 public:
  Recording(Graph graph, OpRegistry ops);

  // The values as they are just after their nodes ran. None may be past kMaxRecordedBytes.
  std::vector<Tensor> ValuesOf(const std::vector<Result>& results);

  // If not, each call of ValuesOf runs the graph again.
  bool holds_all() const { return holds_all_; }

 private:
  void Record(const std::vector<Result>& wanted);

  const Graph graph_;
  const OpRegistry ops_;
  bool holds_all_ = false;
  bool recorded_ = false;
  absl::flat_hash_map<std::string, Tensor> values_;
};

// Makes a run of the graph compute no gradients.
void ClearGradientFlags(Graph& graph);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REDUCE_RECORDING_H_
