// Oracles for GoogleTest, RapidCheck and libFuzzer. A failure is reduced and bisected on the spot.
// Its message names the culprit, and its case is left among Bazel's undeclared test outputs, or
// outside Bazel in the working folder.

#ifndef LOCKSTEP_HARNESS_TESTING_EXPECT_H_
#define LOCKSTEP_HARNESS_TESTING_EXPECT_H_

#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "harness/target/target.h"

namespace lockstep {

// The text of a `.case` file passes the oracle that it names. With none, or with `expect` lines,
// it passes `reference`.
testing::AssertionResult CasePasses(absl::string_view text);

// Each oracle runs in a process of its own, so a crash is a failure like any other. No names mean
// all oracles. By default the target is Lockstep's compiler as it comes, and a case for another
// one fails. A flaky finding is replayed as often as its rate asks.
testing::AssertionResult PassesOracles(const Case& c, const std::vector<std::string>& oracles,
                                       Target* target = nullptr);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_TESTING_EXPECT_H_
