// Judges generated cases on an outside target, and keeps each whose values it calls wrong. Unlike
// `fuzz` it groups nothing, so every alarm can be read.
//
// usage: judge TARGET PYTHON SEED CASES FOLDER [NAME=VALUE]...

#include <cstdio>
#include <deque>

#include "absl/strings/numbers.h"
#include "compiler/base/files.h"
#include "harness/adapters/adapter_target.h"
#include "harness/generator/generator.h"
#include "harness/oracles/batch.h"

namespace lockstep {
namespace {

struct Totals {
  int64_t cases = 0, alarms = 0, elements = 0, judged = 0;
};

absl::Status JudgeBatch(Target& target, std::deque<Case>& cases, const std::string& prefix,
                        Totals& totals) {
  std::vector<Oracle> oracles = AllOracles(target);
  std::erase_if(oracles, [](const Oracle& oracle) { return oracle.period != 1 || oracle.once(); });
  Backlog backlog;
  std::deque<Trial> trials;
  std::vector<Question> questions;
  for (const Case& c : cases) {
    trials.emplace_back(c, target, false, &backlog);
    for (const Oracle& oracle : oracles)
      questions.push_back({&trials.back(), &oracle, c.conditions});
  }
  LS_RETURN_IF_ERROR(AskTogether(questions, backlog, target));
  for (size_t i = 0; i < cases.size(); ++i) {
    std::vector<Judged> judged;
    bool alarm = false;
    for (size_t k = 0; k < oracles.size(); ++k) {
      const Verdict& verdict = *questions[i * oracles.size() + k].verdict;
      MergeJudged(verdict.judged, judged);
      if (!verdict.repro || !verdict.repro->mismatch || std::exchange(alarm, true)) continue;
      ++totals.alarms;
      cases[i].conditions.oracle = oracles[k].name;
      LS_RETURN_IF_ERROR(WriteCase(absl::StrCat(prefix, i, ".case"), cases[i]));
      LS_RETURN_IF_ERROR(WriteFile(absl::StrCat(prefix, i, ".txt"),
                                   absl::StrCat(verdict.summary(), ": ", verdict.detail, "\n")));
    }
    totals.cases += !judged.empty();
    for (const Judged& result : judged) {
      totals.elements += result.elements;
      totals.judged += result.judged;
    }
  }
  return absl::OkStatus();
}

absl::Status Main(const std::vector<std::string>& arguments) {
  int seed = 0, count = 0;
  if (arguments.size() < 5 || !absl::SimpleAtoi(arguments[2], &seed) ||
      !absl::SimpleAtoi(arguments[3], &count))
    return Invalid("usage: judge TARGET PYTHON SEED CASES FOLDER [NAME=VALUE]...");
  Conditions conditions = {.target = arguments[0]};
  for (size_t i = 5; i < arguments.size(); ++i)
    LS_RETURN_IF_ERROR(AddSetting(arguments[i], conditions.settings));
  LS_ASSIGN_OR_RETURN(
      const std::unique_ptr<Target> target,
      OpenAdapter(arguments[0], {.python = arguments[1], .settings = conditions.settings}));
  const Description& can = target->Describe();
  const int batch = target->BatchSize(conditions.settings, 0);
  GeneratorOptions options = {.ops = can.ops, .portable = true};
  for (const std::string& name : can.dtypes) options.dtypes.push_back(*DTypeNamed(name));
  Totals totals;
  for (int first = 0; first < count; first += batch) {
    std::deque<Case> cases;
    for (int index = first; index < std::min(first + batch, count); ++index) {
      Choices choices = Choices::FromSeed(seed, index);
      cases.push_back({GenerateGraph(choices, options), conditions});
    }
    LS_RETURN_IF_ERROR(
        JudgeBatch(*target, cases, absl::StrCat(arguments[4], "/", seed, "_", first, "_"), totals));
    std::printf("%s\n",
                absl::StrCat(totals.cases, " cases gave results, ", totals.alarms, " alarms, ",
                             totals.judged, " of ", totals.elements, " elements judged")
                    .c_str());
    std::fflush(stdout);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  const absl::Status status = lockstep::Main({argv + 1, argv + argc});
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
