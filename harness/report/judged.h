// How much a run or a check has judged, and whether that is enough to call it a pass.

#ifndef LOCKSTEP_HARNESS_REPORT_JUDGED_H_
#define LOCKSTEP_HARNESS_REPORT_JUDGED_H_

#include <optional>
#include <string>

#include "harness/campaign/run.h"

namespace lockstep {

// The share of result elements, from 0 to 1, in which a gross error would have been seen. Cases
// that gave no results do not count. None for a run that did not count elements.
std::optional<double> JudgedShare(const Shard& total);

// "97.3%". It is "100%" or "0%" only if that is exact.
std::string Percent(double share);

// "97.3% of 1,204 result elements", or that they were not counted.
std::string DescribeJudged(const Shard& total);

// Why the run says too little to pass, with the reasons for its skips. Empty if it says enough.
std::string Shortfall(const Shard& total, const RunSpec& spec);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REPORT_JUDGED_H_
