#include "harness/bounds/bounds.h"

#include "compiler/reference/evaluate.h"
#include "compiler/text/parser.h"
#include "gtest/gtest.h"
#include "harness/generator/generator.h"

namespace lockstep {
namespace {

Bounds BoundsOf(const std::string& text, bool extrema_keep_nan = true) {
  const Graph graph = ParseGraph(text).value();
  return ComputeBounds(graph, graph.InputData(), {.extrema_keep_nan = extrema_keep_nan}).value();
}

// A letter for each element of the last result: exact, either zero, bounded or open.
std::string Kinds(const std::string& text, bool extrema_keep_nan = true) {
  const Enclosure last = BoundsOf(text + "\nreturn y", extrema_keep_nan).results.back();
  std::string kinds;
  for (int64_t i = 0; i < last.radius.elements(); ++i) {
    const double radius = last.radius_at(i);
    kinds += radius == 0 ? 'e' : radius == kEitherZero ? 'z' : radius == kOpen ? 'o' : 'b';
  }
  return kinds;
}

TEST(Bounds, SmallIntegersStayExact) {
  EXPECT_EQ(Kinds("input x: f32[2,2] = [1, 2, 3, 0.1]\ny = matmul(x, x)"), "ebbb");
  EXPECT_EQ(Kinds("input x: bf16[2] = [3, 255]\ny = mul(x, 3)"), "eb");
  EXPECT_EQ(Kinds("input x: f32[2,2] = [1, 2, 16777216, 1]\ny = sum(x, axes=[1])"), "eb");
  EXPECT_EQ(Kinds("input x: f32[2] = [2, 3]\ny = div(6, x)"), "eb");
  EXPECT_EQ(Kinds("input x: f64[] = 2.3e-308\ny = mul(x, 1.1)"), "b");
}

TEST(Bounds, TheSignOfZeroCountsWhereItIsSpecified) {
  EXPECT_EQ(Kinds("input x: f32[] = -0\ns = add(x, 0)\ny = div(1, s)"), "e");
  EXPECT_EQ(Kinds("input x: f32[2] = [-0, -1]\ny = relu(x)"), "ze");
  EXPECT_EQ(Kinds("input x: f32[] = -0\nr = relu(x)\ny = div(1, r)"), "o");
}

TEST(Bounds, AJumpIsOpenOnlyWhereRoundingCouldTipIt) {
  EXPECT_EQ(Kinds("input x: f32[2] = [0.1, 0.15]\nm = mul(x, 10)\ny = floor(m)"), "oe");
  EXPECT_EQ(Kinds("input x: f32[2] = [0, 1]\ne = exp(x)\ny = lt(e, 1)"), "oe");
  EXPECT_EQ(Kinds("input x: f32[2,2] = [1, 2, 1, 1.0000001]\ne = exp(x)\ny = argmax(e)"), "eo");
}

TEST(Bounds, WhatSpecificationsLeaveOpenIsOpen) {
  EXPECT_EQ(Kinds("input x: i32[2] = [2147483647, 1]\ny = add(x, 1)"), "oe");
  EXPECT_EQ(Kinds("input x: u8[] = 255\ny = add(x, 1)"), "e");
  EXPECT_EQ(Kinds("input x: f32[3] = [nan, 300, 3.5]\ny = cast(x, dtype=u8)"), "ooe");
  EXPECT_EQ(Kinds("input x: i32[2] = [32, 3]\ny = shl(1, x)"), "oe");
  EXPECT_EQ(Kinds("input x: f32[2] = [nan, 1]\ny = max(x)"), "e");
  EXPECT_EQ(Kinds("input x: f32[2] = [nan, 1]\ny = max(x)", /*extrema_keep_nan=*/false), "o");
  EXPECT_EQ(Kinds("input x: f32[3] = [1, 2, 3]\ninput i: i64[3] = [0, 0, 1]\ny = scatter(x, i, x)"),
            "oee");
}

TEST(Bounds, ARemainderOfExactOperandsIsSpecified) {
  EXPECT_EQ(Kinds("input x: f32[3] = [inf, 0, 0.1]\ny = rem(1, x)"), "eeb");
  EXPECT_EQ(Kinds("input x: f32[2] = [inf, -inf]\ny = mod(-1, x)"), "ee");
}

TEST(Bounds, NamesHazards) {
  EXPECT_TRUE(BoundsOf("input x: i32[] = -2147483648\ny = div(x, -1)\nreturn y").hazards.division);
  EXPECT_FALSE(BoundsOf("input x: i32[] = -2147483647\ny = div(x, -1)\nreturn y").hazards.division);
  EXPECT_TRUE(BoundsOf("input x: f32[2] = 1\ninput i: i64[1] = 2\ny = gather(x, i)\nreturn y")
                  .hazards.index);
  EXPECT_FALSE(BoundsOf("input x: f32[2] = 1\ninput i: i64[1] = -2\ny = gather(x, i)\nreturn y")
                   .hazards.index);
}

TEST(Bounds, CancellationWidensTheBound) {
  const auto relative = [](const char* subtrahend) {
    const Ball y = BoundsOf(absl::StrCat("input x: f32[] = 1\ne = exp(x)\ny = sub(e, ", subtrahend,
                                         ")\nreturn y"))
                       .results[0]
                       .at(0);
    return y.radius / std::abs(y.mid);
  };
  EXPECT_LT(relative("1"), 1e-5);
  EXPECT_GT(relative("2.718"), 1e-3);
}

// The reference is one careful implementation, written without these rules in mind.
TEST(Bounds, HoldTheReferenceAndLeaveLittleOpen) {
  int64_t all = 0, open = 0;
  for (int index = 0; index < 1500; ++index) {
    Choices choices = Choices::FromSeed(7, index);
    const Graph graph = GenerateGraph(choices, {.portable = true});
    const absl::StatusOr<Bounds> bounds = ComputeBounds(graph, graph.InputData());
    if (absl::IsUnimplemented(bounds.status())) continue;
    RunResult run = Evaluate(graph, graph.InputData()).value();
    run.outputs.insert(run.outputs.end(), run.mutated.begin(), run.mutated.end());
    run.outputs.insert(run.outputs.end(), run.gradients.begin(), run.gradients.end());
    for (size_t r = 0; r < run.outputs.size(); ++r) {
      const Enclosure& allowed = bounds.value().results[r];
      const Tensor& got = run.outputs[r];
      for (int64_t i = 0; i < got.elements(); ++i, ++all) {
        const double radius = allowed.radius_at(i), mid = allowed.mid.AsDouble(i),
                     value = got.AsDouble(i);
        open += radius == kOpen;
        const bool inside = radius == kOpen || (std::isnan(mid) && std::isnan(value)) ||
                            (value == mid ? radius > 0 || std::signbit(value) == std::signbit(mid)
                                          : std::abs(value - mid) <= radius);
        EXPECT_TRUE(inside) << "case " << index << ", result " << r << "[" << i << "]: " << value
                            << " against " << mid << " within " << radius;
        if (!inside) break;
      }
    }
  }
  EXPECT_LT(open * 7, all) << open << " of " << all << " elements are open";
}

}  // namespace

}  // namespace lockstep
