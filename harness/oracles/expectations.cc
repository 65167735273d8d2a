// A case's `expect` lines.

#include <algorithm>
#include <map>

#include "compiler/base/names.h"
#include "compiler/ir/effects.h"
#include "compiler/reference/evaluate.h"
#include "harness/oracles/checks.h"

namespace lockstep {
namespace {

struct Exposed {
  Graph graph;  // With more outputs, where a line names a value that is none.
  // For each line, its place among outputs, mutated inputs and gradients.
  std::vector<int> results;
};

absl::StatusOr<Exposed> Expose(const Graph& graph, const std::vector<Expectation>& expectations) {
  Exposed exposed = {graph};
  std::vector<Value>& outputs = exposed.graph.outputs;
  std::map<std::pair<std::string, bool>, int> places;
  for (const Expectation& line : expectations) places[{line.name, line.gradient}] = -1;
  for (int i = 0; i < graph.size(); ++i) {
    for (int k = 0; k < std::ssize(graph.nodes[i].results); ++k) {
      const auto place = places.find({graph.name({i, k}), false});
      if (place == places.end()) continue;
      place->second = static_cast<int>(std::ranges::find(outputs, Value{i, k}) - outputs.begin());
      if (place->second == std::ssize(outputs)) outputs.push_back({i, k});
    }
  }
  auto next = static_cast<int>(outputs.size() + MutatedInputs(graph).size());
  for (int input : graph.GradientInputs()) places[{graph.nodes[input].name(), true}] = next++;
  for (const Expectation& line : expectations) {
    if (exposed.results.emplace_back(places[{line.name, line.gradient}]) < 0) {
      return Invalid("an `expect` line names ", line.gradient ? "the gradient of " : "",
                     Quoted(line.name), ", which the graph does not compute");
    }
  }
  return exposed;
}

absl::StatusOr<Verdict> HoldReferenceTo(const Exposed& exposed, Trial& trial) {
  LS_ASSIGN_OR_RETURN(const RunResult run,
                      Evaluate(exposed.graph, trial.inputs, trial.target.OpsUnder(trial.settings)));
  const std::vector<Tensor> results = Flatten(run);
  for (size_t line = 0; line < exposed.results.size(); ++line) {
    const Expectation& expected = trial.expectations[line];
    const Verdict verdict = CompareTensors(
        (expected.gradient ? "the gradient of " : "") + Quoted(expected.name), expected.value,
        results[exposed.results[line]], {"expected", "on the reference"});
    if (verdict.failed()) return Verdict::Fail(Failure::Kind::kNotAsExpected, verdict.detail);
  }
  return Verdict();
}

// `verdict` is what the oracle has made of that side's results.
absl::StatusOr<Verdict> HoldSideTo(const Exposed& exposed, const Comparison::Side& side,
                                   Verdict verdict, Trial& trial) {
  LS_ASSIGN_OR_RETURN(const Observation* seen, trial.Run(side));
  LS_ASSIGN_OR_RETURN(Judge * judge, trial.GetJudge());
  std::vector<Tensor> results = Flatten(seen->calls[0]);
  // A value that is no output takes another run, as more outputs may hide a fault in the first.
  std::optional<Judge> of_exposed;
  if (exposed.graph.outputs.size() > trial.graph.outputs.size()) {
    LS_ASSIGN_OR_RETURN(of_exposed, JudgeFor(exposed.graph, trial.target, trial.settings));
    const absl::StatusOr<RunResult> run = ResultOf(
        trial.target.Run({exposed.graph, With(trial.settings, side.settings), {trial.inputs}}));
    if (absl::IsInternal(run.status()))
      return Unsupported("the values that `expect` lines name cannot be returned: ",
                         run.status().message());
    LS_RETURN_IF_ERROR(run.status());
    std::tie(results, judge) = std::pair(Flatten(*run), &*of_exposed);
  }
  for (size_t line = 0; line < exposed.results.size(); ++line) {
    const int r = exposed.results[line];
    LS_ASSIGN_OR_RETURN(const Verdict stated,
                        judge->CompareWithStated(r, trial.expectations[line].value, results[r],
                                                 side.label, trial.tolerance));
    if (stated.failed())
      return Verdict{.failure = {Failure::Kind::kNotAsExpected},
                     .detail = stated.detail,
                     .judged = verdict.judged};
    if (of_exposed) continue;
    verdict = {.judged = verdict.judged};
    verdict.judged[r].judged = verdict.judged[r].elements;
  }
  return verdict;
}

}  // namespace

absl::StatusOr<Verdict> WithExpectations(Trial& trial, const Oracle& oracle) {
  if (trial.expectations.empty()) return oracle.check(trial);
  LS_ASSIGN_OR_RETURN(const Exposed exposed, Expose(trial.graph, trial.expectations));
  const Description& can = trial.target.Describe();
  if (!can.exact) {
    LS_ASSIGN_OR_RETURN(Verdict verdict, oracle.check(trial));
    if (verdict.failed() || verdict.judged.empty()) return verdict;
    return HoldSideTo(exposed, oracle.comparison->actual, std::move(verdict), trial);
  }
  LS_ASSIGN_OR_RETURN(Verdict verdict, HoldReferenceTo(exposed, trial));
  if (verdict.passed()) {
    LS_ASSIGN_OR_RETURN(verdict, oracle.check(trial));
  }
  // The other oracles may pass a target that is as far from the reference on both of their sides.
  return verdict.passed() ? trial.Compare(can.Primary()) : verdict;
}

}  // namespace lockstep
