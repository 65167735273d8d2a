#include "harness/report/listing.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "compiler/base/names.h"
#include "compiler/base/printable.h"
#include "compiler/gate/pattern.h"
#include "harness/triage/triage.h"

namespace lockstep {
namespace {

using Names = std::vector<std::string>;
using enum Failure::Kind;

constexpr size_t kMostNames = 4, kMostErrorBytes = 110;

// Singular and plural.
std::pair<std::string, std::string> NounsFor(const Finding& f) {
  if (!f.muted_by.empty()) return {"muted finding", "muted findings"};
  if (f.failure.flaky) return {"flaky failure", "flaky failures"};
  const Failure::Kind kind = f.failure.kind;
  if (kind == kCrash || kind == kOutOfMemory) return {"crash", "crashes"};
  if (kind == kHang) return {"hang", "hangs"};
  if (kind == kError) return {"compiler error", "compiler errors"};
  if (kind == kRounding) return {"change within rounding", "changes within rounding"};
  return {"silent wrong result", "silent wrong results"};
}

// "a, b, c, d and 2 more", without repeats.
std::string Few(const Names& all) {
  Names names;
  for (const std::string& name : all) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  if (names.size() <= kMostNames) return Join(names);
  return absl::StrCat(Join({names.begin(), names.begin() + kMostNames}), " and ",
                      names.size() - kMostNames, " more");
}

std::string DTypesIn(Case c) {
  Names dtypes;
  for (const Node& node : c.graph.nodes) dtypes.emplace_back(NameOf(node.type().dtype));
  if (!c.open) return Few(dtypes);
  for (const OpenCall& call : c.open->calls) {
    for (const auto& [name, argument] : call) {
      if (!argument.number) dtypes.emplace_back(NameOf(argument.type.dtype));
    }
  }
  for (OpenStep& step : c.open->steps) {
    ForEachTerm(step.arguments, [&](const OpenTerm& term) {
      if (term.kind != OpenTerm::Kind::kValue && DTypeNamed(term.text)) dtypes.push_back(term.text);
    });
  }
  return Few(dtypes);
}

std::string Blame(const Culprit& c) {
  if (c.subsystem == "mandatory") return "code that cannot be switched off";
  if (c.pass == "mandatory") return "the " + c.subsystem + " stage";
  return c.subsystem + "/" + c.pass + (c.site.empty() ? "" : "/" + SplitSite(c.site).rule);
}

// The compiler's own words, since a signature has lost its names and numbers.
std::string ErrorText(const Finding& f) {
  std::string text = f.detail.empty() ? f.failure.what : f.detail.substr(0, f.detail.find('\n'));
  if (text.starts_with("compiled: ")) text.erase(0, text.find(' ') + 1);
  if (text.size() <= kMostErrorBytes) return text;
  return text.substr(0, std::min(text.rfind(' ', kMostErrorBytes), kMostErrorBytes)) + " ...";
}

std::string TitleOf(const Finding& f, const std::string& folder) {
  const bool is_error = f.failure.kind == kError;
  std::string title = absl::StrReplaceAll(
      !is_error ? f.failure.signature() : std::string(f.failure.flaky ? "flaky: error" : "error"),
      {{"wrong value", f.detail.starts_with("the gradient") ? "wrong gradient" : "wrong value"},
       {"wrong type", "wrong dtype or shape"},
       {"sign of zero", "wrong sign of zero"}});
  title[0] = absl::ascii_toupper(title[0]);
  const absl::StatusOr<Case> c = ReadCase(folder + "/" + f.file);
  Names ops = f.ops.empty() && c.ok() ? OpsIn(*c) : f.ops, blamed;
  for (std::string& op : ops) op.erase(0, op.rfind(':') + 1);
  if (!ops.empty()) title += " in " + Few(ops);
  if (const std::string dtypes = c.ok() ? DTypesIn(*c) : ""; !dtypes.empty())
    title += " (" + dtypes + ")";
  std::ranges::transform(f.culprits, std::back_inserter(blamed), Blame);
  if (!blamed.empty()) title += ", blamed on " + Join(blamed, " + ");
  if (f.batch > 0) title += ", only in a batch";
  if (!f.muted_by.empty()) title += ", muted";
  if (f.queued) title += ", not yet triaged";
  return OnOneLine(is_error ? title + ": " + ErrorText(f) : title);
}

// Findings that share a title get the first of these in which they differ. The last always does.
void TellApart(std::vector<ListedFinding>& list) {
  const auto mark = [&](size_t i, int level) {
    return std::array{"oracle " + list[i].oracle, absl::StrCat("case ", list[i].first_case),
                      absl::StrCat("finding ", i + 1)}[level];
  };
  for (int level = 0, shared = 1; shared > 0; level = std::min(level + 1, 2)) {
    std::map<std::string, std::vector<size_t>> by_title;
    for (size_t i = 0; i < list.size(); ++i) by_title[list[i].title].push_back(i);
    shared = static_cast<int>(list.size() - by_title.size());
    for (const auto& [title, same] : by_title) {
      const auto as_first = [&](size_t i) { return mark(i, level) == mark(same[0], level); };
      if (std::ranges::all_of(same, as_first)) continue;
      for (const size_t i : same) list[i].title += " [" + OnOneLine(mark(i, level)) + "]";
    }
  }
}

}  // namespace

std::vector<ListedFinding> ListFindings(const std::vector<Finding>& findings,
                                        const std::string& folder) {
  std::vector<ListedFinding> list;
  for (const Finding& f : BySeverity(findings)) {
    const auto [one, many] = NounsFor(f);
    const int64_t count = std::ranges::count(findings, NounsFor(f), NounsFor);
    const bool first = list.empty() || NounsFor(list.back()) != NounsFor(f);
    list.push_back(
        {f, TitleOf(f, folder), first ? absl::StrCat(count, " ", count == 1 ? one : many) : ""});
  }
  TellApart(list);
  return list;
}

std::string Tally(const std::vector<ListedFinding>& findings) {
  Names headings;
  for (const ListedFinding& f : findings) {
    if (!f.heading.empty()) headings.push_back(f.heading);
  }
  return Join(headings);
}

}  // namespace lockstep
