// What a maintainer of an outside target needs: a script that shows a failure, and a text to file
// with it. Both are only written to disk.

#ifndef LOCKSTEP_HARNESS_TRIAGE_BUG_REPORT_H_
#define LOCKSTEP_HARNESS_TRIAGE_BUG_REPORT_H_

#include <string>
#include <vector>

#include "harness/oracles/prober.h"

namespace lockstep {

// Writes STEM.issue.md, and STEM.repro.py if the adapter can give a script. The script is run, and
// the text says what came of that. Returns the paths of the files, which have a number after STEM
// where a file of the user's has the name.
absl::StatusOr<std::vector<std::string>> WriteBugReport(const std::string& stem,
                                                        const Case& failing,
                                                        const std::string& workaround,
                                                        Prober& prober);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_TRIAGE_BUG_REPORT_H_
