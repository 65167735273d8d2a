#include "harness/report/judged.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "harness/report/markup.h"
#include "harness/report/reach.h"

namespace lockstep {
namespace {

// It is low because in a short run one large tensor can outweigh all the others.
constexpr double kLeastJudgedShare = 0.1;

std::string WhatFallsShort(const Shard& total, const RunSpec& spec, const Reach& reach) {
  if (total.cases == total.skipped) return "no case was checked";
  if (total.skipped > total.cases - total.skipped)
    return absl::StrCat(total.skipped, " of ", total.cases, " cases were skipped");
  if (total.elements && total.elements->all > 0 && JudgedShare(total) < kLeastJudgedShare)
    return "only " + DescribeJudged(total) + " were judged";
  for (const std::string& oracle : spec.oracles) {
    // With no skip to explain it, every case failed before it got to this oracle.
    if (!reach.oracles.contains(oracle) && !reach.skips.empty())
      return "the oracle " + oracle + " checked no case";
  }
  return "";
}

}  // namespace

std::optional<double> JudgedShare(const Shard& total) {
  if (!total.elements) return std::nullopt;
  const auto [all, judged] = *total.elements;
  if (all > 0) return static_cast<double>(judged) / static_cast<double>(all);
  // Results without elements leave nothing unjudged.
  return total.cases > 0 && total.skipped == 0 && total.findings.empty() ? 1 : 0;
}

std::string Percent(double share) {
  if (share <= 0 || share >= 1) return share <= 0 ? "0%" : "100%";
  return absl::StrFormat("%.1f%%", std::clamp(100 * share, 0.1, 99.9));
}

std::string DescribeJudged(const Shard& total) {
  const std::optional<double> share = JudgedShare(total);
  if (!share) return "not counted by the build that made this run";
  return absl::StrCat(Percent(*share), " of ", WithCommas(total.elements->all), " result element",
                      total.elements->all == 1 ? "" : "s");
}

std::string Shortfall(const Shard& total, const RunSpec& spec) {
  const Reach reach = ReachOf(total, spec.target);
  std::string text = WhatFallsShort(total, spec, reach);
  if (text.empty()) return text;
  for (const char* lead = "; skips: "; const auto& [reason, count] : reach.skips)
    absl::StrAppend(&text, std::exchange(lead, ", "), reason, " (", count, ")");
  return text;
}

}  // namespace lockstep
