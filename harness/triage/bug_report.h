// What the maintainer of a compiler needs: a script that shows a failure, and a text to file with
// it. Both are only written to disk.

#ifndef LOCKSTEP_HARNESS_TRIAGE_BUG_REPORT_H_
#define LOCKSTEP_HARNESS_TRIAGE_BUG_REPORT_H_

#include <string>
#include <vector>

#include "harness/oracles/prober.h"

namespace lockstep {

struct BugReport {
  std::string script, text;  // Either may be empty.

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(script, text);
  }
};

// Runs the script, and the text says what came of that. It is empty if the target wants no reports.
absl::StatusOr<BugReport> ComposeBugReport(const Case& failing, const std::string& workaround,
                                           const std::string& change, Prober& prober);

// Writes STEM.repro.py and STEM.issue.md. Returns the paths of the files, which have a number after
// STEM where a file of the user's has the name.
absl::StatusOr<std::vector<std::string>> WriteBugReport(const std::string& stem,
                                                        const BugReport& report);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_TRIAGE_BUG_REPORT_H_
