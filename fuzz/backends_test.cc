// Generated cases on each backend that runs the HIP text.

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "compiler/base/hash.h"
#include "compiler/text/parser.h"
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

// A GPU may have instructions of its own for these. They get every 16-bit float, the f32 at and
// beside every tie between two of them, and every pair of special values.
void ExpectRoundingAndExtremaPass(const Conditions& conditions) {
  Graph graph = ParseGraph(R"(
    input half: f16[65536]
    input single: f32[1048576,3]
    input a: f32[9,1] = [-inf, -1, -1e-45, -0, 0, 1e-45, 1, inf, nan]
    widened = cast(half, dtype=f32)
    as_f16 = cast(single, dtype=f16)
    as_bf16 = cast(single, dtype=bf16)
    b = reshape(a, shape=[9])
    least = minimum(a, b)
    most = maximum(a, b)
    below_zero = minimum(a, 0)
    above_zero = maximum(a, -0)
    return widened, as_f16, as_bf16, least, most, below_zero, above_zero)")
                    .value();
  Tensor &half = graph.nodes[0].data, &single = graph.nodes[1].data;
  half = Tensor(graph.nodes[0].type());
  single = Tensor(graph.nodes[1].type());
  for (int64_t i = 0; i < half.elements(); ++i) half.set_bits(i, i);
  for (int64_t i = 0; i < single.elements(); ++i)
    single.set_bits(i, static_cast<uint32_t>((i / 3 << 12) + i % 3 - 1));
  EXPECT_TRUE(PassesOracles({graph, conditions}, {"reference"}));
}

// Small kernels call the long functions, and large ones hold copies.
void ExpectLongFunctionsPass(Conditions conditions) {
  std::string text = "input a: f32[64]\ninput b: f64[64]\n";
  std::vector<std::string> results;
  for (const char* x : {"a", "b"}) {
    for (const char* op : {"expm1($0)", "erf($0)", "tan($0)", "asinh($0)", "pow($0, $0)"}) {
      results.push_back(absl::StrCat("y", results.size()));
      absl::StrAppend(&text, results.back(), " = ", absl::Substitute(op, x), "\n");
    }
  }
  Graph graph = ParseGraph(absl::StrCat(text, "return ", absl::StrJoin(results, ", "))).value();
  ASSERT_TRUE(FillMissingInputs(graph, 0).ok());
  for (const char* large : {"1", "1000"}) {
    conditions.settings["large_elements"] = large;
    EXPECT_TRUE(PassesOracles({graph, conditions}, {"reference"}));
  }
}

TEST(Backends, Host) {
  ExpectLongFunctionsPass({.backend = "host"});
  ExpectGeneratedCasesPass({.backend = "host"}, 10);
  ExpectRoundingAndExtremaPass({.backend = "host"});
}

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
  ExpectRoundingAndExtremaPass({.backend = GetParam()});
  ExpectLongFunctionsPass({.backend = GetParam()});
}

INSTANTIATE_TEST_SUITE_P(, Gpu, testing::Values("hip", "cuda"),
                         [](const auto& name) { return name.param; });

}  // namespace
}  // namespace lockstep
