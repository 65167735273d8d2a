// Oracles that switch one part of the compiler, which must change no bit.

#include <algorithm>

#include "compiler/base/names.h"
#include "harness/oracles/checks.h"

namespace lockstep {
namespace {

// Other values of the same kind: each tensor backwards, and a lone number changed in its last bit.
std::vector<Tensor> OtherInputs(const std::vector<Tensor>& inputs) {
  std::vector<Tensor> other;
  for (const Tensor& input : inputs) {
    other.push_back(
        input.ReadStrided({input.elements()}, {-1}, input.elements() - 1).Reshaped(input.shape()));
    if (input.elements() == 1) other.back().set_bits(0, input.bits(0) ^ 1);
  }
  return other;
}

}  // namespace

absl::StatusOr<Verdict> CheckReorder(Trial& trial) {
  const bool training = !trial.graph.GradientInputs().empty();
  Settings on = {{"reorder_for_locality", "true"}};
  if (training) on["reorder_for_locality_in_training"] = "true";
  const Settings off = {
      {training ? "reorder_for_locality_in_training" : "reorder_for_locality", "false"}};
  LS_ASSIGN_OR_RETURN(Verdict verdict, trial.Compare(off, on, {"in source order", "reordered"}));
  if (trial.Run(on).value()->plan != trial.Run(off).value()->plan)
    trial.reached["reorder_changes_plan"] = 1;
  return verdict;
}

void PreparePartition(const Graph& graph, const Target&, Choices& choices, Conditions& conditions) {
  std::vector<std::string> names, listed;
  for (const Node& node : graph.nodes) {
    if (!node.op->is_leaf() && !node.op->is_view() && node.kind() != OpKind::kBackward)
      names.push_back(node.op->name);
  }
  for (int64_t count = choices.Between(1, 3); count > 0 && !names.empty(); --count) {
    const std::string name = choices.Pick(names);
    listed.push_back(choices.OneIn(2) ? name.substr(0, name.find('.')) : name);
    std::erase(names, name);
  }
  conditions.vary["custom_should_partition_ops"] = Join(listed, ",");
}

absl::StatusOr<Verdict> CheckPartition(Trial& trial) {
  // With nothing to cut at, the usual run is whole already.
  const bool is_whole =
      !trial.graph.Has(OpKind::kCustom) && trial.Setting("custom_should_partition_ops").empty();
  RunRequest request = trial.Request(With({{"graph_partition", "true"}}, trial.vary));
  // Plain launches, a capture, and a replay that must forget the call before it.
  request.calls = {trial.inputs, OtherInputs(trial.inputs), trial.inputs};
  LS_ASSIGN_OR_RETURN(const Observation cut, trial.target.Run(request));
  LS_ASSIGN_OR_RETURN(const Observation* whole,
                      trial.Run(is_whole ? Settings{} : Settings{{"graph_partition", "false"}}));
  if (cut.plan != whole->plan) trial.reached["partition_changes_plan"] = 1;
  const Verdict first =
      CompareResults(trial.graph, whole->calls[0], cut.calls[0], {"whole", "partitioned"});
  return first.failed()
             ? first
             : CompareResults(trial.graph, whole->calls[0], cut.calls[2], {"whole", "replayed"});
}

absl::StatusOr<Verdict> CheckBackends(Trial& trial) {
  const std::vector<std::string> backends = trial.target.Backends(trial.settings);
  if (backends.size() < 2) return Verdict::Skip("there is only one backend");
  for (size_t i = 1; i < backends.size(); ++i) {
    LS_ASSIGN_OR_RETURN(
        const Verdict verdict,
        trial.Compare(Settings{{"backend", backends[0]}}, {{"backend", backends[i]}},
                      {"on " + backends[0], "on " + backends[i]}));
    if (verdict.failed()) return verdict;
  }
  return Verdict();
}

}  // namespace lockstep
