// Bisects a failing case: down the ladder of backends, then over gate sites, and where no site is
// needed, over stages and settings.

#ifndef LOCKSTEP_HARNESS_BISECT_BISECT_CASE_H_
#define LOCKSTEP_HARNESS_BISECT_BISECT_CASE_H_

#include <string>

#include "harness/bisect/bisection.h"
#include "harness/oracles/prober.h"

namespace lockstep {

// The case names its oracle and its signature. Only that failure counts.
absl::StatusOr<Bisection> BisectCase(Case failing, Prober& prober,
                                     const BisectOptions& options = {});

// The IR log of all the compiles that the case's oracle makes.
absl::StatusOr<std::vector<LoggedIr>> IrOfCheck(Case c, Prober& prober);

// The lines of IR that the blamed site changes, with "-" and "+" before them. May be empty.
std::string ShowChange(const Case& failing, const Blame& blame, Prober& prober);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BISECT_BISECT_CASE_H_
