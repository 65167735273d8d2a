// A run's cases and findings over time, as SVG. Shards are drawn as if they had begun together.

#ifndef LOCKSTEP_HARNESS_REPORT_CHART_H_
#define LOCKSTEP_HARNESS_REPORT_CHART_H_

#include "harness/report/listing.h"
#include "harness/report/markup.h"

namespace lockstep {

// The dot of findings[i] links to the element with the id "finding-" and i + 1.
Markup Chart(const FuzzRun& run, const std::vector<ListedFinding>& findings);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REPORT_CHART_H_
