// The HTML page, but for each finding's card and the charts.

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "compiler/base/names.h"
#include "harness/report/chart.h"
#include "harness/report/finding_card.h"
#include "harness/report/judged.h"
#include "harness/report/reach.h"
#include "harness/report/report.h"

namespace lockstep {
namespace {

constexpr char kStyle[] =
#include "harness/report/page.css.inc"
    ;
constexpr char kScript[] =
#include "harness/report/page.js.inc"
    ;
constexpr char kHead[] = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
)";

Markup Section(const char* title, const std::vector<Markup>& content) {
  return Tag("section", "", {Tag("h2", "", {title}), Tag("div", "stack", content)});
}

std::string Title(const ReportInput& input) {
  const Shard& total = input.total;
  const int64_t live = std::ssize(total.findings) - CountMuted(total.findings);
  if (total.cases == total.skipped) return "No case was checked";
  if (live == 0 && !Shortfall(total, input.run.spec).empty()) return "Too little was judged";
  return live == 0 ? "No findings" : absl::StrCat(live, live == 1 ? " finding" : " findings");
}

// The flags that decided the cases.
std::string DescribeSpec(const RunSpec& spec) {
  std::vector<std::string> parts = {
      "target " + (spec.target.empty() ? kLockstepTarget : spec.target),
      absl::StrCat("seed ", spec.seed)};
  if (spec.nodes > 0) parts.push_back(absl::StrCat("nodes ", spec.nodes));
  if (!spec.ops.empty()) parts.push_back("ops " + Join(spec.ops, ","));
  if (!spec.dtypes.empty()) parts.push_back("dtypes " + Join(spec.dtypes, ","));
  if (!spec.oracles.empty()) parts.push_back("oracles " + Join(spec.oracles, ","));
  for (const auto& [name, value] : spec.settings) parts.push_back(name + "=" + value);
  if (!spec.mutated.empty()) parts.push_back(absl::StrCat("models mutated: ", spec.mutated.size()));
  if (!spec.preloaded.empty())
    parts.push_back(absl::StrCat("files preloaded: ", spec.preloaded.size()));
  if (spec.tolerance) parts.push_back(ToString(*spec.tolerance));
  if (!spec.origin.target_version.empty()) parts.push_back(spec.origin.target_version);
  if (!spec.triage) parts.emplace_back("no triage");
  return Join(parts, " · ");
}

Markup Header(const ReportInput& input) {
  const Shard& total = input.total;
  Markup numbers;
  const auto add = [&](const char* name, const std::string& value) {
    numbers += Tag("div", "", {Tag("dt", "", {name}), Tag("dd", "", {value})});
  };
  int64_t failed = 0;
  for (const Finding& finding : total.findings) failed += finding.count;
  add("Cases", WithCommas(total.cases));
  add("Failed", WithCommas(failed));
  add("Skipped", WithCommas(total.skipped));
  const std::optional<double> judged = JudgedShare(total);
  add("Elements judged", judged ? Percent(*judged) : "not counted");
  if (CountMuted(total.findings) > 0) add("Muted findings", WithCommas(CountMuted(total.findings)));
  const int64_t shards = input.run.shards[0].count;
  add(shards > 1 ? "Time, all shards" : "Time", ShortDuration(total.seconds));
  if (shards > 1) add("Shards", absl::StrCat(input.run.shards.size(), " of ", shards));
  Markup warnings;
  if (const std::string shortfall = Shortfall(total, input.run.spec); !shortfall.empty())
    warnings += Tag("p", "warning", {shortfall});
  for (const std::string& warning : input.warnings) warnings += Tag("p", "warning", {warning});
  return Tag("header", "",
             {Tag("p", "note", {"Lockstep run ", input.folder}), Tag("h1", "", {Title(input)}),
              Tag("p", "note", {DescribeSpec(input.run.spec)}), Tag("dl", "numbers", {numbers}),
              warnings});
}

Markup Findings(const std::vector<Finding>& findings, const ReportInput& input) {
  if (findings.empty()) return {};
  Markup rows = Tag("tr", "",
                    {Tag("th", "", {"Kind"}), Tag("th", "", {"Culprit"}), Tag("th", "", {"Oracle"}),
                     Tag("th", "count", {"Ops"}), Tag("th", "count", {"Cases"})});
  Markup cards;
  for (size_t number = 1; const Finding& finding : findings) {
    const Markup link = Element("a", {{"href", absl::StrCat("#finding-", number)}},
                                {number, ". ", Headline(finding)});
    rows += Tag(
        "tr", "",
        {Tag("td", "", {Badges(finding)}), Tag("td", "", {link}), Tag("td", "", {finding.oracle}),
         Tag("td", "count", {finding.nodes}), Tag("td", "count", {WithCommas(finding.count)})});
    cards += FindingCard(finding, number++, input);
  }
  return Section("Findings, the worst first",
                 {Tag("div", "scrolls", {Tag("table", "index", {rows})}), cards});
}

Markup Counts(const char* title, const Counters& counters) {
  if (counters.empty()) return {};
  Markup items;
  for (const auto& [name, count] : counters)
    items += Tag("li", "", {Tag("span", "", {name}), Tag("span", "count", {WithCommas(count)})});
  return Tag("div", "", {Tag("h3", "", {title}), Tag("ul", "counts", {items})});
}

Markup Missed(const char* what, const std::vector<std::string>& names, size_t reached) {
  if (names.empty()) return {};
  Markup items;
  for (const std::string& name : names) items += Tag("li", "", {name});
  return Tag("div", "",
             {Tag("h3", "", {what, ": ", names.size(), " of ", names.size() + reached}),
              Tag("ul", "missed", {items})});
}

Markup NotReached(const Reach& reach) {
  Markup lists = Missed("Oracles that never ran", reach.idle_oracles, reach.oracles.size());
  lists += Missed("Ops in no case", reach.unreached_ops, reach.ops.size());
  lists += Missed("Rules that never fired", reach.unfired_rules, reach.rules.size());
  lists += Counts("Skips by reason", reach.skips);
  return Section(
      "Not reached",
      {lists.empty() ? Tag("p", "", {"No op was missed, and no case skipped."}) : lists});
}

// One table would be very long, so it is cut into six, which fill two or three columns.
Markup OpsByDType(const Reach& reach) {
  const size_t rows_in_table = std::max<size_t>((reach.ops.size() + 5) / 6, 8);
  double most = 1;
  for (const auto& [op, counts] : reach.ops) {
    for (const auto& [dtype, count] : counts) most = std::max(most, static_cast<double>(count));
  }
  Markup head = Tag("td", "", {}), rows, tables;
  for (const DType dtype : kAllDTypes) head += Tag("th", "", {Tag("span", "", {NameOf(dtype)})});
  for (size_t done = 0; const auto& [op, counts] : reach.ops) {
    Markup row = Element("th", {{"title", op}}, {op});
    for (const DType dtype : kAllDTypes) {
      const auto found = counts.find(NameOf(dtype));
      row += found == counts.end()
                 ? Tag("td", "", {})
                 : Element("td",
                           {{"title",
                             absl::StrCat(op, " ", found->first, ": ", WithCommas(found->second))},
                            {"style", absl::StrFormat("opacity:%.2f",
                                                      0.25 + 0.75 * std::log1p(found->second) /
                                                                 std::log1p(most))}});
    }
    rows += Tag("tr", "", {row});
    if (++done % rows_in_table == 0 || done == reach.ops.size())
      tables += Tag(
          "table", "",
          {Tag("thead", "", {Tag("tr", "", {head})}), Tag("tbody", "", {std::exchange(rows, {})})});
  }
  if (tables.empty()) return {};
  return Tag("div", "",
             {Tag("h3", "", {"Ops by dtype"}),
              Tag("p", "note",
                  {"A stronger square stands for more cases. Many ops take only some dtypes."}),
              Tag("div", "grid", {tables})});
}

}  // namespace

std::string HtmlReport(const ReportInput& input) {
  const std::vector<Finding> findings = BySeverity(input.total.findings);
  const Reach reach = ReachOf(input.total, input.run.spec.target);
  const Markup body =
      Tag("main", "",
          {Header(input),
           Tag("div", "charts", {CasesChart(input.run), FindingsChart(input.run, findings)}),
           Findings(findings, input), NotReached(reach),
           Section("Reached", {Counts("Cases by oracle", reach.oracles), OpsByDType(reach),
                               Counts("Cases by rule", reach.rules)})});
  return absl::StrCat(kHead, Tag("title", "", {Title(input), " · ", input.folder}).source(),
                      "\n<style>", kStyle, "</style>\n", body.source(), "\n<script>", kScript,
                      "</script></html>\n");
}

}  // namespace lockstep
