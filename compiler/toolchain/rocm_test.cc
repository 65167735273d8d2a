// AMD's architectures, and the real hipRTC, which needs no GPU.

#include "compiler/base/names.h"
#include "compiler/process/child.h"
#include "compiler/toolchain/toolchain.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

constexpr char kKernel[] = "extern \"C\" __global__ void k(float* x) { *x = 1; }";

int WaveSize(const std::string& arch) {
  return Toolchain{KindOfArch(arch).value(), arch}.wave_size();
}

TEST(HipRtc, OneSourceGivesOneCodeObject) {
  const Toolchain toolchain = FindGpuToolchain("gfx942").value();
  EXPECT_TRUE(BuildBinary(toolchain, kKernel).value() == BuildBinary(toolchain, kKernel).value());
}

// ROCm 6.3 lacks these two, and would crash.
TEST(HipRtc, BuildsForAProcessorOrSaysThatItDoesNotKnowIt) {
  for (const char* arch : {"gfx950:sramecc+:xnack-", "gfx1250"}) {
    const absl::StatusOr<Toolchain> toolchain = FindGpuToolchain(arch);
    if (toolchain.ok()) {
      EXPECT_TRUE(BuildBinary(*toolchain, kKernel).ok());
    } else {
      EXPECT_THAT(toolchain.status().ToString(), HasSubstr("this hipRTC does not know gfx"));
    }
  }
}

TEST(WaveSize, ComesFromATable) {
  EXPECT_EQ(WaveSize("gfx950:sramecc+:xnack-"), 64);
  EXPECT_EQ(WaveSize("gfx9-4-generic"), 64);
  EXPECT_EQ(WaveSize("gfx1250"), 32);
  EXPECT_EQ(WaveSize("sm_90"), 32);
  for (const char* arch : {"gfx95", "gfx999", "gfx9500", "gfx0942"})
    EXPECT_THAT(KindOfArch(arch).status().ToString(), HasSubstr(arch));
}

TEST(WaveSize, IsWhatClangCompilesFor) {
  const auto clang = [](const std::string& flags) {
    return RunCommand(Split("clang-19 --target=amdgcn-amd-amdhsa -nogpulib " + flags, ' '), {}, 60)
        .value()
        .output;
  };
  int compared = 0;
  for (const std::string& name : Split(clang("--print-supported-cpus"), '\n')) {
    // HIP has never run on gfx6.
    if (!name.starts_with("gfx") || name.starts_with("gfx6")) continue;
    EXPECT_THAT(clang("-dM -E -xc /dev/null -mcpu=" + name),
                HasSubstr(absl::StrCat("__AMDGCN_WAVEFRONT_SIZE__ ", WaveSize(name), "\n")))
        << name;
    ++compared;
  }
  EXPECT_GT(compared, 40);
}

}  // namespace
}  // namespace lockstep
