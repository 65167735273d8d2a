// Graphs through the real hipRTC and NVRTC, which need no GPU.

#include <elf.h>

#include <cstring>
#include <set>

#include "absl/strings/substitute.h"
#include "compiler/base/files.h"
#include "compiler/codegen/unit_cases.h"
#include "compiler/compiler.h"
#include "compiler/text/parser.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "harness/generator/generator.h"

namespace lockstep {
namespace {

using testing::HasSubstr;
using testing::Not;

absl::StatusOr<std::string> CodeObject(const Graph& graph, const std::string& arch,
                                       Config config = {}) {
  config.cache = false;
  Compiler compiler({config});
  LS_ASSIGN_OR_RETURN(const Toolchain toolchain, FindGpuToolchain(arch));
  LS_ASSIGN_OR_RETURN(const PlannedProgram program, compiler.MakePlans(graph));
  LS_ASSIGN_OR_RETURN(const Module module, compiler.BuildModule(program, toolchain));
  return module.binary;
}

struct Arch {
  const char* name;
  unsigned machine;  // EF_AMDGPU_MACH in LLVM's AMDGPU user guide.
};

class Amd : public testing::TestWithParam<Arch> {};

TEST_P(Amd, GeneratedGraphsBecomeCodeObjects) {
  for (int index = 0; index < 4; ++index) {
    Choices choices = Choices::FromSeed(GetParam().machine, index);
    const auto binary =
        CodeObject(GenerateGraph(choices, {.nodes = 60}), GetParam().name, {.tile_elements = 1});
    ASSERT_TRUE(binary.ok()) << binary.status();
    Elf64_Ehdr header;
    ASSERT_GT(binary->size(), sizeof header);
    std::memcpy(&header, binary->data(), sizeof header);
    EXPECT_EQ(header.e_machine, EM_AMDGPU);
    EXPECT_EQ(header.e_flags & 0xff, GetParam().machine);
    EXPECT_THAT(*binary, HasSubstr("k0.kd"));
  }
}

// Left alone, clang fuses a * b + c, and rounds a product to f16 with an fma that loses -0.
TEST_P(Amd, NothingIsFusedIntoAnFma) {
  const Graph graph = ParseGraph(R"(
    input a: f32[64]
    input h: f16[64]
    p = mul(a, a)
    s = add(p, a)
    q = mul(h, h)
    return s, q)")
                          .value();
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  ASSERT_TRUE(WriteFile(folder.path() + "/k", CodeObject(graph, GetParam().name).value()).ok());
  const std::string assembly =
      RunCommand({"llvm-objdump-19", "-d", folder.path() + "/k"}, {}, 60).value().output;
  EXPECT_THAT(assembly, HasSubstr("mul_f32"));
  EXPECT_THAT(assembly, Not(testing::ContainsRegex("fma_f32|fmac_f32|fma_mix|mac_f32|fma_f16")));
}

INSTANTIATE_TEST_SUITE_P(, Amd,
                         testing::Values(Arch{"gfx90a", 0x3f}, Arch{"gfx942", 0x4c},
                                         Arch{"gfx1100", 0x41}),
                         [](const auto& arch) { return arch.param.name; });

std::vector<std::string> SomeUnitCases() {
  return {UnitMatmulCases()[14], UnitMatmulCases()[17], UnitAttentionCases()[2],
          UnitAttentionCases()[5]};
}

TEST(MatrixUnit, Cdna3BecomesMfma) {
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  for (const std::string& text : SomeUnitCases()) {
    const Graph graph = ParseGraph(text).value();
    const auto binary = CodeObject(graph, "gfx942", {.matrix_unit = "cdna3"});
    ASSERT_TRUE(binary.ok()) << binary.status();
    ASSERT_TRUE(WriteFile(folder.path() + "/k", *binary).ok());
    EXPECT_THAT(
        RunCommand({"llvm-objdump-19", "-d", folder.path() + "/k"}, {}, 60).value().output,
        HasSubstr(absl::StrCat("v_mfma_f32_16x16x16_", NameOf(graph.nodes[0].type().dtype))));
  }
}

TEST(MatrixUnit, Sm90Assembles) {
  if (const auto found = FindGpuToolchain("sm_90"); !found.ok())
    GTEST_SKIP() << found.status().message();
  for (const std::string& text : SomeUnitCases())
    EXPECT_EQ(CodeObject(ParseGraph(text).value(), "sm_90", {.matrix_unit = "sm90"}).status(),
              absl::OkStatus());
}

TEST(Nvidia, TheSignOfAZeroSurvivesTheAssembler) {
  if (const auto found = FindGpuToolchain("sm_90"); !found.ok())
    GTEST_SKIP() << found.status().message();
  const auto code = [](const char* zero) {
    return CodeObject(
               ParseGraph(absl::StrCat("input c: bool[3]\ny = where(c, -1, ", zero, ")\nreturn y"))
                   .value(),
               "sm_90")
        .value();
  };
  EXPECT_TRUE(code("0") == code("0"));
  EXPECT_FALSE(code("0") == code("-0"));
}

// Left alone, ptxas gives the same code with b as with its negation.
TEST(Nvidia, ANegationSurvivesInstructionsWithThreeOperands) {
  if (const auto found = FindGpuToolchain("sm_90"); !found.ok())
    GTEST_SKIP() << found.status().message();
  constexpr char kGraph[] = R"(
    input a: $0[1]
    input b: $0[1]
    input c: $0[1]
    na = neg(a)
    nb = neg(b)
    nc = neg(c)
    two = $1($3)
    three = $2(two, $4)
    return three)";
  for (const char* dtype : {"i16", "i32", "u32"}) {
    for (const auto& [inner, outer] :
         {std::pair("minimum", "minimum"), {"maximum", "maximum"}, {"add", "minimum"}}) {
      std::set<std::string> codes;
      for (const char* last : {"c", "nc"}) {
        for (const char* first : {"a, b", "a, nb", "na, nb"}) {
          const std::string text = absl::Substitute(kGraph, dtype, inner, outer, first, last);
          const std::string code = CodeObject(ParseGraph(text).value(), "sm_90").value();
          EXPECT_TRUE(codes.insert(code).second) << text;
        }
      }
    }
  }
}

TEST(CodeSize, ASmallKernelHoldsOneCopyOfALongFunction) {
  const Graph graph = ParseGraph("input x: f64[4096]\ny = tan(x)\nreturn y").value();
  for (const char* arch : {"gfx942", "sm_90"}) {
    if (const auto found = FindGpuToolchain(arch); !found.ok())
      GTEST_SKIP() << found.status().message();
    EXPECT_LT(3 * CodeObject(graph, arch).value().size(),
              2 * CodeObject(graph, arch, {.large_elements = 4096}).value().size());
  }
}

TEST(AmdArch, AnUnknownOneIsAnErrorAndNoCrash) {
  const Graph graph = ParseGraph("input x: f32[2]\ny = neg(x)\nreturn y").value();
  EXPECT_FALSE(CodeObject(graph, "gfx999", {.compile_workers = 0}).ok());
  EXPECT_TRUE(absl::IsInvalidArgument(CodeObject(graph, "radeon").status()));
}

}  // namespace
}  // namespace lockstep
