#include "harness/oracles/outside_trials.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "compiler/base/names.h"
#include "compiler/ir/expr.h"
#include "harness/oracles/batch.h"
#include "harness/oracles/expectations.h"
#include "harness/oracles/meaning.h"

namespace lockstep {
namespace {

constexpr size_t kMostReasonBytes = 80;

Verdict SkipFor(const absl::Status& status, const char* prefix) {
  const std::string message(status.message());
  std::string reason =
      message.substr(0, std::min(message.find_first_of("\n'\"([{"), kMostReasonBytes));
  // The reasons are counted, so there must be few.
  std::erase_if(reason, absl::ascii_isdigit);
  if (reason.starts_with(kNoEffect)) prefix = "";
  return {Verdict::Kind::kSkip, prefix + Join(Split(reason, ' '), " "), message};
}

class Examination {
 public:
  Examination(OutsideTarget& target, const std::vector<Question>& questions)
      : target_(target), questions_(questions) {}

  std::vector<absl::StatusOr<Answer>> Run() {
    for (const Question& q : questions_) {
      if (Refusal(q).passed() && q.comparison->expected) Want(q, *q.comparison->expected);
    }
    Flush();
    for (const Question& q : questions_) {
      if (!Refusal(q).passed()) continue;
      // What has no answer may be refused, but must not bring the process down.
      if (!q.comparison->expected || Ran(q, *q.comparison->expected).ok() || MayTrap(q))
        Want(q, q.comparison->actual);
    }
    Flush();
    std::vector<absl::StatusOr<Answer>> answers;
    for (const Question& q : questions_) answers.push_back(Conclude(q));
    return answers;
  }

 private:
  using Key = std::pair<const Graph*, Settings>;

  Key KeyOf(const Question& q, const Comparison::Side& side) const {
    Settings settings = With(q.settings, side.settings);
    std::erase_if(settings,
                  [&](const auto& s) { return target_.ValueOf({}, s.first) == s.second; });
    return {q.graph, settings};
  }

  absl::StatusOr<Judge>& JudgeOf(const Question& q) {
    const auto [entry, is_new] = judges_.try_emplace(q.graph);
    if (is_new) entry->second = JudgeFor(*q.graph, target_, q.settings);
    return entry->second;
  }

  bool MayTrap(const Question& q) { return JudgeOf(q).ok() && JudgeOf(q)->hazards().division; }

  // A skip if the question cannot be put.
  Verdict Refusal(const Question& q) {
    if (const std::string unmet = target_.Unmet(*q.comparison, q.settings); !unmet.empty())
      return Verdict::Skip(q.comparison->name + " needs " + unmet);
    const absl::StatusOr<Judge>& judge = JudgeOf(q);
    if (!judge.ok()) return SkipFor(judge.status(), "unsupported: ");
    return judge->hazards().index ? Verdict::Skip("an index may be out of range") : Verdict();
  }

  void Want(const Question& q, const Comparison::Side& side) {
    const Key key = KeyOf(q, side);
    if (runs_.try_emplace(key).second)
      wanted_.push_back({.graph = *q.graph,
                         .settings = key.second,
                         .calls = {q.graph->InputData()},
                         .alone = MayTrap(q)});
  }

  void Flush() {
    std::vector<absl::StatusOr<Observation>> seen = target_.RunAll(wanted_);
    for (size_t i = 0; i < seen.size(); ++i)
      runs_[{&wanted_[i].graph, wanted_[i].settings}] = std::move(seen[i]);
    wanted_.clear();
  }

  const absl::StatusOr<Observation>& Ran(const Question& q, const Comparison::Side& side) {
    return runs_[KeyOf(q, side)];
  }

  absl::StatusOr<Answer> Conclude(const Question& q) {
    absl::StatusOr<Judge>& judge = JudgeOf(q);
    if (!judge.ok() && !absl::IsUnimplemented(judge.status())) return judge.status();
    if (const Verdict refusal = Refusal(q); !refusal.passed()) return Answer{refusal};
    const Comparison& comparison = *q.comparison;
    std::optional<Verdict> skip;
    for (const Comparison::Side* side :
         {comparison.expected ? &*comparison.expected : nullptr, &comparison.actual}) {
      const absl::Status status = side == nullptr ? absl::OkStatus() : Ran(q, *side).status();
      if (status.ok() || absl::IsUnknown(status)) continue;
      if (!absl::IsInternal(status) && !absl::IsUnimplemented(status)) return status;
      const std::string message(status.message());
      const size_t line = std::min(message.find('\n'), message.size());
      if (absl::IsUnimplemented(status) || (MayTrap(q) && message.starts_with("error"))) {
        if (!skip)
          skip = MayTrap(q) ? Verdict::Skip("an integer division has no result")
                            : SkipFor(status, "unsupported: ");
        continue;
      }
      return Answer{
          .verdict = Verdict::Fail(
              message.substr(0, line),
              absl::StrCat(side->label, ": ", absl::StripAsciiWhitespace(message.substr(line)))),
          .failed_run = KeyOf(q, *side).second};
    }
    if (skip) return Answer{*skip};
    if (comparison.expected && KeyOf(q, *comparison.expected) == KeyOf(q, comparison.actual))
      return Answer{Verdict::Skip(absl::StrCat(kNoEffect, "both sides have the same settings"))};
    const Observation& actual = *Ran(q, comparison.actual);
    absl::StatusOr<Judgement> judgement =
        judge->Compare(comparison.expected ? Ran(q, *comparison.expected)->calls.data() : nullptr,
                       actual.calls[0], comparison, q.tolerance);
    if (absl::IsUnimplemented(judgement.status()))
      return Answer{SkipFor(judgement.status(), "unsupported: ")};
    LS_RETURN_IF_ERROR(judgement.status());
    if (q.expectations != nullptr && !q.expectations->empty() && !judgement->verdict.failed())
      LS_RETURN_IF_ERROR(CheckExpectations(q, actual.calls[0], *judgement));
    return Answer{judgement->verdict, judgement->mismatch, actual.switches};
  }

  absl::Status CheckExpectations(const Question& q, const RunResult& run, Judgement& judgement) {
    LS_ASSIGN_OR_RETURN(const Exposed exposed, Expose(*q.graph, *q.expectations));
    std::vector<Tensor> results = Flatten(run);
    Judge* judge = &*JudgeOf(q);
    // A value that is no output takes another run, as more outputs may hide a fault in the first.
    std::optional<Judge> of_exposed;
    if (exposed.graph.outputs.size() > q.graph->outputs.size()) {
      LS_ASSIGN_OR_RETURN(of_exposed, JudgeFor(exposed.graph, target_, q.settings));
      const absl::StatusOr<Observation> seen = target_.Run(
          {exposed.graph, KeyOf(q, q.comparison->actual).second, {exposed.graph.InputData()}});
      if (absl::IsInternal(seen.status()))
        return Unsupported("the values that `expect` lines name cannot be returned: ",
                           seen.status().message());
      LS_RETURN_IF_ERROR(seen.status());
      std::tie(results, judge) = std::pair(Flatten(seen->calls[0]), &*of_exposed);
    }
    Verdict& verdict = judgement.verdict;
    for (size_t line = 0; line < exposed.results.size(); ++line) {
      const int r = exposed.results[line];
      LS_ASSIGN_OR_RETURN(const Verdict stated,
                          judge->CompareWithStated(r, (*q.expectations)[line].value, results[r],
                                                   q.comparison->actual.label, q.tolerance));
      if (stated.failed()) {
        verdict = {Verdict::Kind::kFail, kNotAsExpected, stated.detail, verdict.judged};
        break;
      }
      if (of_exposed) continue;
      verdict = {.judged = verdict.judged};
      verdict.judged[r].judged = verdict.judged[r].elements;
    }
    return absl::OkStatus();
  }

  OutsideTarget& target_;
  const std::vector<Question>& questions_;
  std::map<const Graph*, absl::StatusOr<Judge>> judges_;
  std::map<Key, absl::StatusOr<Observation>> runs_;  // Unknown until it has run.
  std::vector<RunRequest> wanted_;
};

}  // namespace

std::vector<absl::StatusOr<Answer>> AskTogether(OutsideTarget& target,
                                                const std::vector<Question>& questions) {
  return Examination(target, questions).Run();
}

absl::StatusOr<Question> QuestionOf(const Case& c, const OutsideTarget& target) {
  const Comparison* comparison = target.FindComparison(c.conditions.oracle);
  if (comparison == nullptr)
    return Invalid(target.capabilities().name, " has no oracle ", Quoted(c.conditions.oracle));
  return Question{&c.graph, comparison, SettingsOf(c.conditions), c.conditions.tolerance,
                  &c.expectations};
}

absl::StatusOr<Answer> AskAlone(OutsideTarget& target, const Case& c) {
  LS_ASSIGN_OR_RETURN(const std::vector<Case> cases, WholeBatch(c, target.ops()));
  std::vector<Question> questions;
  for (const Case& one : cases) {
    LS_ASSIGN_OR_RETURN(questions.emplace_back(), QuestionOf(one, target));
  }
  return AskTogether(target, questions)[c.conditions.batch.before.size()];
}

Graph StandInGraph() {
  Builder b;
  const TensorType type = {DType::kF32, {2}};
  const Expr x = b.Input("x", type, {}, Tensor::OfDoubles(type, {1, 2}));
  return *b.Finish({x + x});
}

}  // namespace lockstep
