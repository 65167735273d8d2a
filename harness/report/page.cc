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

Markup Counts(const Counters& counters) {
  Markup items;
  for (const auto& [name, count] : ByCount(counters))
    items += Tag("li", "", {Tag("span", "", {name}), Tag("span", "count", {WithCommas(count)})});
  return Tag("ul", "counts", {items});
}

// A case that one oracle skips may be checked by another, so the reasons outnumber the cases.
Markup Skips(const Shard& total, const Reach& reach) {
  Markup text = absl::StrCat(WithCommas(total.skipped), " of ", WithCommas(total.cases), " cases.");
  std::map<std::string, Counters> groups;
  Counters sums;
  for (const auto& [reason, count] : reach.skips) {
    const char* group = reason.starts_with("unsupported")
                            ? "the compiler or its reference does not take the graph"
                        : reason.starts_with("no effect") ? "there was nothing to compare"
                                                          : "no verdict was possible";
    sums[group] += groups[group][reason] = count;
  }
  for (const auto& [group, sum] : ByCount(sums))
    text += Folded(absl::StrCat("Checks skipped because ", group, ": ", WithCommas(sum)),
                   Counts(groups[group]));
  return text;
}

Markup Header(const ReportInput& input, const std::vector<ListedFinding>& findings,
              const Reach& reach) {
  const Shard& total = input.total;
  int64_t failed = 0;
  for (const Finding& finding : findings) failed += finding.count;
  const int64_t shards = input.run.shards[0].count;
  const Attributes scope = {
      {"Tested", DescribeSpec(input.run.spec)},
      {"Checked",
       absl::StrCat(WithCommas(total.cases - total.skipped),
                    " cases (graphs with their inputs) in ", ShortDuration(total.seconds),
                    shards > 1 ? absl::StrCat(", summed over ", input.run.shards.size(), " of ",
                                              shards, " shards")
                               : "",
                    "; ", WithCommas(failed), " failed.")},
      {"Judged",
       DescribeJudged(total) +
           ". An element is judged if a gross error in it could not have passed for rounding."},
      {"Skipped", Skips(total, reach)}};
  Markup warnings;
  if (const std::string shortfall = Shortfall(total, input.run.spec); !shortfall.empty())
    warnings += Tag("p", "warning", {shortfall});
  for (const std::string& warning : input.warnings) warnings += Tag("p", "warning", {warning});
  return Tag("header", "",
             {Tag("p", "note", {"Lockstep run ", input.folder}), Tag("h1", "", {Title(input)}),
              Tag("p", "tally", {Tally(findings)}), warnings, Definitions("scope", scope)});
}

Markup Findings(const std::vector<ListedFinding>& findings, const ReportInput& input) {
  if (findings.empty()) return {};
  Markup rows, cards;
  for (size_t number = 1; const ListedFinding& finding : findings) {
    if (!finding.heading.empty())
      rows +=
          Tag("tr", "",
              {Element("th", {{"colspan", 2}}, {finding.heading}), Tag("th", "count", {"Cases"})});
    const Markup link =
        Element("a", {{"href", absl::StrCat("#finding-", number)}}, {finding.title});
    rows += Tag("tr", "",
                {Tag("td", "count", {number}), Tag("td", "", {link}),
                 Tag("td", "count", {WithCommas(finding.count)})});
    cards += FindingCard(finding, number++, input);
  }
  return Tag("div", "stack", {Tag("div", "index", {Tag("table", "", {rows})}), cards});
}

Markup Titled(const Markup& title, bool empty, const Markup& content) {
  return empty ? Markup() : Tag("div", "", {Tag("h3", "", {title}), content});
}

Markup Missed(const char* what, const std::vector<std::string>& names, size_t reached) {
  Markup items;
  for (const std::string& name : names) items += Tag("li", "", {name});
  return Titled(absl::StrCat(what, ": ", names.size(), " of ", names.size() + reached),
                names.empty(), Tag("ul", "missed", {items}));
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
      const int64_t count = found == counts.end() ? 0 : found->second;
      const Attributes square = {
          {"title", absl::StrCat(op, " ", NameOf(dtype), ": ", WithCommas(count))},
          {"style",
           absl::StrFormat("opacity:%.2f", 0.25 + 0.75 * std::log1p(count) / std::log1p(most))}};
      row += Element("td", count == 0 ? Attributes() : square);
    }
    rows += Tag("tr", "", {row});
    if (++done % rows_in_table != 0 && done < reach.ops.size()) continue;
    tables += Tag(
        "table", "",
        {Tag("thead", "", {Tag("tr", "", {head})}), Tag("tbody", "", {std::exchange(rows, {})})});
  }
  return Titled("Ops by dtype (a stronger square stands for more cases)", tables.empty(),
                Tag("div", "grid", {tables}));
}

}  // namespace

std::string HtmlReport(const ReportInput& input) {
  const std::vector<ListedFinding> findings = ListFindings(input.total.findings, input.folder);
  const Reach reach = ReachOf(input.total, input.run.spec.target);
  const Markup coverage =
      Tag("div", "stack",
          {Chart(input.run, findings),
           Missed("Oracles that never ran", reach.idle_oracles, reach.oracles.size()),
           Missed("Ops in no case", reach.unreached_ops, reach.ops.size()),
           Missed("Rules that never fired", reach.unfired_rules, reach.rules.size()),
           Titled("Cases by oracle", reach.oracles.empty(), Counts(reach.oracles)),
           OpsByDType(reach), Titled("Cases by rule", reach.rules.empty(), Counts(reach.rules))});
  const Markup body = Tag("main", "",
                          {Header(input, findings, reach), Findings(findings, input),
                           Tag("h2", "", {"What the run covered"}), coverage});
  return absl::StrCat(kHead, Tag("title", "", {Title(input), " · ", input.folder}).source(),
                      "\n<style>", kStyle, "</style>\n", body.source(), "\n<script>", kScript,
                      "</script></html>\n");
}

}  // namespace lockstep
