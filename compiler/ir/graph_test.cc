// The verifier, effect edges, and rewriting.

#include "compiler/ir/definition.h"
#include "compiler/ir/effects.h"
#include "compiler/ir/rewriter.h"
#include "compiler/ir/verifier.h"
#include "compiler/text/parser.h"
#include "compiler/text/printer.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

Graph ReadWriteRead() {
  return ParseGraph(R"(
    input x: f32[4]
    const c: f32[2] = 1
    before = sum(x)
    part = slice(x, stop=2)
    write = copy_(part, c)
    later = neg(x)
    return before, later)")
      .value();
}

std::string ErrorAfter(void (*damage)(Graph&)) {
  Graph graph = ReadWriteRead();
  damage(graph);
  return std::string(Verify(graph).message());
}

std::string Names(const Graph& graph) {
  std::string names;
  for (const Node& node : graph.nodes)
    absl::StrAppend(&names, names.empty() ? "" : " ", node.name());
  return names;
}

TEST(Verifier, NamesTheNodeAndTheCause) {
  EXPECT_EQ(ErrorAfter([](Graph&) {}), "");
  EXPECT_EQ(ErrorAfter([](Graph& g) { g.nodes[2].op = nullptr; }), "node 2 has no op or no result");
  EXPECT_EQ(ErrorAfter([](Graph& g) { g.nodes[2].results[0].name = "x"; }),
            "two values are named 'x'");
  EXPECT_EQ(ErrorAfter([](Graph& g) { g.nodes[2].operands[0] = {5, 0}; }),
            "'before': uses a value before it is defined");
  EXPECT_EQ(ErrorAfter([](Graph& g) { g.nodes[2].operands[0] = {0, 1}; }),
            "'before': uses a value before it is defined");
  EXPECT_EQ(ErrorAfter([](Graph& g) { g.nodes[5].results[0].type.shape = {3}; }),
            "'later': is declared f32[3] but computes f32[4]");
  EXPECT_EQ(ErrorAfter([](Graph& g) { g.nodes[2].attrs.Set({"axes", Shape{-1}}); }),
            "'before': has attributes that are not in normal form");
  EXPECT_EQ(ErrorAfter([](Graph& g) { g.nodes[1].data = {}; }),
            "'c': is a constant without a value of its type");
  EXPECT_EQ(ErrorAfter([](Graph& g) { g.nodes[4].operands[0] = {1, 0}; }),
            "'write': writes to a constant or through expand");
  EXPECT_EQ(ErrorAfter([](Graph& g) { g.nodes[5].after = {}; }),
            "'later': its effect edges are not those of its place in the graph");
  EXPECT_EQ(ErrorAfter([](Graph& g) { g.outputs[0] = {6, 0}; }), "an output is not defined");
}

TEST(Verifier, AcceptsOnlyOrdersThatKeepEffects) {
  EXPECT_TRUE(Verify(Reordered(ReadWriteRead(), {1, 0, 3, 2, 4, 5})).ok());
  EXPECT_EQ(Verify(Reordered(ReadWriteRead(), {0, 1, 3, 4, 2, 5})),
            Invalid("'write': must come after 'before'"));
  EXPECT_EQ(Verify(Reordered(ReadWriteRead(), {0, 1, 2, 3, 5, 4})),
            Invalid("'later': must come after 'write'"));
}

TEST(Effects, OrderReadsAndWritesButNotViews) {
  const Graph graph = ReadWriteRead();
  EXPECT_EQ(EffectEdges(graph), (std::vector<std::vector<int>>{{}, {}, {}, {}, {2}, {4}}));
  EXPECT_EQ(MutatedInputs(graph), std::vector{0});
  const Aliases aliases(graph);
  EXPECT_EQ(aliases.Root({4, 0}), (Value{0, 0}));
  EXPECT_FALSE(aliases.Mutable(5));
  EXPECT_TRUE(aliases.TouchesMutable(graph, 5));
}

TEST(Effects, ChainCustomOps) {
  const Graph graph =
      ParseGraph("input x: f32[]\ndemo::scale(x)\nneg(x)\ndemo::host_reverse(x)\nreturn").value();
  EXPECT_EQ(EffectEdges(graph), (std::vector<std::vector<int>>{{}, {}, {}, {1}}));
}

TEST(Liveness, KeepsJustTheWritesThatCanBeSeen) {
  const Graph graph = ParseGraph(R"(
    input x: f32[2]
    dead = exp(x)
    buffer = neg(x)
    view = reshape(buffer, shape=[1,2])
    seen = add_(view, x)
    result = abs(buffer)
    unseen = mul_(buffer, x)
    custom = demo::scale(x)
    to_input = copy_(x, result)
    return)")
                          .value();
  EXPECT_EQ(Names(KeepOnly(graph, LiveNodes(graph)).value()),
            "x buffer view seen result custom to_input");
}

TEST(Rewriter, ReplacementsTakeTheOldNameAndMustKeepTheType) {
  const Graph graph = ParseGraph("input x: f32[2]\ny = neg(x)\nreturn y").value();
  const auto replaced = [&](Expr (*with)(Expr)) {
    Rewriter rewriter(graph);
    rewriter.Keep(0);
    const Exprs in = rewriter.Begin(1, "r");
    rewriter.Replace(1, {with(in[0])});
    return rewriter.Finish();
  };
  EXPECT_EQ(Names(replaced([](Expr x) { return x * -1; }).value()), "x y.r0 y");
  EXPECT_EQ(replaced([](Expr x) { return Apply("sum", x); }).status(),
            Invalid("'y' is f32[2] and cannot be replaced by f32[]"));
}

TEST(Definitions, HalfPrecisionWidensAndRoundsOnce) {
  const Graph graph = ParseGraph("input x: f16[2]\ny = silu(x)\nreturn y").value();
  const Graph inlined =
      InlineDefinitions(graph, {}, "d", [](const Graph&, const Node&) { return true; }).value();
  EXPECT_EQ(PrintGraph(inlined),
            "input x: f16[2]\n"
            "y.d0: f32[2] = cast(x, dtype=f32)\n"
            "y.d1: f32[2] = sigmoid(y.d0)\n"
            "y.d2: f32[2] = mul(y.d0, y.d1)\n"
            "y: f16[2] = cast(y.d2, dtype=f16)\n"
            "return y\n");
  EXPECT_EQ(inlined.nodes[2].source->name, "silu");
}

}  // namespace
}  // namespace lockstep
