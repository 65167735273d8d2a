// What a graph keeps when it grows.

#include <algorithm>

#include "compiler/ir/verifier.h"
#include "compiler/text/parser.h"
#include "gtest/gtest.h"
#include "harness/generator/generator.h"

namespace lockstep {
namespace {

TEST(Enlarged, MostGraphsGrowAndKeepMostOps) {
  int grown = 0, ops = 0, kept = 0;
  for (int i = 0; i < 300; ++i) {
    Choices choices = Choices::FromSeed(4, i);
    const Graph graph = GenerateGraph(choices);
    const absl::StatusOr<Graph> large = Enlarged(graph, i);
    if (!large.ok()) continue;
    ASSERT_EQ(Verify(*large, {}), absl::OkStatus());
    grown += std::ranges::any_of(large->nodes,
                                 [](const Node& node) { return node.type().elements() > 10'000; });
    ops += graph.CountOps();
    kept += large->CountOps();
  }
  EXPECT_GT(grown, 150);
  EXPECT_GT(kept, ops * 3 / 4);
}

TEST(Enlarged, ATransposedInputStaysSo) {
  const Graph graph = ParseGraph("input x: f32[3,5] strides=[1,3]\ny = exp(x)\nreturn y").value();
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const Node input = Enlarged(graph, seed).value().nodes[0];
    EXPECT_EQ(input.attrs.Ints("strides"), (Shape{1, input.type().shape[0]}));
  }
}

}  // namespace
}  // namespace lockstep
