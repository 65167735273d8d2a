// Each layout on `sim`, at both wave widths and at sizes that leave threads idle.

#include "absl/strings/substitute.h"
#include "compiler/testing.h"

namespace lockstep {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Layouts : public testing::TestWithParam<int> {
 protected:
  // Expects the reference's bits, and gives each kernel's layout.
  static std::vector<std::string> Run(const std::string& text, Config config = {}) {
    config.backend = "sim";
    config.wave_size = GetParam();
    Compiler compiler({config});
    std::vector<std::string> layouts;
    const absl::StatusOr<bool> exact =
        RunsExactly(compiler, TestGraph(text), {.on_module = [&](const Module& module) {
                      for (const Kernel& kernel : module.kernels) layouts.push_back(kernel.layout);
                    }});
    EXPECT_TRUE(exact.value_or(false)) << exact.status() << "\n" << text;
    return layouts;
  }
};

TEST_P(Layouts, RowsOfEveryLength) {
  for (int length : {2, 7, 10, 64, 130, 768, 1001, 1282, 4099}) {
    for (const Config& config :
         {Config{}, Config{.large_elements = 1}, Config{.block_size = 512},
          Config{.register_elements = 1, .large_elements = 1}, Config{.split_elements = 256}}) {
      Run(absl::StrCat("input x: f32[11,", length,
                       "]\ns = softmax(x)\ny = layer_norm(s)\nreturn y"),
          config);
    }
  }
}

TEST_P(Layouts, ALongRowIsOneKernelThatTakesTurns) {
  EXPECT_THAT(Run("input x: f32[2,32003]\ny = softmax(x)\nreturn y", {.register_elements = 8192}),
              ElementsAre(HasSubstr("turns")));
  EXPECT_THAT(Run("input x: f32[128,32772]\ny = sum(x, axes=[1])\nreturn y"),
              ElementsAre(HasSubstr("turns")));
}

TEST_P(Layouts, TransposesGoThroughTiles) {
  constexpr char kText[] = R"(
    input x: $0[2,$1,$2]
    input w: $0[2,$1,$2]
    input z: $0[2,$2,$1]
    p = mul(x, w)
    t = permute(p, perm=[0,2,1])
    add_(z, t)
    return)";
  for (const char* dtype : {"f32", "f64", "bf16", "u8"}) {
    for (auto [height, width] : {std::pair(64, 64), {72, 136}, {67, 130}, {3, 1500}, {2100, 2}}) {
      const std::string text = absl::Substitute(kText, dtype, height, width);
      EXPECT_THAT(Run(text), ElementsAre(HasSubstr("transposed")));
      EXPECT_THAT(Run(text, {.tile_elements = 1}), ElementsAre(HasSubstr("transposed")));
    }
  }
}

TEST_P(Layouts, OtherMapsDoNot) {
  for (const char* lines : {"t = permute(x, perm=[1,0,2])\ny = neg(t)", "y = add(x, c)"}) {
    EXPECT_THAT(Run(absl::StrCat("input x: f32[8,8,8]\ninput c: f32[8,1]\n", lines, "\nreturn y"),
                    {.tile_elements = 1}),
                Not(Contains(HasSubstr("transposed"))));
  }
}

TEST_P(Layouts, TheGradientOfALayerNormMakesOnePassAlongAndOneDown) {
  constexpr char kText[] = R"(
    input x: f32[40,100] grad
    input w: f32[100] grad
    input dy: f32[40,100]
    y = layer_norm(x, w)
    backward(y, dy)
    return)";
  EXPECT_THAT(Run(kText), ElementsAre(HasSubstr("rows"), HasSubstr("columns")));
}

TEST_P(Layouts, ALargeOneReadsItsOperandsOnce) {
  constexpr char kText[] = R"(
    input x: $0[$1,$2] grad
    input w: $0[$2] grad
    input b: $0[$2] grad
    input dy: $0[$1,$2]
    y = layer_norm(x, w, b)
    backward(y, dy)
    return)";
  for (const char* dtype : {"f32", "f64", "bf16"}) {
    for (auto [rows, length] : {std::pair(6, 17), {48, 100}, {512, 24}, {16, 1001}, {8, 2048}}) {
      const std::string text = absl::Substitute(kText, dtype, rows, length);
      EXPECT_THAT(Run(text, {.large_elements = 1}), Contains(HasSubstr("in bands"))) << text;
      Run(text, {.split_elements = 4, .large_elements = 1});
    }
  }
}

TEST_P(Layouts, BandsTakeAnyReductionOfABatch) {
  constexpr char kText[] = R"(
    input x: $0[3,32,600]
    along = sum(x, axes=[2])
    down = $1(x, axes=[1])
    return along, down)";
  for (const char* dtype : {"f32", "i32"}) {
    for (const char* op : {"sum", "prod", "max"}) {
      const Config config = {.reorder_for_locality = false, .large_elements = 1};
      EXPECT_THAT(Run(absl::Substitute(kText, dtype, op), config),
                  Contains(HasSubstr("in bands of 16")));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Layouts, testing::Values(32, 64), testing::PrintToStringParamName());

}  // namespace

}  // namespace lockstep
