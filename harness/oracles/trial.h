// One graph on one target. Oracles that check the same graph share its runs through this.

#ifndef LOCKSTEP_HARNESS_ORACLES_TRIAL_H_
#define LOCKSTEP_HARNESS_ORACLES_TRIAL_H_

#include <map>
#include <optional>

#include "harness/oracles/compare.h"
#include "harness/oracles/judge.h"
#include "harness/target/target.h"

namespace lockstep {

// Runs that trials want, to be compiled together.
class Backlog {
 public:
  void Add(RunRequest request, absl::StatusOr<Observation>& result);
  // Makes the runs, and tells whether there were any.
  bool Flush(Target& target);

 private:
  std::vector<RunRequest> requests_;
  std::vector<absl::StatusOr<Observation>*> results_;
};

// The error of a step that waits for its backlog. The check is then begun again.
bool IsWaiting(const absl::Status& status);

// What is run, besides its settings.
enum class Form : uint8_t {
  kPlain,
  kReplayed,  // Called three times, with other inputs in between.
  kVariant,   // Trial::variant in place of the graph.
};

class Trial {
 public:
  // With `explain`, wrong bits cost two more runs to find the node at which the sides part. With
  // a `backlog`, the runs that are remembered wait in it.
  Trial(const Case& c, Target& target, bool explain = false, Backlog* backlog = nullptr)
      : graph(c.graph),
        expectations(c.expectations),
        inputs(c.graph.InputData()),
        target(target),
        explain_(explain),
        backlog_(backlog) {}

  const Graph& graph;
  const std::vector<Expectation>& expectations;
  const std::vector<Tensor> inputs;
  Target& target;
  std::optional<Graph> variant;  // With the same inputs.
  // Those of the oracle that is at work.
  Settings settings, vary;
  std::optional<Tolerance> tolerance;
  Failure sought;  // What the case is known to show, if anything.
  Counters reached;

  // One call of the graph under `settings` with these changes.
  RunRequest Request(const Settings& changes = {});

  // These three are remembered.
  absl::StatusOr<const RunResult*> Reference();
  absl::StatusOr<Judge*> GetJudge();
  absl::StatusOr<const Observation*> Run(const Comparison::Side& side, Form form = Form::kPlain);
  // A run that must really be made.
  absl::StatusOr<Observation> RunAfresh(const RunRequest& request, const std::string& label);

  // After a run that has no results, Run gives an error, and this the verdict that it stands for.
  absl::StatusOr<Verdict> Conclude(absl::StatusOr<Verdict> verdict);

  // Holds one side to the other, or to what is right: bit for bit where the target promises that,
  // and otherwise by the judge.
  absl::StatusOr<Verdict> Compare(const Comparison& comparison);

 private:
  Settings Differing(Settings changes) const;
  absl::Status Examine(const absl::StatusOr<Observation>& seen, const Settings& under,
                       const std::string& label);
  bool MayTrap() const;
  absl::StatusOr<Verdict> CompareBits(const Comparison& comparison, const RunResult* expected,
                                      const Observation& actual);
  std::string WhereRunsPart(const Comparison& comparison);

  const bool explain_;
  Backlog* const backlog_;
  std::map<MatrixUnit, RunResult> references_;
  std::optional<absl::StatusOr<Judge>> judge_;
  std::map<std::pair<Form, Settings>, absl::StatusOr<Observation>> runs_;
  Verdict ended_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_TRIAL_H_
