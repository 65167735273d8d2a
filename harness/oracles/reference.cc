// Oracles that hold the target to the reference evaluator.

#include <algorithm>

#include "compiler/base/names.h"
#include "compiler/reference/evaluate.h"
#include "harness/oracles/checks.h"
#include "harness/oracles/expectations.h"
#include "harness/oracles/judge.h"

namespace lockstep {
namespace {

// As for a compiler that promises no bits.
absl::StatusOr<Verdict> CheckWithinBounds(Trial& trial) {
  LS_ASSIGN_OR_RETURN(const RunResult* expected, trial.Reference());
  LS_ASSIGN_OR_RETURN(const Observation* seen, trial.Run());
  const RunResult& actual = seen->calls[0];
  if (std::ranges::equal(Flatten(*expected), Flatten(actual), Identical)) return Verdict();
  LS_ASSIGN_OR_RETURN(Judge judge,
                      Judge::Create(trial.graph, trial.graph, {.ops = trial.target.ops()}));
  trial.reached["compared_within_bounds"] = 1;
  const Comparison comparison = {.expected = Comparison::Side{"on the reference"},
                                 .actual = {"compiled"}};
  LS_ASSIGN_OR_RETURN(const Judgement judgement, judge.Compare(expected, actual, comparison));
  return judgement.verdict;
}

}  // namespace

absl::StatusOr<Verdict> CheckExpectations(Trial& trial) {
  if (trial.expectations.empty()) return Verdict();
  LS_ASSIGN_OR_RETURN(const Exposed exposed, Expose(trial.graph, trial.expectations));
  LS_ASSIGN_OR_RETURN(const RunResult run,
                      Evaluate(exposed.graph, trial.inputs, trial.target.ops()));
  const std::vector<Tensor> results = Flatten(run);
  for (size_t line = 0; line < exposed.results.size(); ++line) {
    const Expectation& expected = trial.expectations[line];
    const Verdict verdict = CompareTensors(
        (expected.gradient ? "the gradient of " : "") + Quoted(expected.name), expected.value,
        results[exposed.results[line]], {"expected", "on the reference"});
    if (verdict.failed()) return Verdict::Fail(kNotAsExpected, verdict.detail);
  }
  return Verdict();
}

absl::StatusOr<Verdict> CheckReference(Trial& trial) {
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
