// Indices at the ends of their ranges, and degenerate quantisation. What is expected is what ONNX
// Runtime 1.26 does.

#include <cmath>

#include "compiler/onnx/import.h"
#include "compiler/onnx/testing.h"
#include "compiler/reference/evaluate.h"
#include "compiler/reference/index_checks.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep::onnx {
namespace {

using enum DType;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Numbers = std::vector<double>;

Tensor Ones(Shape shape) {
  return Tensor::Filled({kF32, std::move(shape)}, BitsFromDouble(kF32, 1));
}
Tensor Of(DType dtype, Shape shape, const Numbers& values) {
  return Tensor::OfDoubles({dtype, std::move(shape)}, values);
}

// A model of one node named "n". An operand without a value is left out.
absl::StatusOr<Graph> Import(NodeProto node, const std::vector<Tensor>& operands,
                             bool as_constants = false) {
  GraphProto graph;
  OnnxOptions options;
  const bool lists_inputs = node.input().empty();
  for (size_t k = 0; k < operands.size(); ++k) {
    const std::string name = operands[k].has_value() ? absl::StrCat("x", k) : "";
    if (lists_inputs) node.add_input(name);
    if (name.empty()) continue;
    if (as_constants) {
      *graph.add_initializer() = MakeTensor(name, operands[k]);
    } else {
      *graph.add_input() = MakeValueInfo(name, operands[k].type());
      options.inputs[name] = operands[k];
    }
  }
  node.set_name("n");
  if (node.output().empty()) node.add_output("y");
  for (const std::string& name : node.output()) graph.add_output()->set_name(name);
  *graph.add_node() = std::move(node);
  return ImportOnnx(*EncodeModel(MakeModel(graph, 24)), options);
}

std::string Complaint(const absl::StatusOr<Graph>& graph) {
  const absl::Status status = graph.ok() ? CheckIndices(*graph) : graph.status();
  EXPECT_TRUE(status.ok() || absl::IsInvalidArgument(status)) << status;
  return std::string(status.message());
}

// The last element of operand `position` may be from low to high, and no other.
void ExpectRange(const NodeProto& node, std::vector<Tensor> operands, int position, int low,
                 int high) {
  Tensor& index = operands[position];
  for (const bool as_constants : {false, true}) {
    for (const int value : {low - 1, low, high, high + 1}) {
      SCOPED_TRACE(absl::StrCat(node.op_type(), " ", value));
      index.set_bits(index.elements() - 1, BitsFromDouble(index.dtype(), value));
      const std::string complaint = Complaint(Import(node, operands, as_constants));
      if (value == low || value == high) {
        EXPECT_EQ(complaint, "");
      } else {
        EXPECT_THAT(complaint, AllOf(HasSubstr("'" + node.op_type() + "' node 'n'"),
                                     HasSubstr(absl::StrCat("the index ", value, " "))));
      }
    }
  }
}

TEST(Indices, EachOpAcceptsWhatOnnxRuntimeDoes) {
  const Tensor x = Ones({2, 3});
  const auto zeros = [](Shape shape) { return Tensor({kI64, std::move(shape)}); };
  const AttributeProto last = IntAttribute("axis", -1);
  ExpectRange(MakeNode("Gather"), {x, zeros({})}, 1, -2, 1);
  ExpectRange(MakeNode("Gather", {}, {}, {last}), {x, Tensor({kI32, {100}})}, 1, -3, 2);
  ExpectRange(MakeNode("GatherElements", {}, {}, {last}), {x, zeros({1, 2})}, 1, -3, 2);
  ExpectRange(MakeNode("GatherND"), {x, zeros({2, 2})}, 1, -3, 2);
  ExpectRange(MakeNode("GatherND", {}, {}, {IntAttribute("batch_dims", 1)}), {x, zeros({2, 1})}, 1,
              -3, 2);
  ExpectRange(MakeNode("ScatterElements"), {x, zeros({1, 2}), Ones({1, 2})}, 1, -2, 1);
  ExpectRange(MakeNode("Scatter"), {x, zeros({1, 3}), Ones({1, 3})}, 1, -2, 1);
  ExpectRange(MakeNode("ScatterND"), {x, zeros({1, 2}), Ones({1})}, 1, -3, 2);
  ExpectRange(MakeNode("NegativeLogLikelihoodLoss"), {x, zeros({2})}, 1, -3, 2);
  ExpectRange(MakeNode("SoftmaxCrossEntropyLoss"), {x, zeros({2}), Ones({3})}, 1, -3, 2);
  ExpectRange(MakeNode("ReverseSequence"), {x, zeros({3})}, 1, 0, 2);
  ExpectRange(MakeNode("TensorScatter"), {Ones({1, 5, 1}), Ones({1, 2, 1}), zeros({1})}, 2, 0, 3);
  ExpectRange(MakeNode("RotaryEmbedding"),
              {Ones({1, 1, 1, 2}), Ones({4, 1}), Ones({4, 1}), zeros({1, 1})}, 3, 0, 3);
  ExpectRange(MakeNode("MaxUnpool", {}, {},
                       {IntsAttribute("kernel_shape", {2}), IntsAttribute("strides", {2})}),
              {Ones({1, 1, 2}), zeros({1, 1, 2})}, 1, 0, 3);
  ExpectRange(MakeNode("RNN", {}, {}, {IntAttribute("hidden_size", 1)}),
              {Ones({2, 1, 1}), Ones({1, 1, 1}), Ones({1, 1, 1}), {}, Tensor({kI32, {1}})}, 4, 0,
              2);
}

TEST(Indices, AnIgnoredClassMayBeAnyNumber) {
  const NodeProto loss =
      MakeNode("SoftmaxCrossEntropyLoss", {}, {}, {IntAttribute("ignore_index", 255)});
  EXPECT_EQ(Complaint(Import(loss, {Ones({2, 3}), Of(kI64, {2}, {255, 2})})), "");
  EXPECT_THAT(Complaint(Import(loss, {Ones({2, 3}), Of(kI64, {2}, {255, 254})})),
              HasSubstr("the index 254 at [1]"));
}

TEST(Indices, OnlyTheBranchThatIsTakenCounts) {
  const auto branch = [](const char* name, const char* index) {
    return GraphAttribute(name, MakeGraph({}, {MakeNode("Gather", {"x1", index}, {name})}, {name}));
  };
  const auto taking = [&](bool condition) {
    return Complaint(Import(
        MakeNode("If", {"x0"}, {}, {branch("then_branch", "x2"), branch("else_branch", "x3")}),
        {Of(kBool, {}, {condition ? 1.0 : 0.0}), Ones({2}), Of(kI64, {}, {1}), Of(kI64, {}, {9})}));
  };
  EXPECT_EQ(taking(true), "");
  EXPECT_THAT(taking(false), HasSubstr("'Gather' node 'else_branch': the index 9 "));
}

// The elements of all the outputs.
Numbers Results(const NodeProto& node, const std::vector<Tensor>& operands) {
  const Graph graph = Import(node, operands).value();
  const RunResult result = Evaluate(graph, graph.InputData()).value();
  Numbers all;
  for (const Tensor& output : result.outputs) {
    for (int64_t i = 0; i < output.elements(); ++i) all.push_back(output.AsDouble(i));
  }
  return all;
}

TEST(Quantization, ADynamicRangeMayBeDegenerate) {
  const auto quantized = [](const Numbers& x) {
    return Results(MakeNode("DynamicQuantizeLinear", {}, {"y", "scale", "zero"}),
                   {Of(kF32, {std::ssize(x)}, x)});
  };
  EXPECT_THAT(quantized({0, -0.0}), ElementsAre(0, 0, 1, 0));
  EXPECT_THAT(quantized({}), ElementsAre(1, 0));
  EXPECT_THAT(quantized({-255, -255}), ElementsAre(0, 0, 1, 255));
  EXPECT_THAT(quantized({1e-45, 0}), ElementsAre(255, 0, 0, 255));
  EXPECT_THAT(quantized({3e38, -3e38}), ElementsAre(0, 0, INFINITY, 0));
  EXPECT_THAT(quantized({-INFINITY, 1}), ElementsAre(0, 255, INFINITY, 255));
}

TEST(Quantization, ZeroOverAScaleOfZeroIsTheLowestValue) {
  const auto quantized = [](DType dtype) {
    return Results(MakeNode("QuantizeLinear"),
                   {Of(kF32, {4}, {0, 1, -1, NAN}), Of(kF32, {}, {0}), Of(dtype, {}, {3})});
  };
  EXPECT_THAT(quantized(kU8), ElementsAre(0, 255, 0, 0));
  EXPECT_THAT(quantized(kI8), ElementsAre(-128, 127, -128, -128));
}

}  // namespace
}  // namespace lockstep::onnx
