#include "harness/campaign/outside_cases.h"

#include <algorithm>
#include <deque>

#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "harness/oracles/outside_trials.h"

namespace lockstep {
namespace {

// The places of the questions that have the same comparison as question `q`.
std::vector<size_t> Alike(const std::vector<Question>& questions, size_t q) {
  std::vector<size_t> places;
  for (size_t i = 0; i < questions.size(); ++i) {
    if (questions[i].comparison == questions[q].comparison) places.push_back(i);
  }
  return places;
}

// Asks question `q` again, among only those.
absl::StatusOr<Answer> AskAmong(OutsideTarget& target, const std::vector<Question>& questions,
                                const std::vector<size_t>& places, size_t q) {
  std::vector<Question> some;
  for (size_t place : places) some.push_back(questions[place]);
  return AskTogether(target, some)[std::ranges::find(places, q) - places.begin()];
}

}  // namespace

absl::StatusOr<OutsideCases> OutsideCases::Create(const CaseSource& source, OutsideTarget& target) {
  RunSpec spec = source.spec();
  LS_RETURN_IF_ERROR(OraclesOf(target, spec.oracles).status());
  const Capabilities& can = target.capabilities();
  if (spec.dtypes.empty()) spec.dtypes = can.dtypes;
  OutsideCases cases(source, target);
  LS_ASSIGN_OR_RETURN(cases.generator_, GeneratorOptionsOf(spec));
  if (spec.ops.empty()) cases.generator_.ops = can.ops;
  // With few dtypes, some of the target's ops cannot be made. Only a user's list must be whole.
  if (spec.ops.empty() && !can.ops.empty() &&
      std::ranges::none_of(can.ops, [&](const std::string& op) {
        return CheckGeneratorOptions({0, {op}, cases.generator_.dtypes}).ok();
      }))
    return Invalid("no op of ", can.name, " can be generated with these dtypes");
  cases.generator_.portable = true;
  return cases;
}

Case OutsideCases::Make(int64_t index, const std::string& oracle) const {
  const Comparison* comparison = target_.FindComparison(oracle);
  Case c = source_.Make(index, generator_);
  if (comparison != nullptr && comparison->once) c.graph = StandInGraph();
  c.conditions.oracle = oracle;
  return c;
}

bool OutsideCases::Applies(const Comparison& comparison, const Graph& graph, int64_t index) const {
  const RunSpec& spec = source_.spec();
  const bool named = std::ranges::count(spec.oracles, comparison.name) > 0;
  if (!spec.oracles.empty() && !named) return false;
  if (comparison.once) return index == 0;
  if (named) return true;
  if (comparison.period == 0 || !target_.Unmet(comparison, spec.settings).empty()) return false;
  // Bits change above all where sums are fused in another way.
  const auto sums = std::ranges::count_if(graph.nodes, [](const Node& node) {
    return IsFloat(node.type().dtype) && (node.is("sum") || node.is("mean") || node.is("var"));
  });
  const int period =
      comparison.bitwise && sums > 1 ? std::max(comparison.period / 8, 1) : comparison.period;
  return StableHash(comparison.name, index) % period == 0;
}

absl::StatusOr<std::vector<BatchResult>> OutsideCases::Check(int64_t first, int64_t stride,
                                                             int64_t count) const {
  const Graph stand_in = StandInGraph();
  std::deque<Case> cases;
  std::vector<Question> questions;
  std::vector<int64_t> indices;  // Of each question's case.
  std::vector<size_t> ends;
  for (int64_t index = first; std::ssize(cases) < count; index += stride) {
    const Case& c = cases.emplace_back(Make(index, ""));
    for (const Comparison& comparison : target_.capabilities().comparisons) {
      if (!Applies(comparison, c.graph, index)) continue;
      questions.push_back({comparison.once ? &stand_in : &c.graph, &comparison,
                           SettingsOf(c.conditions), c.conditions.tolerance, &c.expectations});
      indices.push_back(index);
    }
    ends.push_back(questions.size());
  }
  std::vector<absl::StatusOr<Answer>> answers = AskTogether(target_, questions);
  std::vector<BatchResult> stretches;
  for (size_t i = 0, q = 0; i < cases.size(); q = ends[i++]) {
    if (stretches.empty() || stretches.back().failure.failed()) stretches.emplace_back();
    BatchResult& stretch = stretches.back();
    Counters reached;
    if (q == ends[i]) reached["skip/no oracle applies"] = 1;
    bool checked = false;
    std::vector<Judged> judged;
    for (; q < ends[i] && !stretch.failure.failed(); ++q) {
      LS_ASSIGN_OR_RETURN(Answer answer, answers[q]);
      const bool of_the_case = !questions[q].comparison->once;
      if (answer.verdict.failed() && count > 1 && of_the_case) {
        const std::vector<size_t> alike = Alike(questions, q);
        LS_ASSIGN_OR_RETURN(const Answer alone, AskAmong(target_, questions, {q}, q));
        if (alone.verdict.failed()) {
          answer = alone;
        } else if (answer.verdict.signature == kWithinRounding && std::ssize(alike) < count) {
          // One side may have shared a larger batch with another oracle. Two different programs
          // need not round alike.
          LS_ASSIGN_OR_RETURN(answer, AskAmong(target_, questions, alike, q));
        }
        if (answer.verdict.failed()) {
          stretch.passed_alone = !alone.verdict.failed();
          for (size_t place : alike) stretch.together.push_back(indices[place]);
        }
      }
      if (of_the_case) MergeJudged(answer.verdict.judged, judged);
      const bool skipped = answer.verdict.kind == Verdict::Kind::kSkip;
      reached[skipped ? "skip/" + answer.verdict.signature
                      : "oracle/" + questions[q].comparison->name] = 1;
      checked |= !skipped;
      if (answer.mismatch) stretch.result = answer.mismatch->result;
      if (answer.verdict.failed())
        std::tie(stretch.failure, stretch.oracle) =
            std::tie(answer.verdict, questions[q].comparison->name);
    }
    stretch.Count(cases[i].graph, checked, reached, judged);
  }
  return stretches;
}

}  // namespace lockstep
