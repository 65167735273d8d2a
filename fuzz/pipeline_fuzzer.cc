// Bytes choose a graph, an oracle and settings, and coverage of the compiler guides the bytes.
// `lockstep gen --bytes FILE` turns an artifact into a case.

#include <cstdio>
#include <cstdlib>

#include "harness/oracles/from_bytes.h"
#include "harness/oracles/oracle.h"
#include "harness/target/lockstep_target.h"
#include "harness/testing/expect.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static lockstep::Target* const target = lockstep::MakeLockstepTarget().release();
  lockstep::Case c = lockstep::CaseFromBytes({data, size}, *target);
  if (const char* fault = std::getenv("LOCKSTEP_INJECT")) c.conditions.inject = fault;
  lockstep::Trial trial(c, *target);
  const absl::StatusOr<lockstep::Verdict> verdict = lockstep::Check(trial, c.conditions);
  if (verdict.ok() && verdict->passed()) return 0;
  std::fprintf(stderr, "%s\n", lockstep::PassesOracles(c, {c.conditions.oracle}).message());
  std::abort();
}
