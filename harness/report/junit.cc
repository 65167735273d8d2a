// The run as JUnit XML, which CI systems show.

#include "absl/strings/str_format.h"
#include "harness/report/finding_card.h"
#include "harness/report/judged.h"
#include "harness/report/reach.h"
#include "harness/report/report.h"

namespace lockstep {
namespace {

struct Suite {
  std::string name;
  Markup tests;
  int count = 0;
  std::map<std::string, int> outcomes;

  // `outcome` is "failure", "error", "skipped", or null for a pass.
  void Add(const std::string& test, const char* outcome = nullptr,
           const Attributes& attributes = {}, const std::string& text = "") {
    ++count;
    if (outcome != nullptr) ++outcomes[outcome];
    tests += Element("testcase", {{"classname", name}, {"name", test}},
                     {outcome == nullptr ? Markup() : Element(outcome, attributes, {text})});
    tests += "\n";
  }
};

std::string Explain(const Finding& finding, const ReportInput& input) {
  std::string text = absl::StrCat(finding.detail, "\n", finding.change);
  for (const auto& [name, value] : FactsOf(finding))
    absl::StrAppend(&text, name, ": ", value, "\n");
  for (const std::string& file : finding.attachments)
    absl::StrAppend(&text, "attached: ", input.folder, "/", file, "\n");
  return absl::StrCat(text, "replay: ", input.replay_command(finding), "\n");
}

Markup Properties(const Shard& total) {
  Markup properties;
  const auto add = [&](const char* name, const Markup& value) {
    properties += Element("property", {{"name", name}, {"value", value}});
  };
  add("cases", total.cases);
  add("skipped_cases", total.skipped);
  if (const std::optional<double> share = JudgedShare(total))
    add("judged", absl::StrFormat("%.9g", *share));
  return Element("properties", {}, {properties});
}

}  // namespace

std::string JUnitReport(const ReportInput& input) {
  const Shard& total = input.total;
  const std::string& target = input.run.spec.target;
  Suite suite = {"lockstep.fuzz" + (target.empty() ? "" : "." + target)};
  const Reach reach = ReachOf(total, target);
  Counters clean = reach.oracles;
  for (const ListedFinding& finding : ListFindings(total.findings, input.folder)) {
    clean.erase(finding.oracle);
    // Unlike a title, a group is the same from run to run, so CI can follow a bug's history.
    if (finding.muted_by.empty()) {
      suite.Add(finding.groups[0], "failure",
                {{"type", finding.failure.label()}, {"message", finding.title}},
                Explain(finding, input));
    } else {
      suite.Add(finding.groups[0], "skipped", {{"message", "muted by " + finding.muted_by}});
    }
  }
  for (const auto& [reason, count] : total.skipped > 0 ? reach.skips : Counters())
    suite.Add("skip: " + reason, "skipped",
              {{"message", absl::StrCat(count, " of ", total.cases, " cases: ", reason)}});
  if (const std::string shortfall = Shortfall(total, input.run.spec); !shortfall.empty()) {
    suite.Add("cases", "error", {{"message", shortfall}});
  } else {
    for (const auto& [oracle, count] : clean) suite.Add("oracle " + oracle);
  }
  const Attributes attributes = {{"name", suite.name},
                                 {"tests", suite.count},
                                 {"failures", suite.outcomes["failure"]},
                                 {"errors", suite.outcomes["error"]},
                                 {"skipped", suite.outcomes["skipped"]},
                                 {"time", absl::StrFormat("%.3f", total.seconds)}};
  return absl::StrCat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n",
      Element("testsuites", attributes,
              {"\n", Element("testsuite", attributes, {"\n", Properties(total), "\n", suite.tests}),
               "\n"})
          .source(),
      "\n");
}

}  // namespace lockstep
