#include "harness/report/chart.h"

#include <algorithm>
#include <cmath>

namespace lockstep {
namespace {

constexpr double kLeft = 70, kRight = 660, kTop = 12, kBottom = 150;

double CasesAt(const FuzzRun& run, double seconds) {
  double cases = 0;
  for (const Shard& shard : run.shards) {
    const auto next = std::ranges::upper_bound(shard.timeline, seconds, {}, &Milestone::seconds);
    const Milestone from = next == shard.timeline.begin() ? Milestone{} : next[-1];
    const Milestone to =
        next == shard.timeline.end() ? Milestone{shard.seconds, shard.cases} : *next;
    const double part =
        seconds >= to.seconds ? 1 : (seconds - from.seconds) / (to.seconds - from.seconds);
    cases += std::lerp(from.cases, to.cases, part);
  }
  return cases;
}

}  // namespace

Markup Chart(const FuzzRun& run, const std::vector<ListedFinding>& findings) {
  double end = 1e-3;
  for (const Shard& shard : run.shards) end = std::max(end, shard.seconds);
  const double cases = CasesAt(run, end);
  const auto x = [&](double seconds) { return std::lerp(kLeft, kRight, seconds / end); };
  const auto y = [&](double seconds) {
    return std::lerp(kBottom, kTop, CasesAt(run, seconds) / std::max(cases, 1.0));
  };
  Markup svg, points;
  for (const double part : {0.0, 0.5, 1.0}) {
    const double level = std::lerp(kBottom, kTop, part);
    svg += Element("line", {{"x1", kLeft}, {"x2", kRight}, {"y1", level}, {"y2", level}});
    svg += Element("text", {{"x", kLeft / 2}, {"y", level + 4}},
                   {WithCommas(std::llround(part * cases))});
    svg +=
        Element("text", {{"x", x(part * end)}, {"y", kBottom + 22}}, {ShortDuration(part * end)});
  }
  for (int i = 0; i <= 100; ++i)
    points += absl::StrCat(x(end * i / 100), ",", y(end * i / 100), " ");
  svg += Element("polyline", {{"points", points}});
  for (int number = 1; const ListedFinding& f : findings) {
    const Attributes dot = {{"cx", x(f.found_after_seconds)},
                            {"cy", y(f.found_after_seconds)},
                            {"r", 4},
                            {"class", f.muted_by.empty() ? "live" : "muted"}};
    svg += Element("a", {{"href", absl::StrCat("#finding-", number++)}},
                   {Element("circle", dot, {Tag("title", "", {f.title})})});
  }
  return Tag(
      "figure", "chart",
      {Tag("figcaption", "", {"Cases over time, with a dot where each finding first showed"}),
       Element("svg", {{"viewBox", "0 0 700 180"}}, {svg})});
}

}  // namespace lockstep
