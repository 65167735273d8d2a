// Bisects a failing case: up the target's ladder, then over its sites, and where no site is needed,
// over stages and settings.

#ifndef LOCKSTEP_HARNESS_BISECT_BISECT_CASE_H_
#define LOCKSTEP_HARNESS_BISECT_BISECT_CASE_H_

#include <string>

#include "harness/bisect/bisection.h"
#include "harness/oracles/prober.h"

namespace lockstep {

// The case names its oracle and its failure. Only that failure counts.
absl::StatusOr<Bisection> BisectCase(const Case& failing, Prober& prober,
                                     const BisectOptions& options = {});

// The lines of IR that the blamed site changes, with "-" and "+" before them. May be empty.
std::string ShowChange(const Case& failing, const Bisection& bisection, const Blame& blame,
                       Prober& prober);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BISECT_BISECT_CASE_H_
