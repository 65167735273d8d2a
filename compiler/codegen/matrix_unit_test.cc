// The matrix units' kernels against the reference: as kernel IR, as text on the host, and on a GPU
// if there is one with the unit.

#include <cmath>

#include "compiler/codegen/unit_cases.h"
#include "compiler/lowering/print_plan.h"
#include "compiler/testing.h"

namespace lockstep {
namespace {

using testing::HasSubstr;

class Units : public testing::TestWithParam<const char*> {
 protected:
  static Config On(const std::string& backend, Config config = {}) {
    config.backend = backend;
    config.matrix_unit = GetParam();
    config.cache = false;
    config.compile_workers = 0;
    return config;
  }

  static void ExpectExact(const Graph& graph, const Config& config, const std::string& text = "") {
    Compiler compiler({config});
    const absl::StatusOr<bool> exact = RunsExactly(compiler, graph);
    EXPECT_TRUE(exact.value_or(false)) << exact.status() << "\n" << text;
  }

  static std::vector<std::string> AllCases() {
    std::vector<std::string> all;
    for (auto cases : {UnitMatmulCases, UnitConvolutionCases, UnitAttentionCases})
      std::ranges::copy(cases(), std::back_inserter(all));
    return all;
  }

  // The seed picks among the autotuner's tilings.
  static void ExpectAllExact(const std::string& backend, int tilings) {
    int seed = 0;
    for (const std::string& text : AllCases()) {
      ExpectExact(TestGraph(text), On(backend), text);
      for (int i = 0; i < tilings; ++i)
        ExpectExact(TestGraph(text), On(backend, {.autotune = true, .autotune_seed = ++seed}),
                    text);
    }
  }

  static Plan PlanOf(const std::string& text, const Config& config = {}) {
    return Compiler({On("sim", config)}).MakePlans(ParseGraph(text).value()).value().plans[0];
  }
};

TEST_P(Units, EveryTilingGivesTheSameBits) { ExpectAllExact("sim", 3); }

TEST_P(Units, SoDoesEveryDecisionRefused) {
  for (const char* gate : {"-*/async_copy/*", "-*/pack_operands/*", "-*/fuse_attention/*",
                           "-*/simplify_indices/*,-*/vectorize/*", "chaos=1"}) {
    for (const std::string& text : AllCases())
      ExpectExact(TestGraph(text), On("sim", {.gate = gate}), text);
  }
}

TEST_P(Units, TheTextRunsOnTheHost) {
  for (const std::string& text :
       {UnitMatmulCases()[13], UnitMatmulCases()[18], UnitConvolutionCases()[0],
        UnitAttentionCases()[1], UnitAttentionCases()[2]})
    ExpectExact(TestGraph(text), On("host"), text);
}

TEST_P(Units, TheyRunOnAGpu) {
  const std::string backend = GetParam() == std::string("sm90") ? "cuda" : "hip";
  Compiler compiler;
  const absl::StatusOr<std::shared_ptr<Device>> gpu = compiler.OpenDevice(backend);
  if (!gpu.ok() || (*gpu)->toolchain().matrix_unit() != GetParam())
    GTEST_SKIP() << "no GPU has " << GetParam();
  ExpectAllExact(backend, 0);
}

// The definitions on a unit are written apart from the usual ones, so the bitwise tests say nothing
// of what they compute.
TEST_P(Units, ResultsAndGradientsAreCloseToThoseWithout) {
  std::vector<std::string> cases = AllCases();
  cases.emplace_back(R"(
    input q: f16[4,20,8] grad
    input k: f16[2,20,8] grad
    input w: f16[8,8] grad
    input b: f16[8] grad
    v = linear(k, w, b)
    a = attention(q, k, v, causal=true, scale=0.01)
    y = einsum(a, w, equation="hij,jk->khi")
    backward(y)
    return y)");
  cases.emplace_back(
      "input x: f16[2,6,5]\ninput w: f16[4,3,2]\ninput b: f16[4]\ny = conv(x, w, b, "
      "groups=2)\nreturn y");
  // In f16, the weights' gradient would overflow in the first, and the values' vanish in the
  // second.
  for (auto [positions, features, value, seed] :
       {std::tuple(2, 64, 32, 64.0), {2048, 1, 1, 6e-5}}) {
    cases.push_back(absl::Substitute(
        "input q: f16[$0,$1] grad = 0\ninput v: f16[$0,$1] grad = $2\ninput seed: f16[$0,$1] = $3\n"
        "y = attention(q, q, v)\nbackward(y, seed)\nreturn y",
        positions, features, value, seed));
  }
  for (const std::string& text : cases) {
    const Graph graph = TestGraph(text);
    const auto results = [&](MatrixUnit unit) {
      RunResult run = Evaluate(graph, graph.InputData(), OpRegistry().On(unit)).value();
      std::ranges::copy(run.gradients, std::back_inserter(run.outputs));
      return run.outputs;
    };
    const std::vector<Tensor> usual = results(MatrixUnit::kNone),
                              own = results(MatrixUnitNamed(GetParam()));
    for (size_t r = 0; r < usual.size(); ++r) {
      double largest = 0, error = 0;
      for (int64_t i = 0; i < usual[r].elements(); ++i) {
        largest = std::max(largest, std::fabs(usual[r].AsDouble(i)));
        const double off = std::fabs(usual[r].AsDouble(i) - own[r].AsDouble(i));
        if (usual[r].bits(i) != own[r].bits(i) && !std::isnan(usual[r].AsDouble(i)))
          error = off <= error ? error : off;
      }
      EXPECT_LE(error, largest / 64) << "result " << r << " of\n" << text;
    }
  }
}

TEST_P(Units, AttentionStoresNoScores) {
  const std::string text =
      "input q: bf16[8,1024,64]\ninput k: bf16[2,1024,64]\ny = attention(q, k, k, "
      "causal=true)\nreturn y";
  EXPECT_LT(PlanOf(text).arena_bytes, 1024 * 1024);
  EXPECT_GT(PlanOf(text, {.gate = "-*/fuse_attention/*"}).arena_bytes, 8 * 1024 * 1024);
}

TEST_P(Units, AValueThatIsNotFiniteSpoilsRowsThatSkipItsKey) {
  Graph graph = TestGraph(UnitAttentionCases()[2]);
  graph.nodes[2].data.set_bits(199 * 24 + 5, BitsFromDouble(DType::kBF16, INFINITY));
  EXPECT_THAT(PrintPlan(PlanOf(UnitAttentionCases()[2])), HasSubstr("causal"));
  ExpectExact(graph, On("sim"));
}

TEST_P(Units, AResidualBlockIsItsConvolutionsAndTwoTransposes) {
  constexpr char kText[] = R"(
    input x: bf16[2,16,6,6]
    input w: bf16[16,16,1,1]
    input p: bf16[16] = 0.5
    a = conv(x, w)
    b = relu(a)
    c = conv(b, w)
    d = batch_norm(c, p, p, p, p)
    e = add(d, b)
    y = conv(e, w)
    return y)";
  const Plan plan = PlanOf(kText);
  const auto is_large = [](const Step& step) { return step.nest.rows > 16; };
  EXPECT_EQ(std::ranges::count_if(plan.steps, is_large), 5) << PrintPlan(plan);
  ExpectExact(TestGraph(kText), On("sim"));
}

TEST_P(Units, AWriteToAPackedCopyLeavesItsSourceAlone) {
  ExpectExact(TestGraph("input a: f32[4,3]\nr = relu(a)\np = permute(r, perm=[1,0])\ny = pack(p)\n"
                        "add_(y, 1)\nz = neg(r)\nreturn y, z"),
              On("sim"));
}

TEST_P(Units, AGpuWithoutTheUnitIsAnError) {
  Compiler compiler({On("sim")});
  const PlannedProgram program = compiler.MakePlans(TestGraph(UnitMatmulCases()[0])).value();
  EXPECT_THAT(compiler.BuildModule(program, {Toolchain::Kind::kHip, "gfx90a"}),
              FailsWith("gfx90a has no such unit"));
  EXPECT_THAT(compiler.BuildModule(program, {Toolchain::Kind::kCuda, "sm_80"}),
              FailsWith("sm_80 has no such unit"));
}

INSTANTIATE_TEST_SUITE_P(, Units, testing::Values("sm90", "cdna3"),
                         [](const auto& info) { return std::string(info.param); });

}  // namespace
}  // namespace lockstep
