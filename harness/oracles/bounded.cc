#include "harness/oracles/bounded.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "compiler/base/names.h"
#include "compiler/ir/effects.h"
#include "harness/oracles/compare.h"

namespace lockstep {
namespace {

// The bounds follow Lockstep's definition of each op. Another formula may err this much more.
constexpr double kSlack = 4;
// Worst-case bounds grow with every layer. In a graph with more ops than this, one side's measured
// distance from the baseline also limits the other's, by this factor.
constexpr int kOpsOfDeepGraph = 32;
constexpr double kMeasuredSlack = 256;

// An f64 result that is this close went through f32 somewhere. That is a finding, but of rounding.
constexpr double kSingleRounding = 0x1p-20;
// How much wider an f64 bound would be in f32.
constexpr double kSingleOverDouble = 0x1p29;

enum Difference : uint8_t { kUnchecked, kNone, kRounding, kZeroSign, kValue };

struct Finding {
  Difference difference = kUnchecked;
  double tolerance = 0;
};

std::vector<std::string> ResultNames(const Graph& graph) {
  std::vector<std::string> names;
  for (Value output : graph.outputs) names.push_back("output " + Quoted(graph.name(output)));
  for (int i : MutatedInputs(graph))
    names.push_back("mutated input " + Quoted(graph.nodes[i].name()));
  for (int i : graph.GradientInputs())
    names.push_back("the gradient of " + Quoted(graph.nodes[i].name()));
  return names;
}

Types ResultTypes(const Graph& graph) {
  Types types;
  for (Value output : graph.outputs) types.push_back(graph.type(output));
  for (const std::vector<int>& inputs : {MutatedInputs(graph), graph.GradientInputs()}) {
    for (int i : inputs) types.push_back(graph.nodes[i].type());
  }
  return types;
}

// One result of the graph. Either pointer may be null.
class ResultJudge {
 public:
  ResultJudge(const Enclosure* bounds, const Tensor* expected, const Tensor& actual, bool deep,
              double epsilon)
      : bounds_(bounds), expected_(expected), actual_(actual), format_(Format::Of(actual.dtype())) {
    for (int64_t i = 0; i < actual.elements() && bounds != nullptr && actual.dtype() == DType::kF64;
         ++i) {
      if (std::isfinite(bounds->at(i).mid))
        single_ = std::max(single_, kSingleRounding * std::abs(bounds->at(i).mid));
    }
    if (expected == nullptr || !IsFloat(actual.dtype()) || (bounds != nullptr && !deep)) return;
    double scale = 0, error = 0;
    for (int64_t i = 0; i < actual.elements(); ++i) {
      const double value = expected->AsDouble(i);
      if (!std::isfinite(value)) continue;
      scale = std::max(scale, std::abs(value));
      if (bounds != nullptr) error = std::max(error, std::abs(value - bounds->at(i).mid));
    }
    // With no baseline to measure against, half of the digits must agree.
    measured_ =
        format_.least_normal + (bounds != nullptr ? kMeasuredSlack * (error + epsilon * scale)
                                                  : std::sqrt(epsilon) * scale);
  }

  Finding At(int64_t i, bool bitwise) const {
    const bool same =
        expected_ != nullptr && SameValue(actual_.dtype(), expected_->bits(i), actual_.bits(i));
    const Finding found = IsFloat(actual_.dtype()) ? FloatAt(i, bitwise) : IntegerAt(i, bitwise);
    if (same) return {bitwise ? kNone : std::min(found.difference, kNone)};
    return bitwise && found.difference == kNone ? Finding{kRounding} : found;
  }

  std::string Baseline(int64_t i) const {
    return bounds_ == nullptr ? "" : FormatValue(bounds_->mid.dtype(), bounds_->mid.bits(i));
  }

  bool AllExact() const {
    return bounds_ != nullptr &&
           bounds_->radius.raw().find_first_not_of('\0') == absl::string_view::npos;
  }

 private:
  Finding IntegerAt(int64_t i, bool bitwise) const {
    if (bounds_ == nullptr) return {kValue};
    if (bounds_->radius_at(i) > 0) return {};
    const Bits right = bitwise ? expected_->bits(i) : bounds_->mid.bits(i);
    if (actual_.bits(i) == right) return {kNone};
    return {expected_ == nullptr || expected_->bits(i) == right ? kValue : kUnchecked};
  }

  Finding Against(Ball ball, double value) const {
    if (std::isnan(ball.mid) && std::isnan(value)) return {kNone};
    const double distance = value == ball.mid ? 0 : std::abs(value - ball.mid);
    // A large neighbour excuses nothing, unless this element's own bound says that much cancels.
    const double single = std::min(single_, std::max(kSingleRounding * std::abs(ball.mid),
                                                     kSingleOverDouble * kSlack * ball.radius));
    if (!ball.exact())
      return {distance <= kSlack * ball.radius ? kNone
              : distance <= single             ? kRounding
                                               : kValue,
              kSlack * ball.radius};
    if (distance == 0)
      return {ball.radius == 0 && std::signbit(value) != std::signbit(ball.mid) ? kZeroSign
                                                                                : kNone};
    const double rounding =
        std::isfinite(ball.mid) ? kSlack * format_.epsilon() * std::abs(ball.mid) : 0;
    return distance <= std::max(rounding, single) ? Finding{kRounding} : Finding{kValue, rounding};
  }

  Finding FloatAt(int64_t i, bool bitwise) const {
    const Ball ball = bounds_ != nullptr ? bounds_->at(i) : Ball{0, kOpen};
    const double value = actual_.AsDouble(i);
    if (measured_ < kSlack * ball.radius && std::isfinite(expected_->AsDouble(i)))
      return Against({expected_->AsDouble(i), measured_ / kSlack}, value);
    if (ball.open()) return {};
    if (expected_ == nullptr) return Against(ball, value);
    if (bitwise)
      return Against({expected_->AsDouble(i), ball.exact() ? 0 : 2 * ball.radius}, value);
    // Where the other side is off too, it means something else by the op than Lockstep does.
    if (Against(ball, expected_->AsDouble(i)).difference > kRounding) return {};
    return Against(ball.exact() ? ball : Ball{expected_->AsDouble(i), 2 * ball.radius}, value);
  }

  const Enclosure* bounds_;
  const Tensor* expected_;
  const Tensor& actual_;
  const Format format_;
  double measured_ = kOpen;
  double single_ = 0;
};

}  // namespace

Judgement CompareWithinBounds(const Graph& graph, const Bounds* bounds, const RunResult* expected,
                              const RunResult& actual, const Comparison& comparison) {
  const std::vector<Tensor> got = Flatten(actual),
                            right = expected ? Flatten(*expected) : std::vector<Tensor>{};
  const Types types = ResultTypes(graph);
  const bool deep =
      bounds != nullptr && !bounds->hazards.jump && graph.CountOps() > kOpsOfDeepGraph;
  Format narrowest;
  for (const Node& node : graph.nodes) narrowest = narrowest.And(Format::Of(node.type().dtype));
  Judgement judgement = {Verdict::Skip("every result is left open")};
  Difference worst = kUnchecked;
  for (int r = 0; r < std::ssize(got); ++r) {
    if (expected != nullptr && right[r].type() != types[r]) continue;
    if (got[r].type() != types[r]) {
      return {Verdict::Fail(
                  "wrong type",
                  absl::StrCat(ResultNames(graph)[r], " is ", ToString(got[r].type()), " ",
                               comparison.actual.label, ", and should be ", ToString(types[r]))),
              Mismatch{.result = r, .type = types[r]}};
    }
    const ResultJudge judge(bounds ? &bounds->results[r] : nullptr, expected ? &right[r] : nullptr,
                            got[r], deep, narrowest.epsilon());
    Finding found = {got[r].elements() == 0 ? kNone : kUnchecked};
    int64_t first = 0, count = 0;
    for (int64_t i = 0; i < got[r].elements(); ++i) {
      const Finding here = judge.At(i, comparison.bitwise && expected != nullptr);
      if (here.difference > found.difference)
        std::tie(found, first, count) = std::tuple(here, i, 0);
      count += here.difference == found.difference;
    }
    if (found.difference <= worst) continue;
    worst = found.difference;
    judgement = {};
    if (worst == kNone) continue;
    std::string detail =
        absl::StrCat(ResultNames(graph)[r], " differs in ", count, " of ", got[r].elements(),
                     " elements, first at ", PositionOf(first, got[r].shape()), ": ",
                     ShowElement(got[r], first), " ", comparison.actual.label);
    if (expected != nullptr)
      absl::StrAppend(&detail, ", ", ShowElement(right[r], first), " ", comparison.expected->label);
    if (bounds != nullptr) {
      const Ball ball = {0, bounds->results[r].radius_at(first)};
      absl::StrAppend(&detail, "\nthe float64 baseline is ", judge.Baseline(first),
                      ball.exact() ? ", and every step is exact"
                      : ball.open()
                          ? ""
                          : absl::StrFormat(", and rounding explains %.2g", kSlack * ball.radius));
    }
    judgement = {Verdict::Fail(worst == kValue      ? kWrongValue
                               : worst == kZeroSign ? kSignOfZero
                                                    : kWithinRounding,
                               detail),
                 Mismatch{r, first, found.tolerance, judge.Baseline(first), judge.AllExact()}};
  }
  return judgement;
}

}  // namespace lockstep
