#include "compiler/onnx/export.h"

#include "compiler/onnx/decode.h"
#include "compiler/onnx/round_trip.h"
#include "compiler/text/parser.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr char kInputs[] = R"(
input x: f32[2,3] = [1.5, -0.25, nan, -0, 3e9, -7]
input w: f32[3,3] = [1, 2, 3, 0.1, 0.2, 0.3, -4, 5, -6]
input n: i32[2,3] = [-2147483648, -9, 7, 0, 5, 100]
input k: i32[2,3] = [-1, 0, 2, 40, -3, 1]
)";

Graph Parse(const std::string& lines) {
  absl::StatusOr<Graph> graph = ParseGraph(kInputs + lines);
  EXPECT_TRUE(graph.ok()) << graph.status();
  return graph.value_or(Graph{});
}

onnx::GraphProto Exported(const std::string& lines) {
  return onnx::DecodeModel(ExportOnnx(Parse(lines)).value())->graph();
}

std::vector<std::string> OpsOf(const std::string& lines) {
  std::vector<std::string> ops;
  const onnx::GraphProto graph = Exported(lines);
  for (const onnx::NodeProto& node : graph.node()) ops.push_back(node.op_type());
  return ops;
}

TEST(Export, ImportingItGivesTheSameBits) {
  for (const char* lines :
       {"y = expm1(x)",
        "y = log1p(x)",
        "y = atan2(x, x)",
        "y = fma(w, w, w)",
        "y = trunc(x)",
        "y = ne(x, x)",
        "y = cast(x, dtype=i32)",
        "y = cast(x, dtype=u8)",
        "y = div(n, k)",
        "y = rem(n, k)",
        "y = mod(n, k)",
        "y = shl(n, k)",
        "y = shr(n, k)",
        "y = gather(x, k, axis=1)",
        "y = index_select(w, k, axis=0)",
        "y = scatter(x, k, x, axis=1, combine=add)",
        "y = sort_rank(x, descending=true)",
        "y = flip(x, axes=[1])",
        "y = unfold(w, axis=0, size=2)",
        "y = sum(w, axes=[])",
        "y = var(w, axes=[0], correction=1)",
        "y = attention(w, w, w, causal=true)",
        "y = slice_update(w, x, axis=0, start=0, stop=3, step=2)",
        "const f: f32[] = 8\ny = pad(x, f, low=[-1,2], high=[1,-1], interior=[2,1])",
        "e = slice(x, axis=1, start=1, stop=1)\ny = max(e, axes=[1])",
        "h = cast(w, dtype=bf16)\ny = linear(h, h)",
        "h = cast(w, dtype=f64)\ny = leaky_relu(h, alpha=0.1)",
        "b = cast(n, dtype=bool)\nc = not(b)\ny = where(b, c, b)",
        "s = cast(n, dtype=i8)\ny = prod(s, axes=[0])",
        "r = slice(w, axis=0, start=1, stop=3)\nu = add_(r, x)\ny = neg(w)",
        "input p: f32[3,3] grad = 0.5\nm = matmul(p, w)\nt = tanh(m)\ny = backward(t, w)",
        "y = demo::scale.triple(x)"}) {
    EXPECT_EQ(CheckRoundTrip(Parse(std::string(lines) + "\nreturn y")), absl::OkStatus()) << lines;
  }
}

TEST(Export, CompositesStayWhole) {
  EXPECT_THAT(OpsOf("a = linear(x, w)\nb = gelu(a)\ny = softmax(b)\nreturn y"),
              ElementsAre("Gemm", "Gelu", "Softmax"));
}

TEST(Export, EdgesAreSpelledOutOnlyWhereValuesMayReachThem) {
  EXPECT_THAT(OpsOf("y = div(n, k)\nreturn y"), Contains("Where"));
  EXPECT_THAT(OpsOf("const d: i32[] = 3\ny = div(n, d)\nreturn y"), ElementsAre("Div"));
  EXPECT_THAT(OpsOf("y = embedding(w, k)\nreturn y"), Contains("Where"));
  EXPECT_THAT(OpsOf("input i: i64[4]\ny = embedding(w, i)\nreturn y"), ElementsAre("Gather"));
}

TEST(Export, InputsKeepTheirNamesAndOutputsAreDistinct) {
  const onnx::GraphProto graph = Exported("y = neg(x)\nu = copy_(n, k)\nreturn y, y, w");
  const auto named = [](const char* name) {
    return testing::Property(&onnx::ValueInfoProto::name, name);
  };
  EXPECT_THAT(graph.input(), ElementsAre(named("x"), named("w"), named("n"), named("k")));
  EXPECT_THAT(graph.output(),
              ElementsAre(named("y"), named("y.out"), named("w.out"), named("k.out")));
}

TEST(Export, RefusesWhatOnnxCannotSay) {
  const absl::Status status =
      ExportOnnx(
          Parse(
              "const s: i64[] = 1\nr = rand(s, shape=[2])\nh = demo::host_reverse(x)\nreturn r, h"))
          .status();
  EXPECT_TRUE(absl::IsUnimplemented(status));
  EXPECT_THAT(status.ToString(), AllOf(HasSubstr("random draw with defined bits (node 'r')"),
                                       HasSubstr("runs on the host (node 'h')")));
}

TEST(Export, ADamagedPayloadIsBadInput) {
  const absl::Status status =
      ExportOnnx(Parse("y: f32[2] = foreign(x, op=\"Det\", payload=\"AAAA\")\nreturn y")).status();
  EXPECT_TRUE(absl::IsInvalidArgument(status));
  EXPECT_THAT(status.ToString(), HasSubstr("foreign node 'y'"));
}

}  // namespace
}  // namespace lockstep
