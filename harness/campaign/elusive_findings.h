// Keeps the failures that do not always show when their case runs by itself: with the batch that
// they need, or with their rate. They are not bisected, since one passing probe would mislead.

#ifndef LOCKSTEP_HARNESS_CAMPAIGN_ELUSIVE_FINDINGS_H_
#define LOCKSTEP_HARNESS_CAMPAIGN_ELUSIVE_FINDINGS_H_

#include <functional>

#include "harness/campaign/findings.h"

namespace lockstep {

// As FindingKeeper::Record, for a case that has passed a replay. `make` gives any case of the run
// under the oracle that failed.
absl::Status RecordElusive(const FindingKeeper& keeper, int64_t index, const BatchResult& batch,
                           const std::function<Case(int64_t)>& make, Shard& shard);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CAMPAIGN_ELUSIVE_FINDINGS_H_
