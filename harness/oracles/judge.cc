#include "harness/oracles/judge.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "compiler/ir/effects.h"
#include "harness/oracles/compare.h"
#include "harness/oracles/result_judge.h"

namespace lockstep {
namespace {

using enum Difference;

Types ResultTypes(const Graph& graph) {
  Types types;
  for (Value output : graph.outputs) types.push_back(graph.type(output));
  for (const std::vector<int>& inputs : {MutatedInputs(graph), graph.GradientInputs()}) {
    for (int i : inputs) types.push_back(graph.nodes[i].type());
  }
  return types;
}

// Whether the baseline of a result holds the target's own result for some op.
bool FollowsForeignOp(const Graph& graph, int r) {
  if (r >= std::ssize(graph.outputs)) return graph.Has(OpKind::kForeign);
  std::vector<bool> needed(graph.size());
  needed[graph.outputs[r].node] = true;
  for (int i = graph.size() - 1; i >= 0; --i) {
    if (!needed[i]) continue;
    if (graph.nodes[i].kind() == OpKind::kForeign) return true;
    for (Value operand : graph.nodes[i].operands) needed[operand.node] = true;
  }
  return false;
}

// The least and the greatest size of the graph's float inputs and constants, each by a sample.
std::pair<double, double> ScalesOf(const Graph& graph) {
  constexpr int64_t kSamples = 64;
  std::pair<double, double> scales = {1, 0};
  for (const Node& node : graph.nodes) {
    if (!node.op->is_leaf() || !IsFloat(node.type().dtype)) continue;
    std::vector<double> sizes;
    for (int64_t i = 0; i < node.data.elements(); i += node.data.elements() / kSamples + 1) {
      if (std::isnormal(node.data.AsDouble(i))) sizes.push_back(std::abs(node.data.AsDouble(i)));
    }
    const double size = Quantile(std::move(sizes), 0.5);
    if (size == 0) continue;
    scales.first = std::min(scales.first, size);
    // A lone number is more likely a factor or a mask than data.
    if (node.data.elements() > 1) scales.second = std::max(scales.second, size);
  }
  return scales;
}

// What the rules say of a whole result.
struct Tally {
  ElementRuling worst;
  int64_t first = 0, count = 0;  // Of the elements with that difference.
  int64_t judged = 0;
  bool plain = true;
  std::optional<Drift> drift;
};

Tally TallyOf(const ResultJudge& judge, const Evidence& e) {
  Tally tally;
  for (int64_t i = 0; i < e.actual.elements(); ++i) {
    const ElementRuling here = judge.At(i);
    if (here.difference > tally.worst.difference)
      std::tie(tally.worst, tally.first, tally.count) = std::tuple(here, i, 0);
    tally.count += here.difference == tally.worst.difference;
    tally.judged += here.judged;
    tally.plain = tally.plain && judge.IsPlain(i);
  }
  if (judge.ZerosWouldPass()) tally.judged = 0;
  if (tally.worst.difference == kNone) tally.drift = judge.Overall();
  if (!tally.drift) return tally;
  tally.first = tally.drift->worst_element;
  const double right =
      e.expected ? e.expected->AsDouble(tally.first) : judge.Allowed(tally.first).mid;
  // An f64 result whose drift is within this factor of what is allowed has f32's accuracy.
  const bool single = e.actual.dtype() == DType::kF64 &&
                      tally.drift->error <= kSingleOverDouble * tally.drift->allowed;
  tally.worst = {single ? kRounding : kValue, std::abs(e.actual.AsDouble(tally.first) - right) / 2};
  return tally;
}

std::string Describe(const Tally& tally, const ResultJudge& judge, const Evidence& e,
                     const Comparison& comparison) {
  const int64_t i = tally.first;
  std::string text =
      !tally.drift ? absl::StrCat("differs in ", tally.count, " of ", e.actual.elements(),
                                  " elements, first")
      : tally.drift->gain
          ? absl::StrFormat("is %.7g times what it should be, as a whole; it differs most",
                            *tally.drift->gain)
          : absl::StrFormat(
                "has %.3g times the error that rounding gives, where %.3g is allowed; it differs "
                "most",
                tally.drift->error, tally.drift->allowed);
  absl::StrAppend(&text, " at ", PositionOf(i, e.actual.shape()), ": ", ShowElement(e.actual, i),
                  " ", comparison.actual.label);
  if (e.expected)
    absl::StrAppend(&text, ", ", ShowElement(*e.expected, i), " ", comparison.expected->label);
  absl::StrAppend(&text, "\nthe float64 baseline is ", judge.Baseline(i));
  if (!IsFloat(e.actual.dtype()))
    return text + (e.worst.radius_at(i) == 0 ? ", and every step is exact" : "");
  const Ball ball = judge.Allowed(i);
  if (e.tolerance && !e.bitwise)
    return text + absl::StrFormat(", and the given tolerance is %.2g", tally.worst.tolerance);
  if (e.worst.at(i).exact()) return text + ", and every step is exact";
  if (ball.open() || ball.exact() || tally.drift) return text;
  return text + absl::StrFormat(", and rounding explains %.2g", ball.radius);
}

}  // namespace

struct Judge::Ruling {
  Difference difference;
  int64_t judged;
  std::string detail;  // After the result's name.
  Mismatch mismatch;
};

Judge::Judge(const Graph& graph, Graph meaning, BoundsOptions options, Bounds worst)
    : graph_(&graph),
      meaning_(std::move(meaning)),
      options_(std::move(options)),
      worst_(std::move(worst)) {}

absl::StatusOr<Judge> Judge::Create(const Graph& graph, Graph meaning, BoundsOptions options) {
  LS_ASSIGN_OR_RETURN(Bounds worst, ComputeBounds(meaning, meaning.InputData(), options));
  Judge judge(graph, std::move(meaning), std::move(options), std::move(worst));
  // In the worst case any index that comes from floats may be anything.
  if (judge.hazards().index) {
    LS_RETURN_IF_ERROR(judge.Measured(true).status());
    LS_ASSIGN_OR_RETURN(const Bounds* measured, judge.Measured(false));
    judge.worst_.hazards.index = measured->hazards.index;
  }
  return judge;
}

absl::StatusOr<const Bounds*> Judge::Measured(bool usual) {
  if (usual_ && !usual_->hazards.convention) return &*usual_;
  std::optional<Bounds>& bounds = usual ? usual_ : strict_;
  if (!bounds) {
    BoundsOptions options = options_;
    options.perturbed = true;
    options.usual = usual;
    LS_ASSIGN_OR_RETURN(bounds, ComputeBounds(meaning_, meaning_.InputData(), options));
  }
  return &*bounds;
}

absl::StatusOr<Judge::Ruling> Judge::Rule(int r, const Tensor* expected, const Tensor& actual,
                                          const Comparison& comparison,
                                          const std::optional<Tolerance>& tolerance) {
  // The ruling on one result does not depend on whether another has needed the perturbed runs.
  for (bool measure = false;; measure = true) {
    const Bounds* measured = nullptr;
    if (measure) {
      LS_ASSIGN_OR_RETURN(measured, Measured(expected != nullptr));
    }
    const Evidence e = {worst_.results[r],
                        measure ? &measured->results[r] : nullptr,
                        expected,
                        actual,
                        comparison.bitwise && expected != nullptr,
                        hazards().race,
                        options_.plain_is_specification,
                        tolerance,
                        measure ? ScalesOf(meaning_) : std::pair(0.0, 0.0)};
    const ResultJudge judge(e);
    const Tally tally = TallyOf(judge, e);
    const Difference difference = tally.worst.difference;
    const bool settled = difference == kNone ? tally.plain && tally.judged == actual.elements()
                                             : difference == kValue;
    if (!measure && !settled) continue;
    if (difference == kNone) return Ruling{kNone, tally.judged};
    const bool all_exact = e.worst.radius.raw().find_first_not_of('\0') == absl::string_view::npos;
    return Ruling{difference,
                  tally.judged,
                  Describe(tally, judge, e, comparison),
                  {.result = r,
                   .element = tally.first,
                   .tolerance = tally.worst.tolerance,
                   .baseline = judge.Baseline(tally.first),
                   .all_exact = all_exact && !tolerance,
                   .is_nan = std::isnan(actual.AsDouble(tally.first))}};
  }
}

absl::StatusOr<Verdict> Judge::Compare(const RunResult* expected, const RunResult& actual,
                                       const Comparison& comparison,
                                       const std::optional<Tolerance>& tolerance) {
  const std::vector<Tensor> got = Flatten(actual),
                            right = expected ? Flatten(*expected) : std::vector<Tensor>{};
  const Types types = ResultTypes(*graph_);
  std::vector<Judged> judged = AllJudged(*graph_);
  Verdict verdict;
  Difference worst = kNone;
  for (int r = 0; r < std::ssize(got); ++r) {
    // Then the target means another type by an op than Lockstep does.
    if (expected != nullptr && right[r].type() != types[r]) {
      judged[r].judged = 0;
      continue;
    }
    if (got[r].type() != types[r]) {
      verdict = Verdict::Fail(
          Failure::Kind::kWrongType,
          absl::StrCat(judged[r].result, " is ", ToString(got[r].type()), " ",
                       comparison.actual.label, ", and should be ", ToString(types[r])));
      verdict.repro = {.mismatch =
                           Mismatch{.result = r,
                                    .dtype = types[r].dtype,
                                    .shape = {types[r].shape.begin(), types[r].shape.end()}}};
      break;
    }
    LS_ASSIGN_OR_RETURN(const Ruling ruling,
                        Rule(r, expected ? &right[r] : nullptr, got[r], comparison, tolerance));
    judged[r].judged = !expected && FollowsForeignOp(meaning_, r) ? 0 : ruling.judged;
    judged[r].against_itself = comparison.bitwise && expected != nullptr;
    if (ruling.difference <= worst) continue;
    worst = ruling.difference;
    verdict = Verdict::Fail(worst == kValue      ? Failure::Kind::kWrongValue
                            : worst == kZeroSign ? Failure::Kind::kSignOfZero
                                                 : Failure::Kind::kRounding,
                            judged[r].result + " " + ruling.detail);
    verdict.repro = {.mismatch = ruling.mismatch};
  }
  const auto some = [&](int64_t Judged::* count) {
    return std::ranges::any_of(judged, [&](const Judged& j) { return j.*count > 0; });
  };
  if (verdict.passed() && some(&Judged::elements) && !some(&Judged::judged))
    verdict = Verdict::Skip(kNothingJudged);
  verdict.judged = std::move(judged);
  return verdict;
}

absl::StatusOr<Verdict> Judge::CompareWithStated(int r, const Tensor& stated, const Tensor& actual,
                                                 const std::string& label,
                                                 const std::optional<Tolerance>& tolerance) {
  const std::string name = AllJudged(*graph_)[r].result;
  const Verdict bits = CompareTensors(name, stated, actual, {"expected", label});
  if (bits.passed() || stated.type() != actual.type() || actual.type() != ResultTypes(*graph_)[r])
    return bits;
  const Comparison both = {.expected = Comparison::Side{"expected"}, .actual = {label}};
  // A stated value that is wrong must not widen the allowance, so it is judged by itself first.
  LS_ASSIGN_OR_RETURN(Ruling ruling, Rule(r, nullptr, stated, {.actual = {"expected"}}, tolerance));
  if (ruling.difference == kNone) {
    LS_ASSIGN_OR_RETURN(ruling, Rule(r, &stated, actual, both, tolerance));
  }
  if (ruling.difference != kNone)
    return Verdict::Fail(Failure::Kind::kWrongValue, name + " " + ruling.detail);
  if (ruling.judged == actual.elements()) return Verdict();
  LS_ASSIGN_OR_RETURN(const Bounds* measured, Measured(true));
  const ResultJudge judge({worst_.results[r], &measured->results[r], &stated, actual});
  Tensor unjudged = stated.Clone();
  for (int64_t i = 0; i < actual.elements(); ++i) {
    const bool close = tolerance && IsFloat(actual.dtype()) &&
                       Distance(actual.AsDouble(i), stated.AsDouble(i)) <=
                           tolerance->absolute + tolerance->relative * std::abs(stated.AsDouble(i));
    if (!close && !judge.At(i).judged) unjudged.set_bits(i, actual.bits(i));
  }
  return CompareTensors(name, stated, unjudged, {"expected", label});
}

}  // namespace lockstep
