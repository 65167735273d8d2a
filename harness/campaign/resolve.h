// Decides what a failure of a run is: one more case of a known finding, or a new one.
//
// The decision is a function of the failure and the findings before it. Whatever it asks of the
// target is a step, whose answer is kept in a notebook. So workers can make the steps of many
// failures at once, each against the findings so far, and the run still decides them in order.

#ifndef LOCKSTEP_HARNESS_CAMPAIGN_RESOLVE_H_
#define LOCKSTEP_HARNESS_CAMPAIGN_RESOLVE_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/campaign/cases.h"
#include "harness/oracles/prober.h"
#include "harness/triage/bug_report.h"

namespace lockstep {

struct Notebook {
  std::map<std::string, std::string> answers;  // By step.
  double seconds = 0;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(answers, seconds);
  }
};

// What steps cost: a probe or two, or dozens.
enum class Effort : uint8_t { kNone, kRecognise, kTakeApart };

struct Resolution {
  // Unless this is kNone, a step of that effort must be made first, and the rest is empty.
  Effort needs = Effort::kNone;
  int known = -1;                   // The finding that it counts under.
  std::vector<std::string> groups;  // Which that one gains.
  // A new finding, or one that shows the known one better, with the text of its case.
  std::optional<Finding> finding;
  std::string text;
  BugReport report;
};

// Makes the steps that the notebook lacks, up to the effort that is `allowed`.
absl::StatusOr<Resolution> Resolve(const Suspect& suspect, const std::vector<Finding>& findings,
                                   const CaseSource& source, Prober& prober, Effort allowed,
                                   Notebook& notebook);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CAMPAIGN_RESOLVE_H_
