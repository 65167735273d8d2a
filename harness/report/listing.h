// A run's findings as a reader meets them: the worst first, in groups, each with its own title.

#ifndef LOCKSTEP_HARNESS_REPORT_LISTING_H_
#define LOCKSTEP_HARNESS_REPORT_LISTING_H_

#include "harness/campaign/run.h"

namespace lockstep {

struct ListedFinding : Finding {
  std::string title;    // "Wrong value in atan (f32), blamed on hlo_passes/fusion". One line.
  std::string heading;  // "3 silent wrong results" for the first of those, empty for the others.
};

// No two titles are the same, so one may depend on the other findings. Their cases are in `folder`.
std::vector<ListedFinding> ListFindings(const std::vector<Finding>& findings,
                                        const std::string& folder);

// The headings: "3 silent wrong results, 1 crash".
std::string Tally(const std::vector<ListedFinding>& findings);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REPORT_LISTING_H_
