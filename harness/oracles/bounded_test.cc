#include "harness/oracles/bounded.h"

#include "compiler/reference/evaluate.h"
#include "compiler/text/parser.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

// Judges a graph with one output, whose first element a target got as `actual`.
struct Judge {
  explicit Judge(const std::string& text) : graph(ParseGraph(text + "\nreturn y").value()) {}

  RunResult With(double first) const {
    Tensor y = Evaluate(graph, graph.InputData()).value().outputs[0].Clone();
    y.set_bits(0, BitsFromDouble(y.dtype(), first));
    return {{y}};
  }

  std::string operator()(std::optional<double> expected, double actual,
                         bool bitwise = false) const {
    const Bounds bounds = ComputeBounds(graph, graph.InputData()).value();
    const RunResult other = With(expected.value_or(0));
    const Comparison comparison = {
        .expected = Comparison::Side{"there"}, .actual = {"here"}, .bitwise = bitwise};
    return CompareWithinBounds(graph, &bounds, expected ? &other : nullptr, With(actual),
                               comparison)
        .verdict.signature;
  }

  Graph graph;
};

TEST(Bounded, LabelsEachKindOfDifference) {
  const Judge exact("input x: f32[] = 3\ny = add(x, x)");
  EXPECT_EQ(exact({}, 6), "");
  EXPECT_EQ(exact({}, 6.0000005), kWithinRounding);
  EXPECT_EQ(exact({}, 6.001), kWrongValue);
  EXPECT_EQ(exact({}, NAN), kWrongValue);
  EXPECT_EQ(Judge("input x: f32[] = -0\ny = add(x, 0)")({}, -0.0), kSignOfZero);
  EXPECT_EQ(Judge("input x: i32[] = 3\ny = add(x, x)")({}, 7), kWrongValue);
  EXPECT_EQ(Judge("input x: f64[] = 1\ny = div(x, 3)")({}, 1.0F / 3), kWithinRounding);
}

TEST(Bounded, ALargeNeighbourExcusesNothing) {
  const Judge exact("input x: f64[2] = [0, 1e12]\ny = sub(x, 1)");
  EXPECT_EQ(exact({}, 1), kWrongValue);
  const Judge rounded("input x: f64[2] = [1, 1e12]\ny = div(x, 3)");
  EXPECT_EQ(rounded({}, 0.3), kWrongValue);
  EXPECT_EQ(rounded({}, 1.0F / 3), kWithinRounding);
}

TEST(Bounded, RoundingCountsOnlyWhenBitsWerePromised) {
  const Judge rounded("input x: f32[] = 1\ny = exp(x)");
  EXPECT_EQ(rounded(2.7182817, 2.718282), "");
  EXPECT_EQ(rounded(2.7182817, 2.718282, /*bitwise=*/true), kWithinRounding);
  EXPECT_EQ(rounded(2.7182817, 2.72), kWrongValue);
  EXPECT_EQ(rounded(1, 2.7182817, /*bitwise=*/true), kWrongValue);
}

TEST(Bounded, SkipsWhatNoOneCanJudge) {
  EXPECT_EQ(Judge("input x: f32[] = 0.1\nm = mul(x, 10)\ny = floor(m)")({}, 0),
            "every result is left open");
  // Both sides mean something else by the op.
  EXPECT_EQ(Judge("input x: f32[] = 1\ny = exp(x)")(5, 6), "every result is left open");
}

TEST(Bounded, ADeepModelIsHeldToTheMeasuredError) {
  std::string text = "const w: f32[2,2] = [0.6, 0.8, -0.8, 0.6]\ninput v0: f32[1,2] = [0.3, 0.7]\n";
  for (int i = 0; i < 80; ++i) absl::StrAppend(&text, "v", i + 1, " = matmul(v", i, ", w)\n");
  const Judge deep(text + "y = clone(v80)");
  const double right = Evaluate(deep.graph, deep.graph.InputData()).value().outputs[0].AsDouble(0);
  EXPECT_EQ(deep({}, right + 0.1), "") << "the worst case says nothing here";
  EXPECT_EQ(deep(right, right + 0.1), kWrongValue);
  EXPECT_EQ(deep(right, right + 1e-6), "");
}

}  // namespace

}  // namespace lockstep
