// Checks cases on an outside target, by the comparisons that it declares.

#ifndef LOCKSTEP_HARNESS_ORACLES_OUTSIDE_TRIALS_H_
#define LOCKSTEP_HARNESS_ORACLES_OUTSIDE_TRIALS_H_

#include <vector>

#include "harness/oracles/judge.h"

namespace lockstep {

// The start of the reason for a skip, where a setting under test had nothing to act on.
inline constexpr char kNoEffect[] = "no effect: ";

// One comparison of one graph.
struct Question {
  const Graph* graph;
  const Comparison* comparison;
  Settings settings;
  std::optional<Tolerance> tolerance;
  const std::vector<Expectation>* expectations = nullptr;
};

struct Answer {
  Verdict verdict;
  std::optional<Mismatch> mismatch;
  std::vector<std::string> switches;  // That the side under test asked about.
  // The settings of the run that gave a crash or an error.
  std::optional<Settings> failed_run;
};

// Questions about one graph share their runs and its bounds, and the target gets all runs at once.
// So graphs may be compiled together, which can make or hide a failure.
std::vector<absl::StatusOr<Answer>> AskTogether(OutsideTarget& target,
                                                const std::vector<Question>& questions);

// The question that a case with an oracle stands for. It points into the case.
absl::StatusOr<Question> QuestionOf(const Case& c, const OutsideTarget& target);

// That question, with no company but the batch that the case holds.
absl::StatusOr<Answer> AskAlone(OutsideTarget& target, const Case& c);

// What a comparison that is made once in a run is made on.
Graph StandInGraph();

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_OUTSIDE_TRIALS_H_
