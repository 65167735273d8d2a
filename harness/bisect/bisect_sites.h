// Bisects any test over the sites of a compiler.

#ifndef LOCKSTEP_HARNESS_BISECT_BISECT_SITES_H_
#define LOCKSTEP_HARNESS_BISECT_BISECT_SITES_H_

#include "harness/bisect/anatomy.h"

namespace lockstep {

// Searches among the sites that the pattern `given` allows. A Cancelled probe stops the search.
absl::StatusOr<Bisection> BisectSites(const Anatomy& anatomy, const Experiments& experiments,
                                      const std::string& given, const BisectOptions& options);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BISECT_BISECT_SITES_H_
