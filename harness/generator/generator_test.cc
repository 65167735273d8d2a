// What holds of every generated graph, and what the options do.

#include "harness/generator/generator.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/base/hash.h"
#include "compiler/ir/verifier.h"
#include "compiler/reference/evaluate.h"
#include "compiler/text/parser.h"
#include "compiler/text/printer.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

Graph Generate(uint64_t seed, uint64_t index, const GeneratorOptions& options = {}) {
  Choices choices = Choices::FromSeed(seed, index);
  return GenerateGraph(choices, options);
}

testing::AssertionResult Runs(const Graph& graph) {
  absl::Status status = Verify(graph);
  if (status.ok()) status = Evaluate(graph, graph.InputData()).status();
  if (status.ok() && !graph.outputs.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << status << "\n" << PrintGraphBriefly(graph);
}

std::string Complaint(const GeneratorOptions& options) {
  return std::string(CheckGeneratorOptions(options).message());
}

Graph Filled(absl::string_view text, uint64_t seed = 1) {
  Graph graph = ParseGraph(text).value();
  EXPECT_TRUE(FillMissingInputs(graph, seed).ok());
  return graph;
}

std::pair<double, double> RangeOf(const Tensor& tensor) {
  std::set<double> values;
  for (int64_t i = 0; i < tensor.elements(); ++i) values.insert(tensor.AsDouble(i));
  return {*values.begin(), *values.rbegin()};
}

TEST(Choices, DependOnBothSeedAndIndex) {
  Choices a = Choices::FromSeed(1, 2), same = Choices::FromSeed(1, 2);
  const uint64_t word = a.Word();
  EXPECT_EQ(word, same.Word());
  EXPECT_NE(word, Choices::FromSeed(2, 1).Word());
  EXPECT_NE(word, Choices::FromSeed(1, 3).Word());
}

TEST(Choices, AnswersTakeAsFewBytesAsHoldThem) {
  Choices choices = Choices::FromBytes("\x07\x01\x02\xff");
  EXPECT_EQ(choices.Below(1), 0);
  EXPECT_EQ(choices.Below(5), 2);
  EXPECT_EQ(choices.Below(1000), 513);
  EXPECT_EQ(choices.Below(256), 255);
}

TEST(Choices, SimplestAnswersFollowTheEnd) {
  Choices choices = Choices::FromBytes("");
  EXPECT_EQ(choices.Between(3, 9), 3);
  EXPECT_FALSE(choices.OneIn(2));
  EXPECT_EQ(choices.Pick({7, 8}), 7);
  EXPECT_EQ(choices.Weighted({0, 1, 9}), 1);
}

TEST(Choices, WeightsSetTheChances) {
  Choices choices = Choices::FromSeed(0, 0);
  int counts[3] = {};
  for (int i = 0; i < 8000; ++i) ++counts[choices.Weighted({1, 0, 3})];
  EXPECT_NEAR(counts[0], 2000, 150);
  EXPECT_EQ(counts[1], 0);
}

TEST(Generator, GraphsRunAndSurvivePrinting) {
  for (int i = 0; i < 1500; ++i) {
    const Graph graph = Generate(1, i);
    ASSERT_TRUE(Runs(graph)) << i;
    ASSERT_GE(graph.CountOps(), 4);
    ASSERT_LE(graph.CountOps(), 24);
    const std::string text = PrintGraph(graph);
    const absl::StatusOr<Graph> parsed = ParseGraph(text);
    ASSERT_TRUE(parsed.ok()) << parsed.status() << "\n" << PrintGraphBriefly(graph);
    ASSERT_EQ(PrintGraph(*parsed), text);
    for (int k = 0; k < graph.size(); ++k) {
      const Node &before = graph.nodes[k], &after = parsed->nodes[k];
      ASSERT_TRUE(before.attrs == after.attrs && before.after == after.after) << text;
      ASSERT_TRUE(!before.data.has_value() || Identical(before.data, after.data)) << text;
    }
  }
}

// Seeds are how runs are reported and replayed, so a case must not vary with the machine or the C++
// compiler. After a deliberate change to the generator or the printer, record the new fingerprint.
TEST(Generator, CasesAreTheSameEverywhere) {
  std::string text;
  for (int i = 0; i < 500; ++i) {
    Choices choices = Choices::FromSeed(0, i);
    const Graph graph = GenerateGraph(choices);
    text += PrintGraph(graph) + PrintGraph(MutateGraph(graph, choices));
  }
  EXPECT_EQ(Fingerprint(text), "2bb14496fe724038e4f1b9ca16bca175");
}

TEST(Generator, AnyBytesGiveAValidGraph) {
  for (int i = 0; i < 600; ++i) {
    Choices source = Choices::FromSeed(2, i);
    std::string bytes(source.Below(300), static_cast<char>(i));
    for (char& byte : bytes) byte = i < 256 ? byte : static_cast<char>(source.Below(256));
    Choices choices = Choices::FromBytes(bytes);
    ASSERT_TRUE(Runs(GenerateGraph(choices))) << i;
  }
}

TEST(Generator, NoBytesGiveTheSimplestGraph) {
  Choices choices = Choices::FromBytes("");
  const Graph graph = GenerateGraph(choices);
  EXPECT_EQ(graph.CountOps(), 4);
  for (const Node& node : graph.nodes) EXPECT_EQ(ToString(node.type()), "f32[2,2]");
}

TEST(Generator, CountOfNodesIsExact) {
  for (int nodes : {1, 2, 3, 7, 16}) {
    for (int i = 0; i < 100; ++i) {
      const Graph graph = Generate(3, i, {.nodes = nodes});
      ASSERT_EQ(graph.CountOps(), nodes);
      ASSERT_TRUE(Runs(graph));
    }
  }
  const Graph largest = Generate(3, 0, {.nodes = kMaxGeneratedNodes});
  EXPECT_EQ(largest.CountOps(), kMaxGeneratedNodes);
  EXPECT_TRUE(Runs(largest));
}

TEST(Generator, EachOpCanStandAlone) {
  for (const OpDef& op : BuiltinOps()) {
    if (op.is_leaf() || op.kind == OpKind::kForeign) continue;
    const GeneratorOptions options = {.nodes = 3, .ops = {op.name}};
    ASSERT_EQ(Complaint(options), "");
    Choices no_bytes = Choices::FromBytes("");
    for (const Graph& graph :
         {GenerateGraph(no_bytes, options), Generate(4, 0, options), Generate(4, 1, options)}) {
      ASSERT_TRUE(Runs(graph));
      for (const Node& node : graph.nodes)
        ASSERT_TRUE(node.op->is_leaf() || node.op == &op) << op.name;
    }
  }
}

TEST(Generator, EachDTypeCanStandAlone) {
  for (DType dtype : kAllDTypes) {
    for (int i = 0; i < 30; ++i) {
      const Graph graph = Generate(5, i, {.dtypes = {dtype}});
      ASSERT_TRUE(Runs(graph));
      for (const Node& node : graph.nodes) {
        for (const Result& result : node.results) ASSERT_EQ(result.type.dtype, dtype);
      }
    }
  }
}

TEST(Generator, BadOptionsAreRefused) {
  EXPECT_EQ(Complaint({.nodes = 10001}), "the number of nodes must be from 1 to 10000, not 10001");
  EXPECT_NE(Complaint({.nodes = -1}), "");
  EXPECT_EQ(Complaint({.ops = {"sofmax"}}), "unknown op 'sofmax'; did you mean 'softmax'?");
  EXPECT_EQ(Complaint({.ops = {"foreign"}}), "'foreign' is not an op that can be generated");
  EXPECT_TRUE(Complaint({.ops = {"add", "gather"}, .dtypes = {DType::kF32}})
                  .starts_with("the op 'gather' cannot be generated with these dtypes"));
  EXPECT_EQ(Complaint({.ops = {"gather", "demo::scale"}, .dtypes = {DType::kF32, DType::kI32}}),
            "");
}

TEST(Mutation, KeepsGraphsValidAndChangesThem) {
  int unchanged = 0;
  for (int i = 0; i < 300; ++i) {
    Graph graph = Generate(6, i);
    Choices choices = Choices::FromSeed(7, i);
    for (int round = 0; round < 3; ++round) {
      const Graph mutant = MutateGraph(graph, choices);
      ASSERT_TRUE(Runs(mutant)) << i;
      for (size_t k = 0; k < graph.outputs.size(); ++k)
        ASSERT_EQ(mutant.type(mutant.outputs[k]), graph.type(graph.outputs[k]));
      unchanged += PrintGraph(mutant) == PrintGraph(graph);
      graph = mutant;
    }
  }
  EXPECT_LT(unchanged, 18);
}

TEST(Mutation, KeepsToTheOptionsOnALargeModelWithoutValues) {
  const Graph model = ParseGraph(R"(
    input x: f32[4096,4096]
    f: f32[4096,4096] = foreign(x, op="Mystery", payload="")
    y = add(f, x)
    z = cast(y, dtype=f32)
    return z)")
                          .value();
  for (int i = 0; i < 200; ++i) {
    Choices choices = Choices::FromSeed(8, i);
    const Graph mutant =
        MutateGraph(model, choices, {.ops = {"add", "mul", "cast"}, .dtypes = {DType::kF32}});
    ASSERT_TRUE(Verify(mutant).ok());
    for (const Node& node : mutant.nodes) {
      ASSERT_TRUE(node.op->is_leaf() || node.is("add") || node.is("mul") || node.is("cast") ||
                  node.is("foreign"));
      ASSERT_EQ(node.type().dtype, DType::kF32);
      ASSERT_LT(node.data.elements(), 5000);
    }
  }
}

TEST(Filling, ValuesSuitTheirUse) {
  const Graph graph = Filled(R"(
    input ids: i32[20,20]
    input table: f32[11,256]
    input weight: f32[8,256]
    input variance: f32[8]
    input given: f32[] = 5
    flat = reshape(ids, shape=[400])
    rows = embedding(table, flat)
    transposed = permute(weight, perm=[1,0])
    y = matmul(rows, transposed)
    shifted = add(variance, given)
    deviation = sqrt(shifted)
    return y, deviation)");
  ASSERT_TRUE(Runs(graph));
  const std::vector<Tensor> data = graph.InputData();
  EXPECT_EQ(RangeOf(data[0]), std::pair(0.0, 10.0));
  EXPECT_NEAR(RangeOf(data[1]).first, -1, 0.01);
  EXPECT_NEAR(RangeOf(data[2]).second, 1.0 / 16, 0.001);
  EXPECT_GE(RangeOf(data[3]).first, 0.5);
  EXPECT_EQ(data[4].AsDouble(0), 5);
}

TEST(Filling, AValueDependsOnTheSeedAndNotOnOtherInputs) {
  constexpr char kAlone[] = "input x: f32[9]\nreturn x";
  const Tensor value = Filled(kAlone).nodes[0].data;
  EXPECT_TRUE(Identical(value, Filled(absl::StrCat("input w: f32[9]\n", kAlone)).nodes[1].data));
  EXPECT_FALSE(Identical(value, Filled(kAlone, 2).nodes[0].data));
}

TEST(Filling, RefusesWhatMemoryCannotHold) {
  Graph graph =
      ParseGraph("input x: u8[1099511627776]\ninput y: u8[1099511627776]\nreturn x").value();
  EXPECT_EQ(FillMissingInputs(graph, 0).code(), absl::StatusCode::kResourceExhausted);
}

}  // namespace
}  // namespace lockstep
