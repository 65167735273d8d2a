#include "compiler/onnx/import.h"

#include <sys/stat.h>
#include <unistd.h>

#include "compiler/base/files.h"
#include "compiler/ir/verifier.h"
#include "compiler/onnx/export.h"
#include "compiler/onnx/model.h"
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
Model ModelOf(std::vector<NodeDef> nodes, std::vector<StoredTensor> initializers = {},
              int opset = 17) {
  return {.graph = {{ValueInfo::Of("x", {kF32, {3}})},
                    std::move(nodes),
                    {{"y"}},
                    std::move(initializers)},
          .opsets = {{"", opset}}};
}

OnnxOptions WithX() { return {.inputs = {{"x", Floats({1, -2, 3})}}}; }

absl::StatusOr<Graph> Import(const Model& model, const OnnxOptions& options = WithX()) {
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
  const std::string bytes = *EncodeModel(ModelOf(
      {{"Reshape", {"x", "s"}, {"r"}}, {"Softmax", {"r"}, {"y"}, {Attribute::Int("axis", 0)}}},
      {{"s", Ints({-1, 1})}}));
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
  EXPECT_THAT(Error(Import(ModelOf({{"Neg", {"y"}, {"y"}}}))),
              HasSubstr("'Neg' node 'y': 'y' is used before"));
  EXPECT_THAT(Error(Import(ModelOf({{"Neg", {"x"}, {"x"}}}))), HasSubstr("'x' is defined twice"));
  EXPECT_THAT(Error(Import(ModelOf({}))), HasSubstr("output 'y'"));
  EXPECT_THAT(Error(Import(ModelOf({{"Add", {"x"}, {"y"}}}))), HasSubstr("input is missing"));
  EXPECT_THAT(Error(Import(ModelOf({{"Add", {"x", "w"}, {"y"}}}, {{"w", Floats({1, 2})}}))),
              HasSubstr("do not broadcast"));
  EXPECT_THAT(Error(Import(ModelOf({{"Softmax", {"x"}, {"y"}, {Attribute::Float("axis", 0)}}}))),
              HasSubstr("'axis' has the wrong type"));
  EXPECT_THAT(Error(Import(ModelOf({{"Neg", {"x"}, {"y"}}}, {}, 28)), kUnimplemented),
              HasSubstr("opset 28"));
}

TEST(BadInput, SizesAreCheckedBeforeAllocating) {
  // A TensorProto of f32[2^35] with no data.
  EXPECT_THAT(ParseOnnxTensor("\x08\x80\x80\x80\x80\x80\x01\x10\x01").status().ToString(),
              HasSubstr("but has 0"));
  const auto filled = [](int64_t size) {
    return Import(ModelOf({{"ConstantOfShape", {"n"}, {"big"}},
                           {"ArgMax", {"big"}, {"s"}},
                           {"Expand", {"x", "s"}, {"y"}}},
                          {{"n", Ints({size})}}));
  };
  EXPECT_THAT(Error(filled(int64_t{1} << 35), kUnimplemented), HasSubstr("computed elements"));
  EXPECT_THAT(Error(filled(INT64_MAX)), HasSubstr("past the limit"));
}

TEST(Unsupported, OneStatusListsEveryOpAndNode) {
  const Model model = ModelOf({{"Det", {"x"}, {"a"}},
                               {"Neg", {"a"}, {"b"}},
                               {.op = "Det", .inputs = {"b"}, .outputs = {"c"}, .name = "second"},
                               {"Relu", {"x"}, {"d"}, {Attribute::Int("novel", 1)}},
                               {"Relu", {"x"}, {"e", "f"}},
                               {"Blend", {"c", "d"}, {"y"}, {}, "acme"}});
  EXPECT_THAT(
      Error(Import(model), kUnimplemented),
      AllOf(HasSubstr("Det (node 'a', node 'second')"), HasSubstr("acme::Blend (node 'y')"),
            HasSubstr("attribute 'novel' is not supported (node 'd')"),
            HasSubstr("output 1 is not supported (node 'e')"), testing::Not(HasSubstr("Neg"))));
}

TEST(Unsupported, PoolingOnWhichOnnxAndItsRuntimeDisagree) {
  const auto pool = [](const char* padding) {
    return Import(
        ModelOf({{"Reshape", {"x", "s"}, {"r"}},
                 {"MaxPool",
                  {"r"},
                  {"y"},
                  {Attribute::Ints("kernel_shape", {2}), Attribute::Ints("strides", {2}),
                   Attribute::Int("ceil_mode", 1), Attribute::Text("auto_pad", padding)}}},
                {{"s", Ints({1, 1, 3})}}));
  };
  EXPECT_THAT(Values(pool("NOTSET")), ElementsAre(1, 3));
  EXPECT_THAT(Error(pool("VALID"), kUnimplemented), HasSubstr("ceil_mode with auto_pad VALID"));
}

TEST(Inputs, GivenValuesFixSymbolicDimensions) {
  Model model = ModelOf({{"Add", {"x", "z"}, {"y"}}});
  model.graph.inputs = {{"x", CodeOf(kF32), {{{.symbol = "n"}}}},
                        {"z", CodeOf(kF32), {{{.symbol = "n"}}}}};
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
  Model model = ModelOf({{"Neg", {"times"}, {"t"}}, {"Tile", {"x", "t"}, {"y"}}});
  model.graph.inputs.push_back(ValueInfo::Of("times", {kI64, {1}}));
  OnnxOptions options = WithX();
  EXPECT_THAT(Error(Import(model, options), kUnimplemented),
              HasSubstr("input 'times', so that input must be given"));
  options.inputs["times"] = Ints({-2});
  const absl::StatusOr<Graph> graph = Import(model, options);
  ASSERT_THAT(Values(graph), ElementsAre(1, -2, 3, 1, -2, 3));
  EXPECT_EQ(graph->Inputs().size(), 1);
}

TEST(Inputs, AnInitializerIsTheDefault) {
  const Model model = ModelOf({{"Neg", {"x"}, {"y"}}}, {{"x", Floats({4, 5, 6})}});
  EXPECT_THAT(Values(Import(model, {})), ElementsAre(-4, -5, -6));
  EXPECT_THAT(Values(Import(model)), ElementsAre(-1, 2, -3));
}

TEST(Shapes, ComputationsLeaveNoNodes) {
  const absl::StatusOr<Graph> graph =
      Import(ModelOf({{"Shape", {"x"}, {"s"}},
                      {"Concat", {"one", "s"}, {"t"}, {Attribute::Int("axis", 0)}},
                      {"Reshape", {"x", "t"}, {"y"}}},
                     {{"one", Ints({1})}}),
             {});
  ASSERT_EQ(graph->size(), 2);
  EXPECT_EQ(graph->name(graph->outputs[0]), "y");
  EXPECT_EQ(ToString(graph->type(graph->outputs[0])), "f32[1,3]");
}

TEST(OldOpsets, AttributesThatBecameInputs) {
  const auto run = [](int opset, const char* op, std::vector<Attribute> attributes) {
    return Values(Import(ModelOf({{op, {"x"}, {"y"}, std::move(attributes)}}, {}, opset)));
  };
  EXPECT_THAT(run(1, "Pad", {Attribute::Ints("paddings", {1, 0}), Attribute::Float("value", 9)}),
              ElementsAre(9, 1, -2, 3));
  EXPECT_THAT(run(1, "Cast", {Attribute::Text("to", "BOOL")}), ElementsAre(1, 1, 1));
  EXPECT_THAT(run(1, "Reshape",
                  {Attribute::Ints("shape", {3, 1}), Attribute::Ints("consumed_inputs", {0})}),
              ElementsAre(1, -2, 3));
  EXPECT_THAT(run(6, "Clip", {Attribute::Float("max", 2)}), ElementsAre(1, -2, 2));
  EXPECT_THAT(
      run(7, "Upsample", {{.name = "scales", .kind = Attribute::Kind::kFloats, .floats = {2}}}),
      ElementsAre(1, 1, -2, -2, 3, 3));
  EXPECT_THAT(
      run(9, "Slice", {Attribute::Ints("starts", {-2}), Attribute::Ints("ends", {INT64_MAX})}),
      ElementsAre(-2, 3));
  EXPECT_THAT(run(9, "TopK", {Attribute::Int("k", 2)}), ElementsAre(3, 1));
}

FunctionDef FunctionOf(const char* name, std::vector<NodeDef> nodes) {
  return {.domain = "local",
          .name = name,
          .body = {{{"in"}}, std::move(nodes), {{"out"}}},
          .opsets = {{"", 17}}};
}

TEST(Functions, PassAttributesDownAndFallBackOnDefaults) {
  const auto reference = [](const char* name, const char* to) {
    return Attribute{.name = name, .kind = Attribute::Kind::kFloat, .reference = to};
  };
  FunctionDef inner =
      FunctionOf("Inner", {{"LeakyRelu", {"in"}, {"out"}, {reference("alpha", "slope")}}});
  inner.defaults = {Attribute::Float("slope", 0.25)};
  const auto run = [&](std::vector<Attribute> attributes) {
    Model model = ModelOf({{"Outer", {"x"}, {"y"}, std::move(attributes), "local"}});
    model.functions = {
        FunctionOf("Outer", {{"Inner", {"in"}, {"out"}, {reference("slope", "k")}, "local"}}),
        inner};
    return Values(Import(model));
  };
  EXPECT_THAT(run({Attribute::Float("k", 3)}), ElementsAre(1, -6, 3));
  EXPECT_THAT(run({}), ElementsAre(1, -0.5, 3));
}

TEST(Functions, OverloadsAreToldApart) {
  Model model = ModelOf({{"F", {"x"}, {"y"}, {}, "local", "second"}});
  model.functions = {FunctionOf("F", {{"Neg", {"in"}, {"out"}}}),
                     FunctionOf("F", {{"Abs", {"in"}, {"out"}}})};
  EXPECT_THAT(Error(Import(model)), HasSubstr("defined twice"));
  model.functions[1].overload = "second";
  EXPECT_THAT(Values(Import(model)), ElementsAre(1, 2, 3));
}

TEST(Functions, RecursionAndExponentialGrowthStop) {
  Model model = ModelOf({{"F0", {"x"}, {"y"}, {}, "local"}});
  model.functions = {FunctionOf("F0", {{"F0", {"in"}, {"out"}, {}, "local"}})};
  EXPECT_THAT(Error(Import(model)), HasSubstr("nested past the limit"));
  model.functions = {FunctionOf("F50", {{"Identity", {"in"}, {"out"}}})};
  for (int i = 0; i < 50; ++i) {
    const std::string next = absl::StrCat("F", i + 1);
    model.functions.push_back(
        FunctionOf(absl::StrCat("F", i).c_str(),
                   {{next, {"in"}, {"t"}, {}, "local"}, {next, {"t"}, {"out"}, {}, "local"}}));
  }
  EXPECT_THAT(Error(Import(model), kUnimplemented), HasSubstr("200000 added nodes"));
}

// Adds x to itself `times` times.
NodeDef AddingLoop(const char* times, const char* input, const char* output) {
  const GraphDef body = {
      {{"i"}, {"go"}, {"sum"}}, {{"Add", {"sum", input}, {"next"}}}, {{"go"}, {"next"}}};
  return {"Loop", {times, "", input}, {output}, {Attribute::OfGraph("body", body)}};
}

TEST(ControlFlow, LoopsAreUnrolledUpToALimit) {
  EXPECT_THAT(Values(Import(ModelOf({AddingLoop("n", "x", "y")}, {{"n", Scalar(kI64, 4)}}))),
              ElementsAre(5, -10, 15));
  EXPECT_THAT(Error(Import(ModelOf({AddingLoop("", "x", "y")}), {.max_expanded_nodes = 100}),
                    kUnimplemented),
              HasSubstr("100 added nodes"));
}

TEST(ControlFlow, ABranchOnDataSelects) {
  const auto branch = [](const char* name, const char* op) {
    return Attribute::OfGraph(name, {{}, {{op, {"x"}, {"r"}}}, {{"r"}}});
  };
  const Model model = ModelOf(
      {{"ReduceMin", {"x"}, {"m"}},
       {"Cast", {"m"}, {"c"}, {Attribute::Int("to", CodeOf(kBool))}},
       {"If", {"c"}, {"y"}, {branch("then_branch", "Neg"), branch("else_branch", "Relu")}}});
  absl::StatusOr<Graph> graph = Import(model);
  ASSERT_THAT(Values(graph), ElementsAre(-1, 2, -3));
  graph->nodes[0].data = Floats({0, 1, 2});
  EXPECT_THAT(Values(graph), ElementsAre(0, 1, 2));
}

TEST(ControlFlow, SequencesAreResolved) {
  const Model model =
      ModelOf({{"SplitToSequence", {"x"}, {"all"}},
               {"SequenceAt", {"all", "last"}, {"moved"}},
               {"SequenceErase", {"all"}, {"rest"}},
               {"SequenceInsert", {"rest", "moved", "first"}, {"turned"}},
               {"ConcatFromSequence", {"turned"}, {"y"}, {Attribute::Int("axis", 0)}}},
              {{"first", Scalar(kI64, 0)}, {"last", Scalar(kI64, -1)}});
  EXPECT_THAT(Values(Import(model)), ElementsAre(3, 1, -2));
}

class ExternalData : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(WriteFile(folder_ + "/data/w.bin", Floats({9, 10, 20, 30}).raw()).ok());
    ASSERT_TRUE(WriteFile(root_.path() + "/model-outside.bin", Floats({9, 10, 20, 30}).raw()).ok());
  }

  static std::string Field(char tag, const std::string& content) {
    return std::string{tag, static_cast<char>(content.size() | 0x80),
                       static_cast<char>(content.size() >> 7)} +
           content;
  }

  // x + w, with `copies` of the f32[3] w in a file.
  absl::StatusOr<Graph> Read(const std::string& location, const std::string& offset = "4",
                             const std::string& length = "12", int copies = 1) {
    std::string wire = "\x08\x03\x10\x01\x70\x01";
    for (const auto& [key, value] :
         {std::pair{"location", location}, {"offset", offset}, {"length", length}})
      wire += Field('\x6a', Field('\x0a', key) + Field('\x12', value));
    const Model model = ModelOf({{"Add", {"x", "w"}, {"y"}}},
                                std::vector<StoredTensor>(copies, {.name = "w", .wire = wire}));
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
    const std::string values = "\x08\x04\x10\x01\x70\x01" +
                               Field('\x6a', Field('\x0a', "location") + Field('\x12', location));
    const Attribute sparse = {.name = "sparse_value",
                              .kind = Attribute::Kind::kOther,
                              .wire = Field('\x0a', "sparse_value") + "\xa0\x01\x0b\xb2" +
                                      Field('\x01', Field('\x0a', values))};
    return DecodeModel(*EncodeModel(ModelOf({{"Constant", {}, {"y"}, {sparse}}})), folder_);
  };
  EXPECT_THAT(read("../model-outside.bin").status().message(), HasSubstr("outside the model's"));
  EXPECT_THAT(read("data/w.bin").value().graph.nodes[0].attributes[0].wire,
              AllOf(HasSubstr(std::string(Floats({9, 10, 20, 30}).raw())),
                    testing::Not(HasSubstr("w.bin"))));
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
  Model model =
      ModelOf({{"Neg", {"x"}, {"a"}},
               {"Blend", {"a", "", "a"}, {"", "b"}, {Attribute::Ints("taps", {4, 5})}, "acme"},
               {"Relu", {"b"}, {"y"}}});
  model.opsets["acme"] = 3;
  EXPECT_THAT(Error(Import(model, {.keep_unsupported = true}), kUnimplemented),
              HasSubstr("'b' has no declared type"));
  model.graph.value_infos = {ValueInfo::Of("b", {kF32, {5}})};
  const absl::StatusOr<Graph> graph = Import(model, {.keep_unsupported = true});
  ASSERT_TRUE(graph.ok()) << graph.status();
  EXPECT_EQ(graph->nodes[2].attrs.Text("op"), "acme::Blend");

  const std::string bytes = *ExportOnnx(*graph);
  const Model written = *DecodeModel(bytes);
  const NodeDef& node = written.graph.nodes[1];
  EXPECT_EQ(FunctionKey(node), "acme::Blend");
  EXPECT_THAT(node.inputs, ElementsAre("a", "", "a"));
  EXPECT_THAT(node.outputs, ElementsAre("", "b"));
  EXPECT_THAT(node.attributes[0].ints, ElementsAre(4, 5));
  EXPECT_EQ(written.opsets.at("acme"), 3);
  EXPECT_EQ(*ExportOnnx(*ImportOnnx(bytes, {.keep_unsupported = true})), bytes);
}

TEST(Foreign, FollowsRenamedValuesIntoSubgraphsAndKeepsAnOldOpset) {
  Model model = ModelOf({{"Neg", {"x"}, {"a"}},
                         AddingLoop("n", "a", "b"),
                         {"Softmax", {"b"}, {"y"}, {Attribute::Int("axis", 0)}}},
                        {{"n", Scalar(kI64, 200)}}, 11);
  model.graph.value_infos = {ValueInfo::Of("b", {kF32, {3}})};
  absl::StatusOr<Graph> graph = Import(model, {.keep_unsupported = true, .max_expanded_nodes = 10});
  ASSERT_TRUE(graph.ok() && graph->Has(OpKind::kForeign)) << graph.status();
  // The new name is one that the body uses too.
  for (Node& node : graph->nodes) {
    if (node.name() == "a") node.results[0].name = "sum";
  }
  const std::string bytes = *ExportOnnx(*graph);
  EXPECT_EQ(DecodeModel(bytes)->opsets.at(""), 11);
  EXPECT_THAT(Values(ImportOnnx(bytes, WithX())), ElementsAre(0, 1, 0));
}

}  // namespace
}  // namespace lockstep::onnx
