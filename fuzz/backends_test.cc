// Generated cases on each backend that runs the HIP text.

#include "compiler/base/hash.h"
#include "gtest/gtest.h"
#include "harness/generator/generator.h"
#include "harness/oracles/prober.h"
#include "harness/target/lockstep_target.h"
#include "harness/testing/expect.h"

namespace lockstep {
namespace {

void ExpectGeneratedCasesPass(const Conditions& conditions, int count) {
  for (int index = 0; index < count; ++index) {
    Choices choices = Choices::FromSeed(StableHash(conditions.backend), index);
    EXPECT_TRUE(
        PassesOracles({GenerateGraph(choices, {.nodes = 30}), conditions}, {"config", "partition"}))
        << "case " << index;
  }
}

TEST(Backends, Host) { ExpectGeneratedCasesPass({.backend = "host"}, 10); }

TEST(Backends, HipThroughAStandInLibrary) {
  ExpectGeneratedCasesPass(
      {.backend = "hip",
       .settings = {{"gpu_library", AbsolutePath("compiler/runtime/libhip_stand_in.so")}}},
      6);
}

class Gpu : public testing::TestWithParam<const char*> {};

TEST_P(Gpu, GivesTheReferencesBits) {
  const std::unique_ptr<Target> target = MakeLockstepTarget();
  const auto present = Prober::Create(*target)->Isolated([]() -> absl::StatusOr<std::string> {
    LS_ASSIGN_OR_RETURN(const auto device, Compiler().OpenDevice(GetParam()));
    return device->Describe();
  });
  if (!present.ok()) GTEST_SKIP() << present.status().message();
  ExpectGeneratedCasesPass({.backend = GetParam()}, 5);
}

INSTANTIATE_TEST_SUITE_P(, Gpu, testing::Values("hip", "cuda"),
                         [](const auto& name) { return name.param; });

}  // namespace
}  // namespace lockstep
