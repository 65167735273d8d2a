#include "compiler/gate/gate.h"

#include "compiler/base/files.h"
#include "compiler/faults/fault.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

constexpr char kSite[] = "main/fusion/fuse/vertical@y";

bool Allows(const std::string& pattern) {
  return GatePattern::Parse(pattern).value().Allows(kSite);
}

TEST(GatePattern, TheLastMatchingTermDecides) {
  for (const char* pattern : {"", "-*/inline/*", "-*,+*/fuse/*", "-*, +main/fusion/fuse/vertical@y",
                              "-main/fusion/fuse/vertical@y,+*", "-*@y2", "-*y*y"})
    EXPECT_TRUE(Allows(pattern)) << pattern;
  for (const char* pattern :
       {"-*", "-main/*", "-*/fusion/*@y", "+main/fusion/fuse/vertical@y,-*/fuse/*"})
    EXPECT_FALSE(Allows(pattern)) << pattern;
}

TEST(GatePattern, ChaosRefusesSome) {
  int allowed = 0;
  for (int seed = 0; seed < 300; ++seed) allowed += Allows(absl::StrCat("chaos=", seed));
  EXPECT_GT(allowed, 150);
  EXPECT_LT(allowed, 270);
}

TEST(GatePattern, ReadsAFileAsAnEditorSavesIt) {
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  ASSERT_TRUE(WriteFile(folder.path() + "/gate", "\xEF\xBB\xBF+*\r\n\r\n -*/fuse/* \r\n").ok());
  EXPECT_FALSE(Allows("@" + folder.path() + "/gate"));
}

TEST(GatePattern, RefusesWhatCouldNeverMatch) {
  for (const char* pattern : {"fusion", "-", "-fusion", "chaos=x", "@/no/such/file"})
    EXPECT_FALSE(GatePattern::Parse(pattern).ok()) << pattern;
}

TEST(Faults, EachIsInAKnownPassOrASetting) {
  EXPECT_GE(AllFaults().size(), 40);
  for (const FaultInfo& fault : AllFaults()) {
    const PassInfo* pass = FindPass(fault.pass);
    EXPECT_EQ(pass != nullptr ? pass->subsystem : "settings", fault.subsystem) << fault.name;
  }
}

}  // namespace
}  // namespace lockstep
