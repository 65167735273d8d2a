#include "harness/campaign/suppressions.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Finding Known() {
  return {.oracle = "eager",
          .failure = Failure::Parse("wrong value: f32"),
          .culprits = {{"post_grad_passes", "reorder"}, {"lowering", "fuse"}},
          .target_version = "torch 2.13.0",
          .ops = {"add", "max_pool2d"}};
}

bool Mutes(const std::string& line, const std::string& target = "inductor") {
  Suppressions suppressions;
  EXPECT_EQ(suppressions.Add("lockstep suppressions 1\n" + line, "f"), absl::OkStatus());
  return !suppressions.Match(Known(), target).empty();
}

std::string ErrorOf(const std::string& content) {
  return std::string(Suppressions().Add(content, "f").message());
}

TEST(Suppressions, EveryTermOfALineMustMatch) {
  for (const char* line :
       {"target=inductor", "version='* 2.1[23].*'", "oracle=eager", "signature=\"wrong value*\"",
        "culprit=lowering/fuse", "culprit=*/reorder ops=add", "ops=*pool*,add", "ops=add, max_*",
        "Oracle = eager  # why"})
    EXPECT_TRUE(Mutes(line)) << line;
  for (const char* line : {"target=onnxruntime", "version=*2.14*", "signature='wrong value'",
                           "culprit=fuse", "oracle=eager ops=mul", "ops=add,mul", "# oracle=eager"})
    EXPECT_FALSE(Mutes(line)) << line;
  EXPECT_TRUE(Mutes("target=lockstep", ""));
}

TEST(Suppressions, NamesTheLineThatMutesAndThoseThatDoNot) {
  Suppressions suppressions;
  ASSERT_TRUE(suppressions
                  .Add("\xef\xbb\xbf# Known.\r\nlockstep suppressions 1\r\nops=mul\r\n\r\n"
                       "ops=add\r\noracle=eager",
                       "f")
                  .ok());
  Finding finding = Known();
  suppressions.Mute(finding, "inductor");
  EXPECT_EQ(finding.muted_by, "f:5");
  EXPECT_THAT(suppressions.Unused(), ElementsAre(HasSubstr("f:3: ")));
}

TEST(Suppressions, SaysWhatIsWrongAndWhere) {
  const std::string header = "lockstep suppressions 1\n";
  EXPECT_THAT(ErrorOf(""), HasSubstr("starts with 'lockstep suppressions 1'"));
  EXPECT_THAT(ErrorOf("oracle=eager"), HasSubstr("f:1: a suppressions file starts"));
  EXPECT_THAT(ErrorOf("lockstep suppressions 2"), HasSubstr("reads version 1"));
  EXPECT_THAT(ErrorOf(header + "orcale=x"), HasSubstr("did you mean 'oracle'"));
  EXPECT_THAT(ErrorOf(header + "signature=wrong value"), HasSubstr("f:2: expected KEY=PATTERN"));
  EXPECT_THAT(ErrorOf(header + "signature='wrong"), HasSubstr("never ends"));
  EXPECT_THAT(ErrorOf(header + "signature=“wrong”"), HasSubstr("straight quotes"));
  EXPECT_THAT(ErrorOf(header + "oracle= ops=add"), HasSubstr("oracle= has no pattern"));
  EXPECT_THAT(ErrorOf(header + "ops=,"), HasSubstr("names no op"));
}

TEST(Suppressions, VersionOneStillOpens) {
  const auto suppressions = Suppressions::Read({"golden/formats/suppressions-1"});
  ASSERT_EQ(suppressions.status(), absl::OkStatus());
  EXPECT_EQ(suppressions->Match(Known(), "inductor"), "golden/formats/suppressions-1:8");
}

}  // namespace

}  // namespace lockstep
