// Findings and runs, for people and as JSON.

#ifndef LOCKSTEP_TOOLS_CLI_SUMMARY_H_
#define LOCKSTEP_TOOLS_CLI_SUMMARY_H_

#include <string>

#include "harness/campaign/run.h"
#include "harness/campaign/suppressions.h"
#include "tools/cli/flags.h"
#include "tools/cli/terminal.h"

namespace lockstep {

Json AsJson(const Culprit& culprit);
Json AsJson(const std::vector<Culprit>& culprits);
Json AsJson(const std::optional<Rate>& rate);

// Those of the flags that `check` needs too, with paths made absolute.
std::vector<std::string> ReplayFlags(const Flags& flags);

std::string ReplayCommand(const std::string& path, const std::vector<std::string>& replay_flags);

// `path` is where its case is. Without one, the command to replay it is left out.
std::string DescribeFinding(const Finding& finding, const std::string& path,
                            const std::vector<std::string>& replay_flags = {});

// A run's findings under their titles, the worst first, and then its totals. `verbose` lists the
// ops and the rules that were reached, and every reason for a skip.
std::string DescribeRun(const Shard& total, const std::string& target, const std::string& folder,
                        bool verbose);

// "2 findings", or "2 findings and 1 muted".
std::string CountFindings(const std::vector<Finding>& findings);

// Points out the suppressions that muted nothing, and gives the exit code for these findings.
int ExitCodeFor(const std::vector<Finding>& findings, const Suppressions& suppressions);

// The same for a run, which without a finding is an error if it judged too little.
absl::StatusOr<int> ExitCodeFor(const Shard& total, const RunSpec& spec,
                                const Suppressions& suppressions);

// `folder` is put before each finding's file, unless it is empty.
Json TotalsAsJson(const Shard& total, const std::string& folder, const std::string& target = "");

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_CLI_SUMMARY_H_
