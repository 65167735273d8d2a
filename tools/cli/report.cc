// `report`.

#include "harness/report/report.h"

#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "compiler/base/files.h"
#include "harness/campaign/run_folder.h"
#include "harness/report/judged.h"
#include "harness/report/listing.h"
#include "tools/cli/commands.h"
#include "tools/cli/summary.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

// Other tools write files of these names too. `mark` is a text that all of Lockstep's hold.
absl::Status CheckIsReportOrAbsent(const std::string& path, absl::string_view mark) {
  if (!FileExists(path) || absl::StrContains(ReadFile(path).value_or(""), mark))
    return absl::OkStatus();
  return Invalid(
      path, " is in the way, and is no report of Lockstep's. Move it, or choose another --out");
}

}  // namespace

absl::StatusOr<int> ReportCommand(const Flags& flags) {
  LS_ASSIGN_OR_RETURN(Suppressions suppressions, Suppressions::Read(flags.suppressions));
  ReportInput input = {.folder = flags.arguments[0]};
  LS_ASSIGN_OR_RETURN(input.run, ReadRun(input.folder));
  Shard& total = input.total = Totals(input.run);
  for (Finding& finding : total.findings) suppressions.Mute(finding, input.run.spec.target);
  input.warnings = suppressions.Unused();
  input.replay_command = [&](const Finding& finding) {
    return ReplayCommand(input.folder + "/" + finding.file, total.replay_flags);
  };
  const std::string out = flags.out.empty() ? input.folder : flags.out;
  const std::string html = out + "/report.html", junit = out + "/junit.xml";
  LS_RETURN_IF_ERROR(CheckIsReportOrAbsent(html, R"(<p class="note">Lockstep run )"));
  LS_RETURN_IF_ERROR(CheckIsReportOrAbsent(junit, R"(<testsuites name="lockstep.fuzz)"));
  LS_RETURN_IF_ERROR(WriteFile(html, HtmlReport(input)));
  LS_RETURN_IF_ERROR(WriteFile(junit, JUnitReport(input)));
  if (flags.json) {
    Json members = TotalsAsJson(total, input.folder, input.run.spec.target);
    members.update({{"html", html}, {"junit", junit}});
    PrintJson(members);
  } else {
    const std::string tally = Tally(ListFindings(total.findings, input.folder));
    Say(Counted(total.cases, "case"), ", ", CountFindings(total.findings),
        tally.empty() ? "" : "\nfound:  ", tally, "\njudged: ", DescribeJudged(total), "\n", html,
        "\n", junit, "\n");
  }
  return ExitCodeFor(total, input.run.spec, suppressions);
}

}  // namespace lockstep
