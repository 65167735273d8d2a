// Oracles that hold the target to the reference evaluator.

#include <algorithm>

#include "compiler/base/names.h"
#include "compiler/reference/evaluate.h"
#include "harness/oracles/bounded.h"
#include "harness/oracles/checks.h"

namespace lockstep {
namespace {

// The reference is held to the case's `expect` lines, and the target to the reference.
absl::StatusOr<Verdict> CheckExpectations(Trial& trial) {
  if (trial.expectations.empty()) return Verdict();
  Graph graph = trial.graph;
  graph.outputs.clear();
  std::map<std::string, size_t> outputs, gradients;
  for (int i = 0; i < graph.size(); ++i) {
    for (int k = 0; k < std::ssize(graph.nodes[i].results); ++k) {
      if (std::ranges::count(trial.expectations, graph.name({i, k}), &Expectation::name) == 0)
        continue;
      outputs.emplace(graph.name({i, k}), graph.outputs.size());
      graph.outputs.push_back({i, k});
    }
  }
  for (int input : graph.GradientInputs())
    gradients.emplace(graph.nodes[input].name(), gradients.size());
  LS_ASSIGN_OR_RETURN(const RunResult result, Evaluate(graph, trial.inputs, trial.target.ops()));
  for (const Expectation& expected : trial.expectations) {
    const std::string what = (expected.gradient ? "the gradient of " : "") + Quoted(expected.name);
    const auto& positions = expected.gradient ? gradients : outputs;
    if (!positions.contains(expected.name))
      return Invalid("an `expect` line names ", what, ", which the graph does not compute");
    const Tensor& actual =
        (expected.gradient ? result.gradients : result.outputs)[positions.at(expected.name)];
    const Verdict verdict =
        CompareTensors(what, expected.value, actual, {"expected", "on the reference"});
    if (verdict.failed()) return Verdict::Fail("not as expected", verdict.detail);
  }
  return Verdict();
}

// As for a compiler that promises no bits.
absl::StatusOr<Verdict> CheckWithinBounds(Trial& trial) {
  LS_ASSIGN_OR_RETURN(const RunResult* expected, trial.Reference());
  LS_ASSIGN_OR_RETURN(const Observation* seen, trial.Run());
  const RunResult& actual = seen->calls[0];
  if (std::ranges::equal(Flatten(*expected), Flatten(actual), Identical)) return Verdict();
  LS_ASSIGN_OR_RETURN(const Bounds bounds,
                      ComputeBounds(trial.graph, trial.inputs, trial.target.ops()));
  trial.reached["compared_within_bounds"] = 1;
  const Comparison comparison = {.expected = Comparison::Side{"on the reference"},
                                 .actual = {"compiled"}};
  return CompareWithinBounds(trial.graph, &bounds, expected, actual, comparison).verdict;
}

}  // namespace

absl::StatusOr<Verdict> CheckReference(Trial& trial) {
  LS_ASSIGN_OR_RETURN(const Verdict expected, CheckExpectations(trial));
  if (expected.failed()) return expected;
  return trial.AllowsOtherBits()
             ? CheckWithinBounds(trial)
             : trial.Compare(std::nullopt, {}, {"on the reference", "compiled"});
}

absl::StatusOr<Verdict> CheckStages(Trial& trial) {
  LS_ASSIGN_OR_RETURN(const RunResult* expected, trial.Reference());
  LS_ASSIGN_OR_RETURN(const std::optional<Culprit> stage,
                      trial.target.FirstWrongStage(trial.Request(), *expected));
  if (!stage) return Verdict();
  return Verdict::Fail(
      "wrong after " + stage->pass,
      absl::StrCat("the program's value changes in ", stage->subsystem, "/", stage->pass));
}

}  // namespace lockstep
