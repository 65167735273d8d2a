// Confirms, bisects, groups and reduces the failures of a run.

#ifndef LOCKSTEP_HARNESS_CAMPAIGN_FINDINGS_H_
#define LOCKSTEP_HARNESS_CAMPAIGN_FINDINGS_H_

#include <string>

#include "harness/campaign/cases.h"
#include "harness/oracles/prober.h"

namespace lockstep {

struct FindingKeeper {
  const CaseSource& source;
  Prober& prober;
  bool triage;
  std::string folder;
  std::string command;
  std::vector<Preload> preloads;

  // Counts the failure under a finding of the shard, or adds one and writes its case. Changes
  // nothing if it is interrupted.
  absl::Status Record(int64_t index, const BatchResult& batch, Shard& shard) const;

  // The finding for a failure of case `index`, with no more than where and when it was seen.
  Finding Begin(int64_t index, const Verdict& failure, const Shard& shard) const;
  // Writes a finding's case, which then tells what it was found with.
  absl::Status Write(const Finding& finding, Case c) const;
};

// Counts one more case under the finding that has this group, if there is one.
Finding* CountIfKnown(const std::string& group, Shard& shard);

// Where in a run's folder a finding's case goes.
std::string FileFor(const Finding& finding);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CAMPAIGN_FINDINGS_H_
