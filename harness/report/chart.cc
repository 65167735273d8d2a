#include "harness/report/chart.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_format.h"

namespace lockstep {
namespace {

constexpr double kLeft = 52, kRight = 500, kTop = 12, kBottom = 150;

// 1, 2 or 5 times a power of ten, such that at most `most_steps` cover the range.
double RoundStep(double range, double most_steps) {
  const double power = std::pow(10, std::floor(std::log10(range / most_steps)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power * most_steps >= range) return factor * power;
  }
  return 10 * power;
}

std::string ShortCount(double count) {
  if (count >= 1e6) return absl::StrCat(count / 1e6, "M");
  return count >= 1e3 ? absl::StrCat(count / 1e3, "k") : absl::StrCat(count);
}

class Axes {
 public:
  Axes(const FuzzRun& run, double most_count)
      : step_(std::max(1.0, RoundStep(std::max(most_count, 1.0), 4))),
        steps_(static_cast<int>(std::max(1.0, std::ceil(most_count / step_)))) {
    for (const Shard& shard : run.shards) seconds_ = std::max(seconds_, shard.seconds);
  }

  double seconds() const { return seconds_; }
  double X(double seconds) const { return kLeft + (kRight - kLeft) * seconds / seconds_; }
  double Y(double count) const { return kBottom - (kBottom - kTop) * count / (step_ * steps_); }
  std::string Point(double seconds, double count) const {
    return absl::StrFormat("%.1f,%.1f ", X(seconds), Y(count));
  }

  Markup Draw(const char* title, const std::string& points, const Markup& marks = {}) const {
    Markup grid;
    for (int i = 0; i <= steps_; ++i) {
      const double y = Y(i * step_);
      grid += Element("line", {{"x1", kLeft}, {"x2", kRight}, {"y1", y}, {"y2", y}});
      grid += Element("text", {{"x", kLeft - 8}, {"y", y + 4}, {"text-anchor", "end"}},
                      {ShortCount(i * step_)});
    }
    const auto [unit, name] = seconds_ > 7200  ? std::pair(3600, " h")
                              : seconds_ > 180 ? std::pair(60, " min")
                                               : std::pair(1, " s");
    const double step = RoundStep(seconds_ / unit, 6);
    for (int i = 0; i * step * unit <= seconds_; ++i)
      grid += Element("text",
                      {{"x", X(i * step * unit)}, {"y", kBottom + 20}, {"text-anchor", "middle"}},
                      {i * step, name});
    const Markup svg = Element("svg", {{"viewBox", "0 0 524 178"}, {"aria-label", title}},
                               {grid, Element("polygon", {{"points", points + Point(seconds_, 0)}}),
                                Element("polyline", {{"points", points}}), marks});
    return Tag("figure", "chart", {Tag("figcaption", "", {title}), svg});
  }

 private:
  double step_;
  int steps_;
  double seconds_ = 1e-3;
};

double CasesAt(const Shard& shard, double seconds) {
  if (seconds >= shard.seconds) return static_cast<double>(shard.cases);
  const auto next = std::ranges::upper_bound(shard.timeline, seconds, {}, &Milestone::seconds);
  const Milestone before = next == shard.timeline.begin() ? Milestone{} : next[-1];
  const Milestone after =
      next == shard.timeline.end() ? Milestone{shard.seconds, shard.cases} : *next;
  return std::lerp(before.cases, after.cases,
                   (seconds - before.seconds) / (after.seconds - before.seconds));
}

}  // namespace

Markup CasesChart(const FuzzRun& run) {
  const auto cases_at = [&](double seconds) {
    double cases = 0;
    for (const Shard& shard : run.shards) cases += CasesAt(shard, seconds);
    return cases;
  };
  const Axes axes(run, cases_at(INFINITY));
  std::string points = axes.Point(0, 0);
  for (size_t i = 1; i <= kMostMilestones; ++i) {
    const double seconds = axes.seconds() * static_cast<double>(i) / kMostMilestones;
    points += axes.Point(seconds, cases_at(seconds));
  }
  return axes.Draw("Cases over time", points);
}

Markup FindingsChart(const FuzzRun& run, const std::vector<Finding>& findings) {
  const Axes axes(run, static_cast<double>(findings.size()));
  std::vector<size_t> order(findings.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](size_t i) { return std::pair(findings[i].found_after_seconds, i); });
  std::string points = axes.Point(0, 0);
  Markup dots;
  double count = 0;
  for (const size_t i : order) {
    const double seconds = findings[i].found_after_seconds;
    absl::StrAppend(&points, axes.Point(seconds, count), axes.Point(seconds, count + 1));
    dots += Element("a", {{"href", absl::StrCat("#finding-", i + 1)}},
                    {Element("circle",
                             {{"cx", axes.X(seconds)},
                              {"cy", axes.Y(++count)},
                              {"r", 4},
                              {"class", findings[i].muted_by.empty() ? "live" : "muted"}},
                             {Tag("title", "",
                                  {i + 1, ". ", findings[i].failure.signature(), ", after ",
                                   ShortDuration(seconds)})})});
  }
  return axes.Draw("Findings over time", points + axes.Point(axes.seconds(), count), dots);
}

}  // namespace lockstep
