// Plans, partitions and kernels, through the front door.

#include "compiler/codegen/hip_text.h"
#include "compiler/lowering/print_plan.h"
#include "compiler/schedule/schedule.h"
#include "compiler/testing.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Plan PlanOf(const std::string& text, Config config = {}, const OpRegistry& ops = {}) {
  config.backend = "sim";
  Compiler compiler({config, ops});
  Plan plan;
  EXPECT_TRUE(RunsExactly(compiler, TestGraph(text, ops),
                          {.on_plan = [&](const Plan& made) { plan = made; }})
                  .value())
      << text;
  return plan;
}

std::vector<bool> Captured(const Plan& plan) {
  std::vector<bool> captured;
  for (const Partition& partition : plan.partitions) captured.push_back(partition.captured);
  return captured;
}

TEST(Fusion, CommonLayersAreOneKernelWithNoTemporary) {
  for (const char* lines :
       {"y = softmax(x)", "y = softmax(x, axis=0)", "y = layer_norm(x)", "y = argmax(x)",
        "e = exp(x)\ns = cumsum(e)\ny = div(s, e)",
        "a = sum(x, axes=[1])\nb = max(x, axes=[1])\ny = sub(a, b)",
        "r = relu(x)\np = linear(r, x)\ny = gelu(p)", "y = exp(x)\nadd_(y, x)\nmul_(y, 2)"}) {
    const Plan plan = PlanOf(absl::StrCat("input x: f32[20,100]\n", lines, "\nreturn y"));
    EXPECT_EQ(plan.steps.size(), 1) << PrintPlan(plan);
    EXPECT_EQ(plan.arena_bytes, 0) << PrintPlan(plan);
  }
}

TEST(Reductions, HaveTheSameBitsUnderEveryLayout) {
  for (const char* shape :
       {"[3,1]", "[70,5]", "[2,1000]", "[1,33001]", "[1100,17]", "[300,1024]"}) {
    for (const Config& config :
         {Config{}, Config{.wave_size = 64, .block_size = 64}, Config{.split_elements = 100},
          Config{.autotune = true, .autotune_seed = 5}, Config{.gate = "-*"}}) {
      PlanOf(absl::StrCat("input x: f32", shape,
                          "\na = sum(x, axes=[0])\nb = sum(x, axes=[1])\nreturn a, b"),
             config);
    }
  }
}

TEST(Matmul, TilesOfEverySizeKeepTheOrder) {
  for (const char* shapes :
       {"input a: f32[130,9]\ninput b: f32[9,1030]", "input a: f32[120,68,8]\ninput b: f32[8,68]",
        "input a: f32[60,36,17]\ninput b: f32[17,37]"}) {
    PlanOf(absl::StrCat(shapes, "\np = matmul(a, b)\ny = add(p, 1)\nreturn y"),
           {.tile_elements = 1});
  }
}

TEST(Indices, AreWideOnlyWhereTheyMustBe) {
  const auto text = [](const char* size) {
    Compiler compiler;
    const Graph graph =
        ParseGraph(absl::StrCat("input x: u8[", size, "]\ny = flip(x)\nreturn y")).value();
    return HipKernels(compiler.BuildModule(compiler.MakePlans(graph).value(), {})->kernels);
  };
  EXPECT_THAT(text("3000000001"), HasSubstr("const i64"));
  EXPECT_THAT(text("300000001"), Not(HasSubstr("i64")));
}

TEST(Memory, AChainReusesTwoBuffers) {
  std::string text = "input v0: f32[32]\n";
  for (int i = 0; i < 10; ++i) absl::StrAppend(&text, "v", i + 1, " = sin(v", i, ")\n");
  EXPECT_EQ(PlanOf(text + "return v10", {.gate = "-*/fusion/*"}).arena_bytes, 2 * 128);
  EXPECT_EQ(PlanOf(text + "return v10", {.gate = "-*"}).arena_bytes, 9 * 128);
}

TEST(Memory, SchedulingLowersThePeak) {
  constexpr char kText[] =
      "input x: f32[1024]\na = sin(x)\nb = cos(x)\nc = sum(a)\nd = sum(b)\nreturn c, d";
  const auto arena = [&](const char* gate) {
    return PlanOf(kText, {.reorder_for_locality = false, .gate = gate}).arena_bytes;
  };
  EXPECT_EQ(arena("-*/fusion/*"), 4096);
  EXPECT_EQ(arena("-*/fusion/*,-*/scheduling/*"), 8192);
}

constexpr char kTwoOverloads[] = R"(
  input x: f32[8]
  a = exp(x)
  b = demo::scale(a)
  c = sin(b)
  d = demo::scale.triple(c)
  y = cos(d)
  return y)";

TEST(Partition, CutsAtListedOps) {
  EXPECT_THAT(Captured(PlanOf(kTwoOverloads)), ElementsAre(true));
  EXPECT_THAT(
      Captured(PlanOf(kTwoOverloads, {.custom_should_partition_ops = {"demo::scale.default"}})),
      ElementsAre(true, false, true));
  EXPECT_THAT(Captured(PlanOf(kTwoOverloads, {.custom_should_partition_ops = {"demo::scale"}})),
              ElementsAre(true, false, true, false, true));
  EXPECT_THAT(Captured(PlanOf(kTwoOverloads, {.graph_partition = false,
                                              .custom_should_partition_ops = {"demo::scale"}})),
              ElementsAre(true));
  EXPECT_THAT(PrintPlan(PlanOf(kTwoOverloads, {.custom_should_partition_ops = {"sin"}})),
              HasSubstr("(b) -> (c): not captured, sin is in custom_should_partition_ops"));
  EXPECT_THAT(Compiler({{.custom_should_partition_ops = {"demo::scal"}}})
                  .MakePlans(TestGraph(kTwoOverloads)),
              FailsWith("no op is named 'demo::scal'"));
}

TEST(Partition, GroupsStepsOnlyWithinTheMemoryBound) {
  const auto partitions = [](const char* size, const char* gate = "") {
    const std::string text =
        absl::StrCat("input x: f32[64]\ninput z: f32[", size,
                     "]\na = exp(x)\nb = demo::host_reverse(a)\nc = sum(b)\nd = exp(z)\ne = "
                     "demo::host_reverse(d)\nf = sum(e)\nreturn c, f");
    return PlanOf(text,
                  {.reorder_for_locality = false, .gate = absl::StrCat("-*/scheduling/*,", gate)})
        .partitions.size();
  };
  EXPECT_EQ(partitions("2"), 3);
  EXPECT_EQ(partitions("2", "-*/group@*"), 5);
  EXPECT_EQ(partitions("64"), 5);
}

TEST(Partition, AShortSignatureIsCaught) {
  Plan plan = PlanOf(kTwoOverloads, {.custom_should_partition_ops = {"sin"}});
  EXPECT_TRUE(VerifySignatures(plan).ok());
  plan.partitions[0].outputs.clear();
  EXPECT_THAT(VerifySignatures(plan).ToString(), HasSubstr("a signature lacks 'b'"));
}

TEST(Partition, AnInputWithoutAValueIsCaught) {
  Plan plan = PlanOf(kTwoOverloads, {.custom_should_partition_ops = {"sin"}});
  plan.partitions[0].inputs.push_back(plan.partitions[0].outputs[0]);
  EXPECT_THAT(VerifySignatures(plan).ToString(), HasSubstr("an input without a value"));
}

TEST(Capture, AHostOpRunsOnEveryCallWithFreshInputs) {
  int calls = 0;
  CompilerOptions options = {{.backend = "sim"}};
  ASSERT_TRUE(options.ops
                  .Register({.name = "test::count",
                             .infer = LikeFirstOperand,
                             .host =
                                 [&](const std::vector<Tensor>& in, const Attrs&) {
                                   ++calls;
                                   return in[0];
                                 }})
                  .ok());
  const Graph graph = TestGraph(
      "input x: i32[1]\na = add(x, 1)\nb = test::count(a)\nadd_(x, b)\nreturn b", options.ops);
  const auto program = Compiler(options).Compile(graph).value();
  for (int call = 0; call < 4; ++call) {
    const RunResult result =
        program->Run({Tensor::OfInts({DType::kI32, {1}}, {10 * call})}).value();
    EXPECT_EQ(result.mutated[0].AsInt(0), 20 * call + 1);
    EXPECT_EQ(calls, call + 1);
  }
  EXPECT_THAT(program->Run({}), FailsWith("takes 1 inputs"));
  EXPECT_THAT(program->Run({Tensor({DType::kF32, {1}})}), FailsWith("'x' is i32[1]"));
}

TEST(Autotune, OnlyANondeterministicBuildMayChangeBits) {
  const Graph graph = TestGraph("input x: f32[8,1000]\ne = exp(x)\ny = sum(e, axes=[1])\nreturn y");
  int exact[2] = {};
  for (bool deterministic : {false, true}) {
    for (int seed = 1; seed <= 20; ++seed) {
      Compiler compiler({{.deterministic = deterministic,
                          .autotune = true,
                          .autotune_seed = seed,
                          .backend = "sim",
                          .compile_workers = seed % 2}});
      exact[deterministic] += RunsExactly(compiler, graph).value();
    }
  }
  EXPECT_LT(exact[false], 20);
  EXPECT_EQ(exact[true], 20);
  Compiler really_timed({{.autotune = true, .backend = "sim"}});
  Trace trace;
  EXPECT_TRUE(RunsExactly(really_timed, graph, {.trace = &trace}).value());
  EXPECT_EQ(Fired(trace, "autotune/pick").size(), 1);
}

TEST(UsersText, NeverReachesAKernelOrSplitsASite) {
  const Graph graph = TestGraph(
      "input \"*/ #error x\": f32[4]\n\"a,b/c@*\\n\" = neg(\"*/ #error x\")\nreturn "
      "\"a,b/c@*\\n\"");
  Compiler compiler;
  Trace trace;
  const PlannedProgram program = compiler.MakePlans(graph, {.trace = &trace}).value();
  EXPECT_THAT(HipSource(compiler.BuildModule(program, {})->kernels), Not(HasSubstr("#error")));
  EXPECT_THAT(Fired(trace, "narrow"),
              ElementsAre("g0/codegen/narrow_indices/narrow@a%2cb%2fc%40%2a%0a"));
}

}  // namespace
}  // namespace lockstep
