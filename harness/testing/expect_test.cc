#include "harness/testing/expect.h"

#include "gmock/gmock.h"

namespace lockstep {
namespace {

using ::testing::HasSubstr;

testing::AssertionResult NegationPasses(const char* conditions, const char* expectations = "") {
  return CasePasses(absl::StrCat("lockstep 1\n", conditions,
                                 "\ninput x: f32[2] = [1, 2]\ny = neg(x)\nreturn y\n",
                                 expectations));
}

TEST(CasePasses, ChecksExpectationsWhateverTheOracle) {
  for (const char* oracle : {"oracle reorder", "oracle partition"}) {
    EXPECT_TRUE(NegationPasses(oracle, "expect y = [-1, -2]"));
    EXPECT_THAT(NegationPasses(oracle, "expect y = [-1, 2]").message(), HasSubstr("'y' differs"));
  }
}

TEST(CasePasses, DoesNotAnswerForAnotherTarget) {
  EXPECT_THAT(NegationPasses("target inductor").message(), HasSubstr("the case is for inductor"));
}

}  // namespace
}  // namespace lockstep
