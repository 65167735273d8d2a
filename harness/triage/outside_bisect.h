// Bisects a failure of an outside target: up its ladder, then over its subsystems, and then over
// the switches of the first subsystem that the failure needs.

#ifndef LOCKSTEP_HARNESS_TRIAGE_OUTSIDE_BISECT_H_
#define LOCKSTEP_HARNESS_TRIAGE_OUTSIDE_BISECT_H_

#include "harness/bisect/bisection.h"
#include "harness/target/outside.h"

namespace lockstep {

// The case names its oracle and its signature. Only that failure counts. A blame's `last_good` and
// `first_bad` are values of the setting `disable`.
absl::StatusOr<Bisection> BisectOutside(const Case& failing, OutsideTarget& target,
                                        const BisectOptions& options = {});

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_TRIAGE_OUTSIDE_BISECT_H_
