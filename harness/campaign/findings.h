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

  // Counts the failure under a finding of the shard, or adds one and writes its case. Changes
  // nothing if it is interrupted.
  absl::Status Record(int64_t index, const BatchResult& batch, Shard& shard) const;
};

// Where in a run's folder a finding's case goes.
std::string FileFor(const Finding& finding);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CAMPAIGN_FINDINGS_H_
