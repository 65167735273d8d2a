// The benchmark's kernels through the real hipRTC, which needs no GPU.

#include "tools/bench/workloads.h"

#include "absl/strings/str_split.h"
#include "compiler/base/files.h"
#include "compiler/compiler.h"
#include "compiler/text/parser.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

using testing::Each;
using testing::EndsWith;
using testing::SizeIs;

TEST(Workloads, CompileForGfx942WithoutSpills) {
  const Toolchain toolchain = FindGpuToolchain("gfx942").value();
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  const std::string path = folder.path() + "/kernels";
  Compiler compiler({{.cache = false}});
  for (const Workload& workload : Workloads()) {
    compiler.options().config.matrix_unit = workload.on_unit() ? "cdna3" : "none";
    const PlannedProgram program = compiler.MakePlans(ParseGraph(workload.graph).value()).value();
    const Module module = compiler.BuildModule(program, toolchain).value();
    ASSERT_TRUE(WriteFile(path, module.binary).ok());
    // A spilled register goes to the thread's private segment.
    std::vector<std::string> lines = absl::StrSplit(
        RunCommand({"llvm-readelf-19", "--notes", path}, {}, 60).value().output, '\n');
    std::erase_if(lines, [](const std::string& line) {
      return line.find("private_segment_fixed_size") == line.npos;
    });
    EXPECT_THAT(lines, SizeIs(module.kernels.size())) << workload.name;
    EXPECT_THAT(lines, Each(EndsWith(" 0"))) << workload.name;
  }
}

}  // namespace

}  // namespace lockstep
