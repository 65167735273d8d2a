// Reads a printed plan back. Engineers judge a pass by that text, so it must say what the plan
// does.

#ifndef LOCKSTEP_HARNESS_LOCKSTEP_LISTING_H_
#define LOCKSTEP_HARNESS_LOCKSTEP_LISTING_H_

#include "compiler/lowering/plan.h"

namespace lockstep {

// An Internal error unless `listing` has the plan's partitions, loops, stores and arena. It may
// name and order the parts of an expression in any way.
absl::Status CheckListing(const Plan& plan, absl::string_view listing);
// For what PrintPlan makes of it, under names that cannot be taken for arithmetic.
absl::Status CheckPrinted(Plan plan);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_LOCKSTEP_LISTING_H_
