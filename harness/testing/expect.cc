#include "harness/testing/expect.h"

#include <cstdlib>

#include "compiler/base/hash.h"
#include "harness/target/lockstep_target.h"
#include "harness/triage/recurrence.h"
#include "harness/triage/triage.h"

namespace lockstep {
namespace {

// Empty if the case passes.
absl::StatusOr<std::string> DescribeFailure(const Case& c, const std::vector<std::string>& names,
                                            Target& target) {
  LS_ASSIGN_OR_RETURN(Prober prober, Prober::Create(target));
  LS_ASSIGN_OR_RETURN(const Checked checked, CheckByName(c, names, prober));
  if (checked.verdict.passed() && c.conditions.rate && !c.conditions.oracle.empty()) {
    LS_ASSIGN_OR_RETURN(const Verdict again, Replay(c, ReplaysFor(c.conditions).runs, prober));
    return again.passed() ? ""
                          : absl::StrCat("a replay gives ", again.summary(), ": ", again.detail);
  }
  if (checked.verdict.passed()) return "";
  if (!checked.verdict.failed())
    return absl::StrCat("nothing was checked: ", checked.verdict.skip, " ", checked.verdict.detail);
  LS_ASSIGN_OR_RETURN(const Bisection bisection,
                      BisectCase(checked.c, prober, {.assume_deterministic = true}));
  LS_ASSIGN_OR_RETURN(const Triaged triaged, Triage(checked.c, bisection, prober));
  const std::string text = PrintCase(triaged.c);
  const char* outputs = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR");
  const std::string path = absl::StrCat(outputs != nullptr ? outputs : ".", "/",
                                        Fingerprint(text).substr(0, 12), ".case");
  LS_RETURN_IF_ERROR(WriteCase(path, triaged.c));
  std::string message = absl::StrCat("the ", checked.c.conditions.oracle,
                                     " oracle fails: ", checked.verdict.detail, "\n");
  for (const Culprit& culprit : triaged.c.conditions.culprits)
    absl::StrAppend(&message, "culprit: ", Describe(culprit), "\n");
  return absl::StrCat(message, "reduced to ", triaged.c.graph.CountOps(), " ops in ", path, "\n",
                      text.substr(0, 4000));
}

}  // namespace

testing::AssertionResult PassesOracles(const Case& c, const std::vector<std::string>& oracles,
                                       Target* target) {
  const std::unique_ptr<Target> own =
      target == nullptr ? BuiltInTarget(c.conditions.target) : nullptr;
  if (target == nullptr && own == nullptr)
    return testing::AssertionFailure()
           << "the case is for " << c.conditions.target << ", which only `lockstep check` runs";
  const absl::StatusOr<std::string> failure =
      DescribeFailure(c, oracles, target == nullptr ? *own : *target);
  if (failure.ok() && failure->empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << (failure.ok() ? *failure : std::string(failure.status().message()));
}

testing::AssertionResult CasePasses(absl::string_view text) {
  const absl::StatusOr<Case> c = ParseCase(text);
  if (!c.ok()) return testing::AssertionFailure() << c.status().message();
  std::vector<std::string> oracles;
  if (!c->conditions.oracle.empty()) oracles.push_back(c->conditions.oracle);
  if (oracles.empty() || !c->expectations.empty()) oracles.emplace_back("reference");
  return PassesOracles(*c, oracles);
}

}  // namespace lockstep
