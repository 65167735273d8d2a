// Findings and runs, for people and as JSON.

#ifndef LOCKSTEP_TOOLS_CLI_SUMMARY_H_
#define LOCKSTEP_TOOLS_CLI_SUMMARY_H_

#include <string>

#include "harness/campaign/run.h"
#include "tools/cli/json.h"

namespace lockstep {

// `path` is where its case is.
std::string DescribeFinding(const Finding& finding, const std::string& path);

// What was checked and reached. `verbose` lists the ops and the rules.
std::string DescribeReach(const Shard& total, bool verbose);

// `folder` is put before each finding's file, unless it is empty.
Json::Members TotalsAsJson(const Shard& total, const std::string& folder);

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_CLI_SUMMARY_H_
