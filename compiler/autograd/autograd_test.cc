// Checks each op's gradient against finite differences, and the rules that those cannot show.

#include "compiler/autograd/autograd.h"

#include <cmath>
#include <set>

#include "compiler/autograd/functionalize.h"
#include "compiler/base/names.h"
#include "compiler/ir/rewriter.h"
#include "compiler/ir/verifier.h"
#include "compiler/reference/evaluate.h"
#include "compiler/text/parser.h"
#include "compiler/text/printer.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

// Float inputs get values in (-1, 1), so the constants here shift them into other domains.
constexpr char kOperands[] = R"(
  input x: f64[2,3] grad
  input y: f64[2,3] grad
  input row: f64[3] grad
  input bias: f64[3] grad
  input pair: f64[2] grad
  input s: f64[] grad
  input square: f64[3,3] grad
  input cube: f64[2,3,2] grad
  input image: f64[1,2,3,4] grad
  input kernel: f64[2,1,2,2] grad
  const index: i64[2,3] = [[0, 0, -1], [1, 5, 1]]
  const target: i64[2] = [2, 0]
  const mask: bool[2,3] = [[1, 0, 1], [0, 1, 1]]
  const seed: i64[] = 7
  above = add(x, 2.5)
  positive = add(row, 2)
)";

// Statements that follow kOperands, besides the plain call of each op. The gradient is that of the
// results of the last.
constexpr const char* kPrograms[] = {
    "log1p(x)", "cast(x, dtype=f64)", "gelu(x, approximate=tanh)", "hardsigmoid(x, alpha=2)",
    "add(x, row)", "sub(s, x)", "mul(x, row)", "mul(x, x)", "div(x, positive)", "rem(above, row)",
    "mod(above, row)", "floordiv(above, row)", "minimum(x, row)", "maximum(x, y)",
    "pow(above, row)", "pow(x, 3)", "atan2(x, row)", "where(mask, x, row)", "fma(x, row, s)",
    "clamp(x, row, y)", "dropout(x, seed, p=0.4)", "reshape(x, shape=[3,2])",
    "permute(cube, perm=[1,2,0])", "expand(row, shape=[2,2,3])", "slice(x, axis=1, stop=3, step=2)",
    "part = slice(y, axis=1, stop=2)\n slice_update(x, part, axis=1, stop=3, step=2)",
    "flip(cube, axes=[1])", "pad(x, s, low=[1,-1], high=[0,2], interior=[0,1])",
    "pad(x, s, low=[-1,0], high=[1,-1])", "pad_border(x, low=[1,3], high=[0,2])",
    "pad_border(x, low=[0,1], high=[2,2], mode=edge)", "concat(x, square, x)",
    "split(x, axis=1, sizes=[1,2])", "unfold(image, size=2, dilation=2)",
    "unfold(image, axis=2, size=1, step=2)", "gather(x, index, axis=1)",
    "index_select(x, index, axis=1)", "embedding(square, index)", "topk(x, k=2)",
    "scatter(x, index, y, axis=1)", "scatter(x, index, y, axis=1, combine=add)",
    "scatter(x, index, y, axis=1, combine=mul)", "scatter(x, index, y, axis=1, combine=min)",
    "scatter(x, index, y, combine=max)", "sum(cube, axes=[0,2])",
    "prod(cube, axes=[1], keepdim=true)", "max(cube, axes=[1])", "var(x, axes=[0], correction=1)",
    "logsumexp(cube, axes=[1])", "softmax(cube, axis=1)", "cumsum(cube, axis=1)",
    "matmul(x, square)", "matmul(square, cube)", "linear(x, square, bias)",
    R"(einsum(cube, square, pair, equation="aja,jj,b->bj"))", "layer_norm(x, row, bias)",
    "layer_norm(cube, axis=1, eps=0.1)", "rms_norm(x, row)",
    "mean = neg(bias)\n batch_norm(cube, row, bias, mean, positive)",
    "batch_norm_training(cube, row, bias)", "group_norm(image, pair, pair, groups=2)",
    "attention(x, square, square, mask)", "attention(x, square, square, y, causal=true, scale=0.7)",
    "nll_loss(x, target, positive)",
    "cross_entropy(x, target, positive, reduction=none, ignore_index=0)", "mse_loss(x, y)",
    "bce_with_logits(x, y, reduction=sum)",
    "conv(image, kernel, pair, groups=2, stride=[2,1], dilation=[1,2], low=[1,0], high=[0,1])",
    "conv_transpose(image, kernel, stride=[2,1], low=[1,0], high=[0,1], output_padding=[1,0])",
    "max_pool(image, size=[2,2], low=[1,0])",
    "avg_pool(image, size=[2,3], stride=[1,2], high=[1,1], count_padding=false)",
    "resize(image, sizes=[4,3])", "resize(image, sizes=[2,5], mode=linear)",
    // Writes, with the old values still needed.
    "copy_(x, row)", "old = sin(x)\n add_(x, y)\n mul(old, x)",
    "mirror = flip(x)\n mul_(x, mirror)",
    R"(t = permute(above, perm=[1,0])
       part = slice(t, start=1, stop=3)
       sub_(part, pair)
       mul(above, y))",
    "scatter_(x, index, y, axis=1, combine=mul)",
    "view = reshape(x, shape=[6])\n a = sin(view)\n mul(a, view)"};

// They have no float operand or no float result, or are tested below.
bool LacksDifferences(const OpDef& op) {
  const std::set<std::string> others = {"iota",    "rand",   "randn",   "isnan",  "isinf",
                                        "any",     "all",    "argmax",  "argmin", "sort_rank",
                                        "foreign", "detach", "backward"};
  return op.is_leaf() || !Accepted(op.accepts, DType::kF64) || IsComparison(op.scalar) ||
         others.contains(op.name);
}

absl::StatusOr<Graph> Program(absl::string_view body) {
  return ParseGraph(absl::StrCat(kOperands, body, "\nreturn"));
}

// With no attributes, and as few operands as it takes.
absl::StatusOr<Graph> PlainCall(const OpDef& op) {
  const bool shifted = op.domain == Domain::kPositive || op.domain == Domain::kAboveOne;
  std::vector<std::string> operands = {shifted ? "above" : "x", "y", "s"};
  operands.resize(op.min_operands, "s");
  return Program(absl::StrCat(op.name, "(", Join(operands), ")"));
}

std::vector<Graph> Programs() {
  std::vector<Graph> graphs;
  for (const char* body : kPrograms) graphs.push_back(Program(body).value());
  for (const OpDef& op : BuiltinOps()) {
    if (LacksDifferences(op)) continue;
    if (absl::StatusOr<Graph> call = PlainCall(op); call.ok()) graphs.push_back(*std::move(call));
  }
  return graphs;
}

// Values in (-0.9, 0.9) with no ties. `count` goes on from one tensor to the next.
Tensor Scattered(const TensorType& type, int& count) {
  std::vector<double> values(type.elements());
  for (double& value : values) value = 0.9 * std::sin(++count * 1.7 + 0.3);
  return Tensor::OfDoubles(type, values);
}

// Returns a weighted sum of the last node's float results, and perhaps asks for its gradient.
Graph WithLoss(const Graph& graph, bool backward) {
  Rewriter rewriter(graph);
  for (int i = 0; i < graph.size(); ++i) rewriter.Keep(i);
  Builder& b = rewriter.builder();
  Expr loss = b.Scalar(DType::kF64, 0);
  int count = 1000;
  for (Expr result : rewriter.Results(graph.size() - 1)) {
    if (IsFloat(result.dtype()))
      loss = loss + Apply("sum", result * b.Constant(Scattered(result.type(), count)));
  }
  return rewriter.Finish({backward ? Apply("backward", loss) : loss}).value();
}

void CheckAgainstDifferences(const Graph& program) {
  constexpr double kStep = 1e-6;
  const Graph forward = WithLoss(program, false);
  std::vector<Tensor> inputs;
  int count = 0;
  for (int i : program.Inputs()) inputs.push_back(Scattered(program.nodes[i].type(), count));
  const std::vector<Tensor> gradients = Evaluate(WithLoss(program, true), inputs).value().gradients;
  ASSERT_EQ(gradients.size(), inputs.size());
  for (size_t k = 0; k < inputs.size(); ++k) {
    for (int64_t i = 0; i < inputs[k].elements(); ++i) {
      const auto loss_at = [&](double shift) {
        std::vector<Tensor> moved = inputs;
        moved[k] = inputs[k].Clone();
        moved[k].set_bits(i, BitsFromDouble(DType::kF64, inputs[k].AsDouble(i) + shift));
        return Evaluate(forward, moved).value().outputs[0].AsDouble(0);
      };
      const double slope = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
      ASSERT_NEAR(gradients[k].AsDouble(i), slope, 1e-7 * (1 + std::fabs(slope)))
          << program.nodes[k].name() << "[" << i << "] of\n"
          << PrintGraph(program);
    }
  }
}

// The gradients, printed one after another.
std::string Gradients(const std::string& text) {
  const Graph graph = ParseGraph(text + "\nreturn").value();
  const RunResult result = Evaluate(graph, graph.InputData()).value();
  std::string printed;
  for (const Tensor& gradient : result.gradients)
    absl::StrAppend(&printed, printed.empty() ? "" : " ", PrintData(gradient));
  return printed;
}

std::string GradientOf(const char* call, const char* values) {
  return Gradients(
      absl::StrCat("input x: f32[3] grad = ", values, "\ny = ", call, "\nbackward(y)"));
}

TEST(Gradients, MatchFiniteDifferences) {
  for (const Graph& program : Programs()) CheckAgainstDifferences(program);
}

TEST(Gradients, EveryDifferentiableOpIsChecked) {
  std::set<std::string> checked;
  for (const Graph& program : Programs()) {
    checked.insert(program.nodes.back().op->name);
    for (const Node& node : program.nodes) {
      if (node.op->mutates) checked.insert(node.op->name);
    }
  }
  for (const OpDef& op : BuiltinOps())
    EXPECT_TRUE(LacksDifferences(op) || checked.contains(op.name))
        << op.name << " needs a line in kPrograms";
}

TEST(Gradients, AreDefinedAtKinks) {
  EXPECT_EQ(GradientOf("relu(x)", "[-1, 0, 1]"), "[0, 0, 1]");
  EXPECT_EQ(GradientOf("abs(x)", "[-1, 0, 1]"), "[-1, 0, 1]");
  EXPECT_EQ(GradientOf("maximum(x, 1)", "[0, 1, 2]"), "[0, 0.5, 1]");
  EXPECT_EQ(GradientOf("max(x)", "[4, 1, 4]"), "[0.5, 0, 0.5]");
  EXPECT_EQ(GradientOf("prod(x)", "[2, 0, 3]"), "[0, 6, 0]");
  EXPECT_EQ(GradientOf("prod(x)", "[2, 0, 0]"), "0");
  EXPECT_EQ(GradientOf("pow(x, 0)", "[0, 1, 2]"), "0");
  EXPECT_EQ(GradientOf("elu(x)", "[1000, 1, 2]"), "1");
  EXPECT_EQ(GradientOf("detach(x)", "[1, 2, 3]"), "0");
  EXPECT_EQ(GradientOf("cast(x, dtype=bf16)", "[1, 2, 3]"), "1");
}

TEST(Gradients, SeedsAddUpAndUnreachedInputsGetZero) {
  EXPECT_EQ(Gradients(R"(
    input x: f32[2] grad = [1, 2]
    input unused: f32[2] grad = 1
    input seed: f32[2] = [10, 100]
    y = square(x)
    backward(y, seed)
    backward(x))"),
            "[21, 401] 0");
}

TEST(Gradients, ContributionsAreSummedFromTheLastUserBack) {
  // (1 + 1) + 2^24. Any other order loses both ones.
  EXPECT_EQ(Gradients(R"(
    input x: f32[] grad = 1
    large = mul(x, 16777216)
    a = clone(x)
    b = clone(x)
    backward(a)
    backward(b)
    backward(large))"),
            "16777218");
}

TEST(Gradients, ACustomOpNeedsARule) {
  OpRegistry ops;
  ASSERT_TRUE(
      ops.Register({.name = "my::op",
                    .decompose = [](const Exprs& in, const Attrs&) { return Exprs{-in[0]}; }})
          .ok());
  const Graph graph =
      ParseGraph("input x: f32[] grad\ny = my::op(x)\nbackward(y)\nreturn", ops).value();
  EXPECT_EQ(Differentiate(graph, ops).status(),
            Unsupported("my::op.default has no gradient; give it one, or detach its operands"));
}

TEST(Gradients, MayFlowThroughWrittenMemory) {
  const Graph graph = ParseGraph(R"(
    input x: f32[] grad
    input y: f32[]
    apart = neg(y)
    buffer = exp(y)
    copy_(buffer, x)
    flag = isnan(x)
    backward(buffer)
    return)")
                          .value();
  EXPECT_EQ(MayCarryGradient(graph), (std::vector{true, false, false, true, true, false, true}));
}

TEST(Functionalize, ReturnsOutputsAndThenWrittenInputs) {
  const Graph graph = ParseGraph(R"(
    input x: i32[2,2] = [1, 2, 3, 4]
    t = permute(x, perm=[1,0])
    old = neg(t)
    column = slice(t, stop=1)
    mul_(column, 10)
    return old, t)")
                          .value();
  const Graph pure = Functionalize(graph, {}).value();
  ASSERT_TRUE(Verify(pure).ok());
  const RunResult result = Evaluate(pure, graph.InputData()).value();
  EXPECT_TRUE(result.mutated.empty());
  ASSERT_EQ(result.outputs.size(), 3);
  EXPECT_EQ(PrintData(result.outputs[0]), "[-1, -3, -2, -4]");
  EXPECT_EQ(PrintData(result.outputs[1]), "[10, 30, 2, 4]");
  EXPECT_EQ(PrintData(result.outputs[2]), "[10, 2, 30, 4]");
}

}  // namespace
}  // namespace lockstep
