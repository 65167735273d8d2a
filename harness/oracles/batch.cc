#include "harness/oracles/batch.h"

#include <deque>

namespace lockstep {
namespace {

// In order, each under the case's conditions.
absl::StatusOr<std::vector<Case>> WholeBatch(const Case& c, const OpRegistry& ops) {
  Case own = c;
  own.conditions.batch = {};
  std::vector<Case> cases;
  for (const auto* texts : {&c.conditions.batch.before, &c.conditions.batch.after}) {
    for (const std::string& text : *texts) {
      LS_ASSIGN_OR_RETURN(Case other, ParseCase(text, {.file_name = "a 'batch' line", .ops = ops}));
      LS_RETURN_IF_ERROR(
          Annotate(CheckInputs(other.graph, other.graph.InputData()), "a 'batch' line"));
      cases.push_back({std::move(other.graph), own.conditions});
    }
  }
  cases.insert(cases.begin() + std::ssize(c.conditions.batch.before), std::move(own));
  return cases;
}

}  // namespace

absl::Status AskTogether(std::vector<Question>& questions, Backlog& backlog, Target& target) {
  do {
    for (Question& q : questions) {
      if (q.verdict) continue;
      absl::StatusOr<Verdict> verdict = Check(*q.trial, *q.oracle, q.conditions);
      if (IsWaiting(verdict.status())) continue;
      LS_ASSIGN_OR_RETURN(q.verdict, std::move(verdict));
    }
  } while (backlog.Flush(target));
  return std::ranges::all_of(questions, [](const Question& q) { return q.verdict.has_value(); })
             ? absl::OkStatus()
             : Unavailable("the target left a run unanswered");
}

absl::StatusOr<std::vector<Verdict>> CheckTogether(const std::vector<Case>& cases, Target& target) {
  Backlog backlog;
  std::deque<Trial> trials;
  std::deque<Oracle> oracles;
  std::vector<Question> questions;
  for (const Case& c : cases) {
    LS_ASSIGN_OR_RETURN(oracles.emplace_back(), OracleNamed(target, c.conditions.oracle));
    questions.push_back(
        {&trials.emplace_back(c, target, false, &backlog), &oracles.back(), c.conditions});
  }
  LS_RETURN_IF_ERROR(AskTogether(questions, backlog, target));
  std::vector<Verdict> verdicts;
  for (Question& q : questions) verdicts.push_back(*std::move(q.verdict));
  return verdicts;
}

absl::StatusOr<Verdict> CheckInBatch(const Case& c, Target& target, bool explain) {
  if (c.conditions.batch.others() == 0) {
    Trial trial(c, target, explain);
    return Check(trial, c.conditions);
  }
  LS_ASSIGN_OR_RETURN(const std::vector<Case> cases, WholeBatch(c, target.ops()));
  LS_ASSIGN_OR_RETURN(std::vector<Verdict> verdicts, CheckTogether(cases, target));
  return std::move(verdicts[c.conditions.batch.before.size()]);
}

}  // namespace lockstep
