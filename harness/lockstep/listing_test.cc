#include "harness/lockstep/listing.h"

#include "absl/strings/str_replace.h"
#include "compiler/compiler.h"
#include "compiler/lowering/print_plan.h"
#include "gtest/gtest.h"
#include "harness/case/case.h"

namespace lockstep {
namespace {

TEST(Listing, MayBeReorderedButNotChanged) {
  const Case c = ParseCase(
                     "lockstep 1\ninput x: f32[2,3] = 1\ninput w: f32[3,2] = 2\np = matmul(x, w)\n"
                     "y = exp(p)\nreturn y")
                     .value();
  const Plan plan = Compiler().MakePlans(c.graph).value().plans[0];
  const auto reads_back = [&](absl::string_view from, absl::string_view to) {
    std::string text = PrintPlan(plan);
    EXPECT_EQ(absl::StrReplaceAll({{from, to}}, &text), 1) << from << " in\n" << text;
    return CheckListing(plan, text).ok();
  };
  EXPECT_TRUE(reads_back("3*(i/2) + j", "j + (i/2)*3"));
  EXPECT_FALSE(reads_back("3*(i/2)", "3*i/2"));
  EXPECT_FALSE(reads_back("exp(", "log("));
  EXPECT_FALSE(reads_back("j < 3", "j < 2"));
  EXPECT_FALSE(reads_back(", j < 3", ""));
  EXPECT_FALSE(reads_back("    y[i] = exp(t0)\n", ""));
  EXPECT_FALSE(reads_back(": captured", ": not captured"));
}

}  // namespace
}  // namespace lockstep
