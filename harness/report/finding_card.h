// One finding on the page: its picture, its bits, its change to the IR, and its commands.

#ifndef LOCKSTEP_HARNESS_REPORT_FINDING_CARD_H_
#define LOCKSTEP_HARNESS_REPORT_FINDING_CARD_H_

#include "harness/report/markup.h"
#include "harness/report/report.h"

namespace lockstep {

// Its id is "finding-" and the number.
Markup FindingCard(const Finding& finding, size_t number, const ReportInput& input);

// Its label, coloured by severity, and whether it is flaky or muted.
Markup Badges(const Finding& finding);

// "SUBSYSTEM/PASS", and the rule if there is one, for each culprit. Without any, the signature.
std::string Headline(const Finding& finding);

// Text with a button that copies it.
Markup Copyable(const std::string& text);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REPORT_FINDING_CARD_H_
