// The lowerings that replace a plain loop, on `sim`, at sizes that leave runs uneven.

#include "absl/strings/substitute.h"
#include "compiler/testing.h"

namespace lockstep {
namespace {

using testing::IsEmpty;
using testing::Not;

// Expects the reference's bits, also with short runs, and that a site with `rule` is taken.
void ExpectExactThrough(const std::string& rule, const std::string& text) {
  Graph graph = TestGraph(text);
  if (Tensor& x = graph.nodes[0].data; IsFloat(x.dtype()) && rule.starts_with("merge_sort")) {
    for (int64_t i = 3; i < x.elements(); i += 17)
      x.set_bits(i, BitsFromDouble(x.dtype(), i % 3 == 0 ? NAN : i % 3 == 1 ? -0.0 : INFINITY));
  }
  for (Config config : {Config{}, Config{.serial_elements = 1, .large_elements = 1}}) {
    config.backend = "sim";
    Compiler compiler({config});
    Trace trace;
    const absl::StatusOr<bool> exact = RunsExactly(compiler, graph, {.trace = &trace});
    EXPECT_TRUE(exact.value_or(false)) << exact.status() << "\n" << text;
    EXPECT_THAT(Fired(trace, rule), Not(IsEmpty())) << text;
  }
}

TEST(Lowering, LongLinesAreRankedByMerging) {
  for (const char* type : {"f32[3,65]", "bf16[2,1031]", "i64[1,256]", "bool[2,100]"}) {
    for (const char* descending : {"false", "true"}) {
      ExpectExactThrough("merge_sort/rank",
                         absl::Substitute("input x: $0\ny = sort_rank(x, descending=$1)\nreturn y",
                                          type, descending));
    }
  }
}

TEST(Lowering, TopKeepsOnlyTheFirstOfEachRun) {
  for (auto [length, k] : {std::pair(1, 1), {8, 2}, {17, 17}, {300, 1}, {1031, 50}, {259, 258}}) {
    ExpectExactThrough(
        "merge_sort/top",
        absl::Substitute("input x: f32[2,$0,3]\ny, i = topk(x, k=$1, axis=1)\n"
                         "z, j = topk(x, k=$1, axis=1, largest=false)\nreturn y, i, j",
                         length, k));
  }
}

TEST(Lowering, LongScattersSortTheirUpdates) {
  constexpr char kText[] = R"(
    input x: f32[2,5,8]
    input i: i64[$0]
    input v: f32[2,150,8]
    spread = expand(i, shape=[2,150,8])
    y = $1(x, spread, v, axis=1, combine="$2")
    return y)";
  for (const char* indices : {"150,1", "2,150,1", "2,150,8"}) {
    for (const char* op : {"scatter", "scatter_"}) {
      for (const char* combine : {"none", "add", "mul", "max"})
        ExpectExactThrough("merge_sort/scatter", absl::Substitute(kText, indices, op, combine));
    }
  }
}

TEST(Lowering, ScansTakeManyStepsAtOnce) {
  for (const char* shape : {"3,32", "2,70", "2,125", "1,1000", "1,12032"})
    ExpectExactThrough("narrow",
                       absl::Substitute("input x: f32[$0]\ny = cumsum(x)\nreturn y", shape));
}

TEST(Lowering, WindowsAndDepthwiseProductsAreSpeltOut) {
  ExpectExactThrough("unroll/window", R"(
    input x: bf16[2,3,9,8] grad
    a = avg_pool(x, size=[3,3], stride=[2,1], low=[1,1])
    y = max_pool(a, size=[2,3])
    backward(y)
    return y)");
  ExpectExactThrough("unroll/product", R"(
    input x: f32[2,3,9,8]
    input w: f32[3,1,5,5]
    y = conv(x, w, groups=3, low=[2,2], high=[2,2])
    return y)");
}

}  // namespace
}  // namespace lockstep
