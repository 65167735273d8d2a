// One finding on the page: its picture, its bits, its change to the IR, and its commands.

#ifndef LOCKSTEP_HARNESS_REPORT_FINDING_CARD_H_
#define LOCKSTEP_HARNESS_REPORT_FINDING_CARD_H_

#include "harness/report/listing.h"
#include "harness/report/markup.h"
#include "harness/report/report.h"

namespace lockstep {

// Its id is "finding-" and the number.
Markup FindingCard(const ListedFinding& finding, size_t number, const ReportInput& input);

// Each has a name, and a value that is not empty.
std::vector<std::pair<const char*, std::string>> FactsOf(const Finding& finding);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REPORT_FINDING_CARD_H_
