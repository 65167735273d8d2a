// One graph on one target. Oracles that check the same graph share its runs through this.

#ifndef LOCKSTEP_HARNESS_ORACLES_TRIAL_H_
#define LOCKSTEP_HARNESS_ORACLES_TRIAL_H_

#include <map>
#include <optional>

#include "harness/oracles/compare.h"
#include "harness/target/target.h"

namespace lockstep {

class Trial {
 public:
  // With `explain`, a mismatch costs two more runs to find the node at which the sides part.
  Trial(const Case& c, Target& target, bool explain = false)
      : graph(c.graph),
        expectations(c.expectations),
        inputs(c.graph.InputData()),
        target(target),
        explain_(explain) {}

  const Graph& graph;
  const std::vector<Expectation>& expectations;
  const std::vector<Tensor> inputs;
  Target& target;
  // Those of the oracle that is at work.
  Settings settings, vary;
  Counters reached;

  // The value that a setting has, given or not.
  std::string Setting(const std::string& name) const;
  // Whether the settings let the autotuner pick other orders of reduction.
  bool AllowsOtherBits() const;
  // One call of the graph under `settings` with these changes.
  RunRequest Request(const Settings& changes = {});

  // These two are remembered.
  absl::StatusOr<const RunResult*> Reference();
  absl::StatusOr<const Observation*> Run(const Settings& changes = {});

  // Compares the runs under two sets of changes. An empty `expected` stands for the reference.
  absl::StatusOr<Verdict> Compare(const std::optional<Settings>& expected, const Settings& actual,
                                  const Sides& sides);

 private:
  std::string WhereRunsPart(const std::optional<Settings>& expected, const Settings& actual);

  const bool explain_;
  std::optional<RunResult> reference_;
  std::map<Settings, Observation> runs_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_TRIAL_H_
