#include "harness/oracles/batch.h"

#include "harness/oracles/oracle.h"

namespace lockstep {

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

absl::StatusOr<Verdict> CheckInBatch(const Case& c, Target& target, bool explain) {
  const auto check = [&](const Case& one, bool explains) {
    Trial trial(one, target, explains);
    return Check(trial, one.conditions);
  };
  if (c.conditions.batch.others() == 0) return check(c, explain);
  LS_ASSIGN_OR_RETURN(const std::vector<Case> cases, WholeBatch(c, target.ops()));
  target.Rehearse([&] {
    for (const Case& one : cases) check(one, false).IgnoreError();
  });
  for (size_t i = 0; i < c.conditions.batch.before.size(); ++i)
    check(cases[i], false).IgnoreError();
  return check(c, explain);
}

}  // namespace lockstep
