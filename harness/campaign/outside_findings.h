// Groups, reduces, bisects and writes up the failures of a run on an outside target.
//
// Its probes are slow, so a failure is first tried against the known findings: it counts under one
// if it fails in the same way, has that finding's ops, and goes away with that finding's
// workaround.

#ifndef LOCKSTEP_HARNESS_CAMPAIGN_OUTSIDE_FINDINGS_H_
#define LOCKSTEP_HARNESS_CAMPAIGN_OUTSIDE_FINDINGS_H_

#include "harness/campaign/findings.h"

namespace lockstep {

// As FindingKeeper::Record.
absl::Status RecordOutside(const FindingKeeper& keeper, int64_t index, const BatchResult& batch,
                           Shard& shard);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CAMPAIGN_OUTSIDE_FINDINGS_H_
