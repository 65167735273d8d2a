// The cases in testdata give each op's values. They are exact, except in *.approximate.case.

#include <array>
#include <cmath>
#include <set>

#include "compiler/base/files.h"
#include "compiler/reference/evaluate.h"
#include "compiler/reference/scalar.h"
#include "compiler/text/parser.h"
#include "compiler/text/printer.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

std::vector<std::string> CaseFiles() { return ListFolder("compiler/reference/testdata"); }

// The graph returns each value that has an expectation.
Program Load(const std::string& path) {
  Program program = ParseProgram(ReadFile(path).value(), {.file_name = path}).value();
  Graph& graph = program.graph;
  for (const Expectation& expected : program.expectations) {
    for (int i = 0; i < graph.size(); ++i) {
      for (int k = 0; k < std::ssize(graph.nodes[i].results); ++k) {
        if (graph.name({i, k}) == expected.name) graph.outputs.push_back({i, k});
      }
    }
  }
  return program;
}

bool Close(const Tensor& actual, const Tensor& expected) {
  for (int64_t i = 0; i < expected.elements(); ++i) {
    const double error = std::fabs(actual.AsDouble(i) - expected.AsDouble(i));
    if (!(error <= 1e-9 * std::fabs(expected.AsDouble(i)) + 1e-15)) return false;
  }
  return true;
}

RunResult RunText(absl::string_view text, const NodeObserver& observer = nullptr) {
  const Graph graph = ParseGraph(text).value();
  return Evaluate(graph, graph.InputData(), {}, observer).value();
}

TEST(Reference, GivesTheExpectedValues) {
  for (const std::string& path : CaseFiles()) {
    const auto [graph, directives, expectations] = Load(path);
    const RunResult result = Evaluate(graph, graph.InputData()).value();
    ASSERT_EQ(result.outputs.size(), expectations.size());
    const auto matches = path.ends_with(".approximate.case") ? Close : Identical;
    for (size_t i = 0; i < expectations.size(); ++i) {
      EXPECT_TRUE(matches(result.outputs[i], expectations[i].value))
          << path << ": " << expectations[i].name << " is " << PrintData(result.outputs[i]);
    }
  }
}

TEST(Reference, EveryOpHasAnExpectation) {
  std::set<const OpDef*> covered;
  for (const std::string& path : CaseFiles()) {
    const Graph graph = Load(path).graph;
    for (Value output : graph.outputs) covered.insert(graph.producer(output).op);
    // A write is checked through its target.
    for (const Node& node : graph.nodes) {
      if (node.op->mutates) covered.insert(node.op);
    }
  }
  for (const OpDef& op : BuiltinOps()) {
    if (op.is_leaf() || op.kind == OpKind::kForeign) continue;
    EXPECT_TRUE(covered.contains(&op)) << op.name << " needs an expectation in testdata";
  }
}

TEST(Reference, ReportsWritesAndLeavesItsInputsAlone) {
  const Graph graph = ParseGraph(R"(
    input a: f32[2] = [1, 2]
    input b: f32[2] = [3, 4]
    add_(b, a)
    return a)")
                          .value();
  const RunResult result = Evaluate(graph, graph.InputData()).value();
  ASSERT_EQ(result.mutated.size(), 1);
  EXPECT_EQ(PrintData(result.mutated[0]), "[4, 6]");
  EXPECT_EQ(PrintData(graph.nodes[1].data), "[3, 4]");
}

TEST(Reference, ObserverSeesValuesAsTheyWere) {
  std::string seen;
  RunText("input x: i8[] = 3\nv = reshape(x, shape=[1])\nmul_(x, x)\nreturn v",
          [&](int node, const std::vector<Tensor>& results) {
            absl::StrAppend(&seen, node, "=", PrintData(results[0]), " ");
          });
  EXPECT_EQ(seen, "0=3 1=3 2=9 ");
}

TEST(Reference, LongSumsDoNotStall) {
  const RunResult result =
      RunText("const x: f32[] = 0.1\nmany = expand(x, shape=[4194304])\nm = mean(many)\nreturn m");
  EXPECT_EQ(PrintData(result.outputs[0]), "0.1");
}

TEST(Reference, RefusesWhatItCannotRun) {
  const auto error = [](const char* text, const std::vector<Tensor>& inputs) {
    return Evaluate(ParseGraph(text).value(), inputs).status();
  };
  constexpr char kOneInput[] = "input x: f32[2]\nreturn x";
  EXPECT_EQ(error(kOneInput, {}), Invalid("the graph takes 1 inputs, not 0"));
  EXPECT_EQ(error(kOneInput, {Tensor()}), Invalid("input 'x' has no value"));
  EXPECT_EQ(error(kOneInput, {Tensor({DType::kF32, {3}})}),
            Invalid("input 'x' is f32[2], but its value is f32[3]"));
  EXPECT_EQ(error("y: f32[] = foreign(op=\"Odd\", payload=\"\")\nreturn y", {}),
            Unsupported("cannot run 'Odd' (node 'y')"));
  EXPECT_EQ(error("y = iota(size=137438953472)\nreturn y", {}).code(),
            absl::StatusCode::kResourceExhausted);
}

using Block = std::array<uint32_t, 4>;

// Philox4x32-10 over its whole counter, of which RandomBits reaches all but one bit.
Block Philox(Block counter, uint32_t key0, uint32_t key1) {
  for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9, key1 += 0xBB67AE85) {
    const auto high = [](uint64_t a, uint64_t b) { return static_cast<uint32_t>(a * b >> 32); };
    counter = {high(0xCD9E8D57, counter[2]) ^ counter[1] ^ key0, 0xCD9E8D57 * counter[2],
               high(0xD2511F53, counter[0]) ^ counter[3] ^ key1, 0xD2511F53 * counter[0]};
  }
  return counter;
}

TEST(Random, IsPhilox) {
  // The known answers that Random123 publishes.
  ASSERT_EQ(Philox({}, 0, 0), (Block{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  ASSERT_EQ(Philox({~0U, ~0U, ~0U, ~0U}, ~0U, ~0U),
            (Block{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  ASSERT_EQ(Philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0xa4093822, 0x299f31d0),
            (Block{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));

  const Block block =
      Philox({0x11111111, 0x22222222, 0x33333333, 0x44444444}, 0x55555555, 0x66666666);
  for (size_t half : {0, 1}) {
    EXPECT_EQ(RandomBits(0x6666666655555555, 0x4444444433333333, 0x2222222211111111 * 2 + half),
              uint64_t{block[2 * half]} << 32 | block[2 * half + 1]);
  }
  EXPECT_EQ(RandomBits(0, 0, 0), 0x6627e8d5e169c58d);
  // The 10000th word of a default std::philox4x32, which C++26 prescribes.
  EXPECT_EQ(RandomBits(20111115, 0, 4999) & 0xffffffff, 1955073260);
}

TEST(Random, AValueDependsOnStreamAndPositionAlone) {
  const std::vector<Tensor> draws = RunText(R"(
    const seed: i64[] = 5
    first = rand(seed, shape=[6])
    second = rand(seed, shape=[6])
    again = rand(seed, shape=[2,3], stream=1)
    return first, second, again)")
                                        .outputs;
  EXPECT_NE(draws[0].raw(), draws[1].raw());
  EXPECT_EQ(draws[1].raw(), draws[2].raw());
}

TEST(Random, NormalDrawsHaveMeanZeroAndVarianceOne) {
  const std::vector<Tensor> moments =
      RunText(
          "const s: i64[] = 1\nx = randn(s, shape=[40000])\nm = mean(x)\nv = var(x)\nreturn m, v")
          .outputs;
  EXPECT_NEAR(moments[0].AsDouble(0), 0, 0.02);
  EXPECT_NEAR(moments[1].AsDouble(0), 1, 0.03);
}

}  // namespace
}  // namespace lockstep
