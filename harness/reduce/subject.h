// The case that is being reduced, with what the passes need to know about it.

#ifndef LOCKSTEP_HARNESS_REDUCE_SUBJECT_H_
#define LOCKSTEP_HARNESS_REDUCE_SUBJECT_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/case/case.h"
#include "harness/reduce/recording.h"

namespace lockstep {

class Subject {
 public:
  // Values come from `recording` if one is given, and otherwise from this case.
  Subject(Case c, OpRegistry ops, std::shared_ptr<Recording> recording = nullptr);

  const Case& whole() const { return case_; }
  const Graph& graph() const { return case_.graph; }
  const OpRegistry& ops() const { return ops_; }
  const std::shared_ptr<Recording>& recording() const { return recording_; }

  // The case with another graph, whose effect edges are worked out here. Empty if the graph does
  // not verify, or has lost all that can be observed.
  //
  // An expectation stays if the graph computes the same for it as before. It need not be met: that
  // may be the failure.
  std::optional<Case> With(Graph graph) const;

 private:
  Case case_;
  OpRegistry ops_;
  std::shared_ptr<Recording> recording_;
  mutable std::vector<std::string> meanings_;  // Of the expectations, once they are needed.
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REDUCE_SUBJECT_H_
