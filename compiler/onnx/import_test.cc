#include "compiler/onnx/import.h"

#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "compiler/base/files.h"
#include "compiler/ir/verifier.h"
#include "compiler/onnx/decode.h"
#include "compiler/onnx/export.h"
#include "compiler/onnx/testing.h"
#include "compiler/reference/evaluate.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep::onnx {
namespace {

using enum DType;
using enum absl::StatusCode;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Tensor Floats(const std::vector<double>& values) {
  return Tensor::OfDoubles({kF32, {std::ssize(values)}}, values);
}
Tensor Ints(const Shape& values) { return Tensor::OfInts({kI64, {std::ssize(values)}}, values); }
Tensor Scalar(DType dtype, int64_t value) { return Tensor::OfInts({dtype, {}}, {value}); }

// From x: f32[3] to y.
ModelProto ModelOf(const std::vector<NodeProto>& nodes,
                   const std::vector<TensorProto>& initializers = {}, int opset = 17) {
  GraphProto graph = MakeGraph({}, nodes, {"y"});
  *graph.add_input() = MakeValueInfo("x", {kF32, {3}});
  for (const TensorProto& tensor : initializers) *graph.add_initializer() = tensor;
  return MakeModel(graph, opset);
}

OnnxOptions WithX() { return {.inputs = {{"x", Floats({1, -2, 3})}}}; }

absl::StatusOr<Graph> Import(const ModelProto& model, const OnnxOptions& options = WithX()) {
  return ImportOnnx(*EncodeModel(model), options);
}

// The elements of the first output.
std::vector<double> Values(const absl::StatusOr<Graph>& graph) {
  EXPECT_TRUE(graph.ok()) << graph.status();
  if (!graph.ok()) return {};
  EXPECT_EQ(Verify(*graph), absl::OkStatus());
  const Tensor output = Evaluate(*graph, graph->InputData())->outputs[0];
  std::vector<double> values;
  for (int64_t i = 0; i < output.elements(); ++i) values.push_back(output.AsDouble(i));
  return values;
}

std::string Error(const absl::StatusOr<Graph>& graph, absl::StatusCode code = kInvalidArgument) {
  EXPECT_EQ(graph.status().code(), code) << graph.status();
  return std::string(graph.status().message());
}

TEST(BadInput, BytesThatAreNoModel) {
  EXPECT_THAT(Error(ImportOnnx("")), HasSubstr("empty"));
  EXPECT_THAT(Error(ImportOnnx("lockstep 1\nreturn\n")), HasSubstr("not an ONNX model"));
  EXPECT_THAT(Error(ReadOnnx("/no/such.onnx")), HasSubstr("/no/such.onnx"));
  EXPECT_EQ(ParseOnnxTensor("\xff").status().code(), kInvalidArgument);
}

TEST(BadInput, EveryTruncationIsRefusedAndEveryChangedByteSurvived) {
  const std::string bytes =
      *EncodeModel(ModelOf({MakeNode("Reshape", {"x", "s"}, {"r"}),
                            MakeNode("Softmax", {"r"}, {"y"}, {IntAttribute("axis", 0)})},
                           {MakeTensor("s", Ints({-1, 1}))}));
  ASSERT_TRUE(ImportOnnx(bytes).ok());
  for (size_t i = 0; i < bytes.size(); ++i) {
    EXPECT_FALSE(ImportOnnx(bytes.substr(0, i)).ok()) << i;
    for (char byte : {'\0', '\x7f', '\xff'}) {
      const absl::StatusOr<Graph> graph = ImportOnnx(std::string(bytes).replace(i, 1, 1, byte));
      if (graph.ok()) EXPECT_EQ(Verify(*graph), absl::OkStatus()) << i;
    }
  }
}

TEST(BadInput, BrokenGraphsNameTheNode) {
  EXPECT_THAT(Error(Import(ModelOf({MakeNode("Neg", {"y"}, {"y"})}))),
              HasSubstr("'Neg' node 'y': 'y' is used before"));
  EXPECT_THAT(Error(Import(ModelOf({MakeNode("Neg", {"x"}, {"x"})}))),
              HasSubstr("'x' is defined twice"));
  EXPECT_THAT(Error(Import(ModelOf({}))), HasSubstr("output 'y'"));
  EXPECT_THAT(Error(Import(ModelOf({MakeNode("Add", {"x"}, {"y"})}))),
              HasSubstr("input is missing"));
  EXPECT_THAT(Error(Import(ModelOf({MakeNode("Add", {"x", "w"}, {"y"})},
                                   {MakeTensor("w", Floats({1, 2}))}))),
              HasSubstr("do not broadcast"));
  EXPECT_THAT(
      Error(Import(ModelOf({MakeNode("Softmax", {"x"}, {"y"}, {FloatAttribute("axis", 0)})}))),
      HasSubstr("'axis' has the wrong type"));
  EXPECT_THAT(Error(Import(ModelOf({MakeNode("Neg", {"x"}, {"y"})}, {}, 28)), kUnimplemented),
              HasSubstr("opset 28"));
}

TEST(BadInput, SizesAreCheckedBeforeAllocating) {
  // A TensorProto of f32[2^35] with no data.
  EXPECT_THAT(ParseOnnxTensor("\x08\x80\x80\x80\x80\x80\x01\x10\x01").status().ToString(),
              HasSubstr("but has 0"));
  const auto filled = [](int64_t size) {
    return Import(
        ModelOf({MakeNode("ConstantOfShape", {"n"}, {"big"}), MakeNode("ArgMax", {"big"}, {"s"}),
                 MakeNode("Expand", {"x", "s"}, {"y"})},
                {MakeTensor("n", Ints({size}))}));
  };
  EXPECT_THAT(Error(filled(int64_t{1} << 35), kUnimplemented), HasSubstr("computed elements"));
  EXPECT_THAT(Error(filled(INT64_MAX)), HasSubstr("past the limit"));
}

TEST(Unsupported, OneStatusListsEveryOpAndNode) {
  ModelProto model = ModelOf(
      {MakeNode("Det", {"x"}, {"a"}), MakeNode("Neg", {"a"}, {"b"}), MakeNode("Det", {"b"}, {"c"}),
       MakeNode("Relu", {"x"}, {"d"}, {IntAttribute("novel", 1)}),
       MakeNode("Relu", {"x"}, {"e", "f"}), MakeNode("Blend", {"c", "d"}, {"y"}, {}, "acme")});
  model.mutable_graph()->mutable_node(2)->set_name("second");
  EXPECT_THAT(
      Error(Import(model), kUnimplemented),
      AllOf(HasSubstr("Det (node 'a', node 'second')"), HasSubstr("acme::Blend (node 'y')"),
            HasSubstr("attribute 'novel' is not supported (node 'd')"),
            HasSubstr("output 1 is not supported (node 'e')"), testing::Not(HasSubstr("Neg"))));
}

TEST(Unsupported, PoolingOnWhichOnnxAndItsRuntimeDisagree) {
  const auto pool = [](const char* padding) {
    return Import(
        ModelOf({MakeNode("Reshape", {"x", "s"}, {"r"}),
                 MakeNode("MaxPool", {"r"}, {"y"},
                          {IntsAttribute("kernel_shape", {2}), IntsAttribute("strides", {2}),
                           IntAttribute("ceil_mode", 1), TextAttribute("auto_pad", padding)})},
                {MakeTensor("s", Ints({1, 1, 3}))}));
  };
  EXPECT_THAT(Values(pool("NOTSET")), ElementsAre(1, 3));
  EXPECT_THAT(Error(pool("VALID"), kUnimplemented), HasSubstr("ceil_mode with auto_pad VALID"));
}

TEST(Inputs, GivenValuesFixSymbolicDimensions) {
  ModelProto model = ModelOf({MakeNode("Add", {"x", "z"}, {"y"})});
  *model.mutable_graph()->add_input() = MakeValueInfo("z", {kF32, {3}});
  for (ValueInfoProto& input : *model.mutable_graph()->mutable_input())
    input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(0)->set_dim_param(
        "n");
  const absl::StatusOr<Graph> graph = Import(model);
  ASSERT_TRUE(graph.ok()) << graph.status();
  EXPECT_EQ(ToString(graph->nodes[1].type()), "f32[3]");
  EXPECT_TRUE(graph->InputData()[0].has_value());
  EXPECT_FALSE(graph->InputData()[1].has_value());
  EXPECT_EQ(ToString(Import(model, {.dims = {{"n", 7}}})->nodes[2].type()), "f32[7]");

  EXPECT_THAT(Error(Import(model, {})), HasSubstr("no size for dimension 'n'"));
  EXPECT_THAT(Error(Import(model, {.dims = {{"m", 7}}})), HasSubstr("no dimension 'm'"));
  EXPECT_THAT(Error(Import(model, {.inputs = {{"w", Floats({1})}}})), HasSubstr("no input 'w'"));
  EXPECT_THAT(Error(Import(model, {.inputs = {{"x", Ints({1})}}})),
              HasSubstr("is f32, but its value is i64[1]"));
  EXPECT_THAT(Error(Import(model, {.inputs = {{"x", Floats({1})}, {"z", Floats({1, 2})}}})),
              HasSubstr("'n' = 1"));
}

TEST(Inputs, OnlyThoseThatDecideShapesAreSpecialised) {
  ModelProto model =
      ModelOf({MakeNode("Neg", {"times"}, {"t"}), MakeNode("Tile", {"x", "t"}, {"y"})});
  *model.mutable_graph()->add_input() = MakeValueInfo("times", {kI64, {1}});
  OnnxOptions options = WithX();
  EXPECT_THAT(Error(Import(model, options), kUnimplemented),
              HasSubstr("input 'times', so that input must be given"));
  options.inputs["times"] = Ints({-2});
  const absl::StatusOr<Graph> graph = Import(model, options);
  ASSERT_THAT(Values(graph), ElementsAre(1, -2, 3, 1, -2, 3));
  EXPECT_EQ(graph->Inputs().size(), 1);
}

TEST(Inputs, AnInitializerIsTheDefault) {
  const ModelProto model =
      ModelOf({MakeNode("Neg", {"x"}, {"y"})}, {MakeTensor("x", Floats({4, 5, 6}))});
  EXPECT_THAT(Values(Import(model, {})), ElementsAre(-4, -5, -6));
  EXPECT_THAT(Values(Import(model)), ElementsAre(-1, 2, -3));
}

TEST(Shapes, ComputationsLeaveNoNodes) {
  const absl::StatusOr<Graph> graph =
      Import(ModelOf({MakeNode("Shape", {"x"}, {"s"}),
                      MakeNode("Concat", {"one", "s"}, {"t"}, {IntAttribute("axis", 0)}),
                      MakeNode("Reshape", {"x", "t"}, {"y"})},
                     {MakeTensor("one", Ints({1}))}),
             {});
  ASSERT_EQ(graph->size(), 2);
  EXPECT_EQ(graph->name(graph->outputs[0]), "y");
  EXPECT_EQ(ToString(graph->type(graph->outputs[0])), "f32[1,3]");
}

TEST(OldOpsets, AttributesThatBecameInputs) {
  const auto run = [](int opset, const char* op, std::vector<AttributeProto> attributes) {
    return Values(Import(ModelOf({MakeNode(op, {"x"}, {"y"}, std::move(attributes))}, {}, opset)));
  };
  EXPECT_THAT(run(1, "Pad", {IntsAttribute("paddings", {1, 0}), FloatAttribute("value", 9)}),
              ElementsAre(9, 1, -2, 3));
  EXPECT_THAT(run(1, "Cast", {TextAttribute("to", "BOOL")}), ElementsAre(1, 1, 1));
  EXPECT_THAT(
      run(1, "Reshape", {IntsAttribute("shape", {3, 1}), IntsAttribute("consumed_inputs", {0})}),
      ElementsAre(1, -2, 3));
  EXPECT_THAT(run(6, "Clip", {FloatAttribute("max", 2)}), ElementsAre(1, -2, 2));
  AttributeProto scales = EmptyAttribute("scales", AttributeProto::FLOATS);
  scales.add_floats(2);
  EXPECT_THAT(run(7, "Upsample", {scales}), ElementsAre(1, 1, -2, -2, 3, 3));
  EXPECT_THAT(run(9, "Slice", {IntsAttribute("starts", {-2}), IntsAttribute("ends", {INT64_MAX})}),
              ElementsAre(-2, 3));
  EXPECT_THAT(run(9, "TopK", {IntAttribute("k", 2)}), ElementsAre(3, 1));
}

FunctionProto FunctionOf(const char* name, const std::vector<NodeProto>& nodes) {
  FunctionProto function;
  function.set_domain("local");
  function.set_name(name);
  function.add_input("in");
  function.add_output("out");
  *function.mutable_node() = {nodes.begin(), nodes.end()};
  SetOpsets({{"", 17}}, *function.mutable_opset_import());
  return function;
}

void SetFunctions(ModelProto& model, const std::vector<FunctionProto>& functions) {
  *model.mutable_functions() = {functions.begin(), functions.end()};
}

TEST(Functions, PassAttributesDownAndFallBackOnDefaults) {
  const auto reference = [](const char* name, const char* to) {
    AttributeProto attribute = EmptyAttribute(name, AttributeProto::FLOAT);
    attribute.set_ref_attr_name(to);
    return attribute;
  };
  FunctionProto inner =
      FunctionOf("Inner", {MakeNode("LeakyRelu", {"in"}, {"out"}, {reference("alpha", "slope")})});
  *inner.add_attribute_proto() = FloatAttribute("slope", 0.25);
  const auto run = [&](std::vector<AttributeProto> attributes) {
    ModelProto model = ModelOf({MakeNode("Outer", {"x"}, {"y"}, std::move(attributes), "local")});
    SetFunctions(model, {FunctionOf("Outer", {MakeNode("Inner", {"in"}, {"out"},
                                                       {reference("slope", "k")}, "local")}),
                         inner});
    return Values(Import(model));
  };
  EXPECT_THAT(run({FloatAttribute("k", 3)}), ElementsAre(1, -6, 3));
  EXPECT_THAT(run({}), ElementsAre(1, -0.5, 3));
}

TEST(Functions, OverloadsAreToldApart) {
  ModelProto model = ModelOf({MakeNode("F", {"x"}, {"y"}, {}, "local")});
  model.mutable_graph()->mutable_node(0)->set_overload("second");
  SetFunctions(model, {FunctionOf("F", {MakeNode("Neg", {"in"}, {"out"})}),
                       FunctionOf("F", {MakeNode("Abs", {"in"}, {"out"})})});
  EXPECT_THAT(Error(Import(model)), HasSubstr("defined twice"));
  model.mutable_functions(1)->set_overload("second");
  EXPECT_THAT(Values(Import(model)), ElementsAre(1, 2, 3));
}

TEST(Functions, RecursionAndExponentialGrowthStop) {
  ModelProto model = ModelOf({MakeNode("F0", {"x"}, {"y"}, {}, "local")});
  SetFunctions(model, {FunctionOf("F0", {MakeNode("F0", {"in"}, {"out"}, {}, "local")})});
  EXPECT_THAT(Error(Import(model)), HasSubstr("nested past the limit"));
  SetFunctions(model, {FunctionOf("F50", {MakeNode("Identity", {"in"}, {"out"})})});
  for (int i = 0; i < 50; ++i) {
    const std::string next = absl::StrCat("F", i + 1);
    *model.add_functions() = FunctionOf(
        absl::StrCat("F", i).c_str(),
        {MakeNode(next, {"in"}, {"t"}, {}, "local"), MakeNode(next, {"t"}, {"out"}, {}, "local")});
  }
  EXPECT_THAT(Error(Import(model), kUnimplemented), HasSubstr("200000 added nodes"));
}

// Adds x to itself `times` times.
NodeProto AddingLoop(const char* times, const char* input, const char* output) {
  const GraphProto body =
      MakeGraph({"i", "go", "sum"}, {MakeNode("Add", {"sum", input}, {"next"})}, {"go", "next"});
  return MakeNode("Loop", {times, "", input}, {output}, {GraphAttribute("body", body)});
}

TEST(ControlFlow, LoopsAreUnrolledUpToALimit) {
  EXPECT_THAT(
      Values(Import(ModelOf({AddingLoop("n", "x", "y")}, {MakeTensor("n", Scalar(kI64, 4))}))),
      ElementsAre(5, -10, 15));
  EXPECT_THAT(Error(Import(ModelOf({AddingLoop("", "x", "y")}), {.max_expanded_nodes = 100}),
                    kUnimplemented),
              HasSubstr("100 added nodes"));
}

TEST(ControlFlow, UnrollingDoesNotCopyAConstant) {
  const AttributeProto value = TensorAttribute("value", MakeTensor("", Floats({1, 2, 3})));
  const GraphProto body =
      MakeGraph({"i", "go", "sum"},
                {MakeNode("Constant", {}, {"w"}, {value}), MakeNode("Add", {"sum", "w"}, {"next"})},
                {"go", "next"});
  const Graph graph =
      Import(ModelOf({MakeNode("Loop", {"n", "", "x"}, {"y"}, {GraphAttribute("body", body)})},
                     {MakeTensor("n", Scalar(kI64, 4))}))
          .value();
  std::set<const char*> copies;
  for (const Node& node : graph.nodes) {
    if (node.kind() == OpKind::kConstant) copies.insert(node.data.data());
  }
  EXPECT_EQ(copies.size(), 1);
}

TEST(ControlFlow, ABranchOnDataSelects) {
  const auto branch = [](const char* name, const char* op) {
    return GraphAttribute(name, MakeGraph({}, {MakeNode(op, {"x"}, {"r"})}, {"r"}));
  };
  const ModelProto model =
      ModelOf({MakeNode("ReduceMin", {"x"}, {"m"}),
               MakeNode("Cast", {"m"}, {"c"}, {IntAttribute("to", CodeOf(kBool))}),
               MakeNode("If", {"c"}, {"y"},
                        {branch("then_branch", "Neg"), branch("else_branch", "Relu")})});
  absl::StatusOr<Graph> graph = Import(model);
  ASSERT_THAT(Values(graph), ElementsAre(-1, 2, -3));
  graph->nodes[0].data = Floats({0, 1, 2});
  EXPECT_THAT(Values(graph), ElementsAre(0, 1, 2));
}

TEST(ControlFlow, SequencesAreResolved) {
  const ModelProto model =
      ModelOf({MakeNode("SplitToSequence", {"x"}, {"all"}),
               MakeNode("SequenceAt", {"all", "last"}, {"moved"}),
               MakeNode("SequenceErase", {"all"}, {"rest"}),
               MakeNode("SequenceInsert", {"rest", "moved", "first"}, {"turned"}),
               MakeNode("ConcatFromSequence", {"turned"}, {"y"}, {IntAttribute("axis", 0)})},
              {MakeTensor("first", Scalar(kI64, 0)), MakeTensor("last", Scalar(kI64, -1))});
  EXPECT_THAT(Values(Import(model)), ElementsAre(3, 1, -2));
}

class ExternalData : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(WriteFile(folder_ + "/data/w.bin", Floats({9, 10, 20, 30}).raw()).ok());
    ASSERT_TRUE(WriteFile(root_.path() + "/model-outside.bin", Floats({9, 10, 20, 30}).raw()).ok());
  }

  // Of f32[size].
  static TensorProto InFile(int size, const std::map<std::string, std::string>& entries) {
    TensorProto tensor;
    tensor.set_name("w");
    tensor.add_dims(size);
    tensor.set_data_type(TensorProto::FLOAT);
    tensor.set_data_location(TensorProto::EXTERNAL);
    for (const auto& [key, value] : entries) {
      ::onnx::StringStringEntryProto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    return tensor;
  }

  // x + w, with `copies` of the f32[3] w in a file.
  absl::StatusOr<Graph> Read(const std::string& location, const std::string& offset = "4",
                             const std::string& length = "12", int copies = 1) {
    const TensorProto w =
        InFile(3, {{"location", location}, {"offset", offset}, {"length", length}});
    const ModelProto model = ModelOf({MakeNode("Add", {"x", "w"}, {"y"})}, std::vector(copies, w));
    LS_RETURN_IF_ERROR(WriteFile(folder_ + "/m.onnx", *EncodeModel(model)));
    return ReadOnnx(folder_ + "/m.onnx", WithX());
  }

  const TemporaryFolder root_ = *TemporaryFolder::Create();
  const std::string folder_ = root_.path() + "/model";
};

TEST_F(ExternalData, IsReadFromBesideTheModel) {
  EXPECT_THAT(Values(Read("data/w.bin")), ElementsAre(11, 18, 33));
  EXPECT_THAT(Error(ImportOnnx(*ReadFile(folder_ + "/m.onnx"))),
              HasSubstr("did not come from a file"));
}

TEST_F(ExternalData, NeverFromOutsideItsFolder) {
  ASSERT_EQ(symlink("../model-outside.bin", (folder_ + "/link").c_str()), 0);
  for (const std::string& location :
       std::vector<std::string>{"../model-outside.bin", "data/../../model-outside.bin",
                                root_.path() + "/model-outside.bin", "link"})
    EXPECT_THAT(Error(Read(location)), HasSubstr("outside the model's folder")) << location;
}

TEST_F(ExternalData, IsNotLeftToAnotherRuntimeInAnAttribute) {
  const auto read = [&](const std::string& location) {
    AttributeProto sparse = EmptyAttribute("sparse_value", AttributeProto::SPARSE_TENSOR);
    *sparse.mutable_sparse_tensor()->mutable_values() = InFile(4, {{"location", location}});
    return DecodeModel(*EncodeModel(ModelOf({MakeNode("Constant", {}, {"y"}, {sparse})})), folder_);
  };
  EXPECT_THAT(read("../model-outside.bin").status().message(), HasSubstr("outside the model's"));
  EXPECT_THAT(read("data/w.bin").value().SerializeAsString(),
              AllOf(HasSubstr(std::string(Floats({9, 10, 20, 30}).raw())),
                    testing::Not(HasSubstr("w.bin"))));
}

TEST_F(ExternalData, IsNotLeftBesideTheValueOfAKeptAttribute) {
  AttributeProto number = IntAttribute("taps", 4);
  *number.mutable_t() = InFile(4, {{"location", "../model-outside.bin"}});
  ModelProto model = ModelOf({MakeNode("Det", {"x"}, {"y"}, {number})});
  *model.mutable_graph()->mutable_output(0) = MakeValueInfo("y", {kF32, {3}});
  const Graph graph = Import(model, {.keep_unsupported = true}).value();
  EXPECT_THAT(ExportOnnx(graph).value(),
              AllOf(HasSubstr("taps"), testing::Not(HasSubstr("outside"))));
}

TEST_F(ExternalData, BadRangesAndFilesAreNamed) {
  ASSERT_EQ(mkfifo((folder_ + "/pipe").c_str(), 0600), 0);
  EXPECT_THAT(Error(Read("pipe")), HasSubstr("not a regular file"));
  EXPECT_THAT(Error(Read("gone.bin")),
              HasSubstr("tensor 'w': external data 'gone.bin' does not exist"));
  EXPECT_THAT(Error(Read("data/w.bin", "8")), HasSubstr("has 16 bytes"));
  EXPECT_THAT(Error(Read("data/w.bin", "-4")), HasSubstr("has 16 bytes"));
  EXPECT_THAT(Error(Read("data/w.bin", "4", "9223372036854775807")), HasSubstr("has 16 bytes"));
  EXPECT_THAT(Error(Read("data/w.bin", "four")), HasSubstr("not a number"));
  EXPECT_THAT(Error(Read("data/w.bin", "4", "8")), HasSubstr("needs 12 bytes"));
  EXPECT_THAT(Error(Read("data/w.bin", "4", "12", 100)), HasSubstr("times over"));
}

TEST(Foreign, IsWrittenBackWithItsAttributesAndOpset) {
  ModelProto model = ModelOf(
      {MakeNode("Neg", {"x"}, {"a"}),
       MakeNode("Blend", {"a", "", "a"}, {"", "b"}, {IntsAttribute("taps", {4, 5})}, "acme"),
       MakeNode("Relu", {"b"}, {"y"})});
  SetOpsets({{"", 17}, {"acme", 3}}, *model.mutable_opset_import());
  EXPECT_THAT(Error(Import(model, {.keep_unsupported = true}), kUnimplemented),
              HasSubstr("'b' has no declared type"));
  *model.mutable_graph()->add_value_info() = MakeValueInfo("b", {kF32, {5}});
  const absl::StatusOr<Graph> graph = Import(model, {.keep_unsupported = true});
  ASSERT_TRUE(graph.ok()) << graph.status();
  EXPECT_EQ(graph->nodes[2].attrs.Text("op"), "acme::Blend");

  const std::string bytes = *ExportOnnx(*graph);
  const ModelProto written = *DecodeModel(bytes);
  const NodeProto& node = written.graph().node(1);
  EXPECT_EQ(FunctionKey(node), "acme::Blend");
  EXPECT_THAT(node.input(), ElementsAre("a", "", "a"));
  EXPECT_THAT(node.output(), ElementsAre("", "b"));
  EXPECT_THAT(node.attribute(0).ints(), ElementsAre(4, 5));
  EXPECT_EQ(OpsetsOf(written.opset_import()).at("acme"), 3);
  EXPECT_EQ(*ExportOnnx(*ImportOnnx(bytes, {.keep_unsupported = true})), bytes);
}

TEST(Foreign, LeavesDocumentationAndUnknownFieldsBehind) {
  NodeProto node = MakeNode("Det", {"x"}, {"y"});
  node.set_doc_string("a remark");
  *node.mutable_unknown_fields() = "\x4a\x0bstack trace";  // Field 9, of 11 bytes.
  ModelProto model = ModelOf({node});
  *model.mutable_graph()->mutable_output(0) = MakeValueInfo("y", {kF32, {3}});
  const std::string bytes = ExportOnnx(Import(model, {.keep_unsupported = true}).value()).value();
  EXPECT_THAT(bytes, AllOf(HasSubstr("Det"), testing::Not(HasSubstr("remark")),
                           testing::Not(HasSubstr("stack"))));
}

TEST(Foreign, FollowsRenamedValuesIntoSubgraphsAndKeepsAnOldOpset) {
  ModelProto model = ModelOf({MakeNode("Neg", {"x"}, {"a"}), AddingLoop("n", "a", "b"),
                              MakeNode("Softmax", {"b"}, {"y"}, {IntAttribute("axis", 0)})},
                             {MakeTensor("n", Scalar(kI64, 200))}, 11);
  *model.mutable_graph()->add_value_info() = MakeValueInfo("b", {kF32, {3}});
  absl::StatusOr<Graph> graph = Import(model, {.keep_unsupported = true, .max_expanded_nodes = 10});
  ASSERT_TRUE(graph.ok() && graph->Has(OpKind::kForeign)) << graph.status();
  // The new name is one that the body uses too.
  for (Node& node : graph->nodes) {
    if (node.name() == "a") node.results[0].name = "sum";
  }
  const std::string bytes = *ExportOnnx(*graph);
  EXPECT_EQ(OpsetsOf(DecodeModel(bytes)->opset_import()).at(""), 11);
  EXPECT_THAT(Values(ImportOnnx(bytes, WithX())), ElementsAre(0, 1, 0));
}

}  // namespace
}  // namespace lockstep::onnx
