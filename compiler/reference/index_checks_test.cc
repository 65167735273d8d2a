#include "compiler/reference/index_checks.h"

#include "compiler/text/parser.h"
#include "compiler/text/printer.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

// A statement that holds `index` to 0, 1 and 2.
std::string Check(const std::string& index) {
  return absl::StrCat("check_index(", index, ", low=0, high=2, op=\"Gather\", node=\"n\")\n");
}

std::string Complaint(const std::string& text) {
  return std::string(CheckIndices(ParseGraph(text).value()).message());
}

TEST(IndexChecks, NameTheNodeTheIndexAndItsPlace) {
  EXPECT_EQ(Complaint("input i: i32[2,2] = [0, 2, -1, 3]\n" + Check("i") + "return i"),
            "'Gather' node 'n': the index -1 at [1,0] is out of range; it must be from 0 to 2");
}

TEST(IndexChecks, SeeTheIndexAsItIsAtThatPoint) {
  const std::string input = "input i: i64[2] = [0, 1]\nfirst = slice(i, stop=1)\n";
  EXPECT_EQ(Complaint(input + Check("i") + "add_(first, 7)\nreturn i"), "");
  EXPECT_THAT(Complaint(input + "add_(first, 7)\n" + Check("i") + "sub_(i, 7)\nreturn i"),
              HasSubstr("the index 7 "));
}

TEST(IndexChecks, HoldPositionsFromSortingToTheRangeToo) {
  const std::string rest = "at = argmax(x)\n" + Check("at") + "return at";
  EXPECT_EQ(Complaint("input x: f32[3] = [0, 0, 1]\n" + rest), "");
  EXPECT_THAT(Complaint("input x: f32[4] = [0, 0, 0, 1]\n" + rest), HasSubstr("the index 3 "));
}

TEST(IndexChecks, RunOnlyWhatTheyNeedAndCan) {
  const std::string text = "input i: i64[] = 5\nj: i64[] = foreign(i, op=\"a\", payload=\"\")\n";
  EXPECT_EQ(Complaint(text + Check("j") + "return j"), "");
  EXPECT_THAT(Complaint(text + Check("j") + Check("i") + "return j"), HasSubstr("the index 5 "));
}

TEST(IndexChecks, LeaveTheRestOfTheGraphAsItWas) {
  const std::string start = "input i: i64[2]\nunused = abs(i)\nj = neg(i)\n";
  const Graph graph =
      ParseGraph(start + "used = lt(j, i)\n" + Check("j, used") + "return j").value();
  EXPECT_EQ(PrintGraphBriefly(WithoutIndexChecks(graph).value()),
            PrintGraphBriefly(ParseGraph(start + "return j").value()));
  EXPECT_EQ(WithoutIndexChecks(graph, {"used"})->CountOps(), 3);
}

}  // namespace
}  // namespace lockstep
