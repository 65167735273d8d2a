// A reduction as the commands make it: with its progress shown, its best case saved as it goes, and
// a blame and a bug report at the end.

#ifndef LOCKSTEP_TOOLS_CLI_REDUCTION_H_
#define LOCKSTEP_TOOLS_CLI_REDUCTION_H_

#include <functional>
#include <string>
#include <vector>

#include "tools/cli/program.h"

namespace lockstep {

struct ReductionSetup {
  Prober& prober;
  Progress& progress;
  std::string& doing;
  std::function<bool()> should_stop;
  // Gives a further file that it wrote, or "".
  std::function<absl::StatusOr<std::string>(const Case&, bool last)> save;
  // Takes the place of the case's oracle. May be null.
  std::function<absl::StatusOr<ReduceResult>(const ReduceOptions&)> with_test;
};

struct ReducedCase {
  ReduceResult result;
  Bisection bisection;  // Of the result.
  std::vector<std::string> attachments;
};

// The report goes beside `path`.
absl::StatusOr<ReducedCase> ReduceAndReport(const Case& c, const std::string& path,
                                            const ReductionSetup& how);

// Leaves what it started from in `graph`.
absl::StatusOr<ReducedCase> ReduceCall(ProgramBench& bench, const ProgramBench::Failing& failing,
                                       const std::string& path, double seconds, Case& graph);

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_CLI_REDUCTION_H_
