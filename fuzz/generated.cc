// Checks generated cases in this one process, for ci/coverage. Fails unless every rule fires.

#include <cstdio>

#include "compiler/passes/rules.h"
#include "harness/campaign/cases.h"
#include "harness/target/lockstep_target.h"

int main(int argc, char** argv) {
  const auto target = lockstep::MakeLockstepTarget();
  const auto source = lockstep::CaseSource::Create({}, *target).value();
  // The first stretch ends at the first failure.
  const auto result = source.Check(0, 1, argc > 1 ? std::stoll(argv[1]) : 20000).value().at(0);
  int rules = 0, fired = 0;
  for (const lockstep::PassInfo& pass : lockstep::BuiltinPasses()) {
    for (const std::string& rule : lockstep::RuleNames(pass)) {
      ++rules;
      fired += result.reached.contains("rule/" + rule);
      if (!result.reached.contains("rule/" + rule)) std::printf("never fired: %s\n", rule.c_str());
    }
  }
  std::printf("%ld cases fired %d of %d rules\n%s", result.cases, fired, rules,
              result.suspect ? result.suspect->detail.c_str() : "");
  return fired == rules && !result.suspect ? 0 : 1;
}
