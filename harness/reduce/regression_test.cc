#include "harness/reduce/regression.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(RegressionTest, IsAWholeTestFile) {
  const absl::StatusOr<Case> c = ParseCase("lockstep 1\ninput x: f32[] = 1\nreturn x");
  ASSERT_TRUE(c.ok());
  EXPECT_EQ(RegressionTestSource(*c, "fused add-2"), R"text(#include "gtest/gtest.h"
#include "harness/testing/expect.h"

TEST(Regression, FusedAdd2) {
  EXPECT_TRUE(lockstep::CasePasses(R"(lockstep 1

input x: f32[] = 1
return x
)"));
}
)text");
}

TEST(RegressionTest, AnyNameGivesAnIdentifier) {
  EXPECT_THAT(RegressionTestSource({}, ""), HasSubstr("TEST(Regression, Case)"));
  EXPECT_THAT(RegressionTestSource({}, "3 ops) {"), HasSubstr("TEST(Regression, Case3Ops)"));
  EXPECT_THAT(RegressionTestSource({}, "NULL"), HasSubstr("TEST(Regression, CaseNULL)"));
}

TEST(RegressionTest, TextCannotEndTheLiteral) {
  const Case c = {.conditions = {.oracle = "# a)case0", .failure = Failure::Parse("# f(x)")}};
  const std::string source = RegressionTestSource(c, "t");
  EXPECT_THAT(source, HasSubstr("R\"case1(" + PrintCase(c) + ")case1\"));"));
}

TEST(RegressionTest, TheSourceIsAscii) {
  const std::string source =
      RegressionTestSource({.conditions = {.failure = Failure::Parse("caf\xe9")}}, "t");
  EXPECT_THAT(source, Not(HasSubstr("\xe9")));
  EXPECT_THAT(source, HasSubstr("caf\\"));
}

}  // namespace
}  // namespace lockstep
