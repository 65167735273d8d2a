// A run as one HTML page that needs no other file, and as JUnit XML.

#ifndef LOCKSTEP_HARNESS_REPORT_REPORT_H_
#define LOCKSTEP_HARNESS_REPORT_REPORT_H_

#include <functional>
#include <string>
#include <vector>

#include "harness/campaign/run.h"

namespace lockstep {

struct ReportInput {
  FuzzRun run;
  Shard total;         // The run's, with known findings muted.
  std::string folder;  // Where the findings' files are read.
  std::vector<std::string> warnings;
  std::function<std::string(const Finding&)> replay_command;
};

// A case that cannot be read or drawn is said to be so on the page.
std::string HtmlReport(const ReportInput& input);

// A failed test for each finding, a skipped one if it is muted, a skipped one for each reason for
// which cases were skipped, and a passed one for each oracle that ran and found nothing. A run that
// judged too little has an error in place of those passes.
std::string JUnitReport(const ReportInput& input);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REPORT_REPORT_H_
