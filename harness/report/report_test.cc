// tools/cli/report_test.sh looks at whole pages in a browser.

#include "harness/report/report.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "harness/report/listing.h"
#include "harness/report/reach.h"

namespace lockstep {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

ReportInput InputOf(const Shard& shard) {
  return {{{}, {shard}}, shard, "missing", {}, [](const Finding& f) { return "check " + f.file; }};
}

TEST(Listing, TitlesDifferAndTestNamesStay) {
  Shard shard = {.cases = 9,
                 .findings = {4,
                              {.groups = {"g"},
                               .oracle = "a",
                               .failure = Failure::Parse("hang"),
                               .culprits = {{"import", "mandatory"}},
                               .ops = {"x::abs"}}}};
  shard.findings[2].first_case = 5;
  shard.findings[3].first_case = 7;
  shard.findings[3].oracle = "b";
  const std::vector<ListedFinding> list = ListFindings(shard.findings, "missing");
  for (size_t i = 0; const char* marks :
                     {"a] [case 0] [finding 1]", "a] [case 0] [finding 2]", "a] [case 5]", "b]"})
    EXPECT_EQ(list[i++].title,
              absl::StrCat("Hang in abs, blamed on the import stage [oracle ", marks));
  EXPECT_THAT(JUnitReport(InputOf(shard)),
              HasSubstr(R"(name="g"><failure type="hang" message="Hang)"));
}

TEST(Report, ShowsWhatXmlCannotHoldAsEscapes) {
  const Shard shard = {
      .cases = 1,
      .findings = {{.groups = {"g"}, .detail = "<é\x1b\xff\xc0\x80\xed\xa0\x80\xe2\x82"}}};
  EXPECT_THAT(JUnitReport(InputOf(shard)),
              HasSubstr(R"(&lt;é\x1b\xff\xc0\x80\xed\xa0\x80\xe2\x82)"));
}

TEST(Report, ARunThatCheckedNothingIsNoPass) {
  const ReportInput input = InputOf({.cases = 2, .skipped = 2, .reached = {{"oracle/eager", 2}}});
  EXPECT_THAT(JUnitReport(input), HasSubstr(R"(tests="1" failures="0" errors="1")"));
  EXPECT_THAT(HtmlReport(input), HasSubstr("<h1>No case was checked</h1>"));
}

TEST(Reach, RulesAreOnlyOurOwnCompilers) {
  const Shard shard = {.reached = {{"op/add/f32", 3}, {"rule/simplify/add_zero", 1}}};
  const Reach reach = ReachOf(shard, "");
  EXPECT_THAT(reach.unreached_ops, testing::AllOf(Contains("mul"), Not(Contains("add"))));
  EXPECT_THAT(reach.unfired_rules,
              testing::AllOf(Contains("simplify/abs_neg"), Not(Contains("simplify/add_zero"))));
  EXPECT_THAT(ReachOf(shard, "inductor").unfired_rules, IsEmpty());
}

TEST(Timeline, StaysBoundedAndEvenlySpread) {
  Shard shard;
  for (; shard.cases < 20'000; ++shard.cases, ++shard.seconds) NoteMilestone(shard);
  ASSERT_EQ(shard.timeline.size(), kMostMilestones);
  EXPECT_EQ(shard.timeline.back().cases, 19'999);
  for (size_t i = 1; i < kMostMilestones; ++i)
    EXPECT_LT(shard.timeline[i].seconds - shard.timeline[i - 1].seconds,
              3 * shard.seconds / kMostMilestones);
}

}  // namespace

}  // namespace lockstep
