// Judges the results of a compiler that promises no bits, says what kind of difference it finds,
// and how much it could have seen. docs/judge.md gives the rules.

#ifndef LOCKSTEP_HARNESS_ORACLES_JUDGE_H_
#define LOCKSTEP_HARNESS_ORACLES_JUDGE_H_

#include <optional>

#include "harness/bounds/bounds.h"
#include "harness/oracles/verdict.h"

namespace lockstep {

// The reason for a skip in which no element could have failed.
inline constexpr char kNothingJudged[] = "no result could be judged";

// For one graph. It makes the perturbed runs only once a result needs them.
class Judge {
 public:
  // `meaning` has the results of `graph`, with no random draw. The judge refers to `graph`.
  static absl::StatusOr<Judge> Create(const Graph& graph, Graph meaning, BoundsOptions options);

  const Hazards& hazards() const { return worst_.hazards; }

  // `expected` is null if the comparison has no such side. The repro of a failure has only its
  // mismatch.
  absl::StatusOr<Verdict> Compare(const RunResult* expected, const RunResult& actual,
                                  const Comparison& comparison,
                                  const std::optional<Tolerance>& tolerance = {});

  // Holds result `r` to a value that a user has stated, which counts even where specifications
  // leave the result open.
  absl::StatusOr<Verdict> CompareWithStated(int r, const Tensor& stated, const Tensor& actual,
                                            const std::string& label,
                                            const std::optional<Tolerance>& tolerance);

 private:
  struct Ruling;

  Judge(const Graph& graph, Graph meaning, BoundsOptions options, Bounds worst);

  // With `usual`, conventions count wherever an expected side follows them.
  absl::StatusOr<const Bounds*> Measured(bool usual);
  absl::StatusOr<Ruling> Rule(int r, const Tensor* expected, const Tensor& actual,
                              const Comparison& comparison,
                              const std::optional<Tolerance>& tolerance);

  const Graph* graph_;
  Graph meaning_;
  BoundsOptions options_;
  Bounds worst_;
  std::optional<Bounds> usual_, strict_;
};

// Random draws are the target's own. ONNX nodes that are kept as they were written count as what
// they translate to; those with no translation are run on the target's plainest form.
absl::StatusOr<Judge> JudgeFor(const Graph& graph, Target& target, const Settings& settings);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_JUDGE_H_
