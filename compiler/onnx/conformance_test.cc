// Runs ONNX's own test models, from the package onnx. Each must give the expected values,
// be refused as unsupported, or be listed here with the reason that its expectation is wrong.

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <map>

#include "compiler/base/files.h"
#include "compiler/compiler.h"
#include "compiler/ir/verifier.h"
#include "compiler/onnx/decode.h"
#include "compiler/onnx/import.h"
#include "compiler/onnx/round_trip.h"
#include "compiler/reference/evaluate.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

using Tensors = std::vector<Tensor>;

// The tolerances of ONNX's own test runner.
constexpr double kRelativeTolerance = 1e-3;
constexpr double kAbsoluteTolerance = 1e-7;

absl::StatusOr<Tensors> RunGraph(const Graph& graph) {
  LS_ASSIGN_OR_RETURN(const RunResult reference, Evaluate(graph, graph.InputData()));
  LS_ASSIGN_OR_RETURN(const auto program, Compiler({{.backend = "sim"}}).Compile(graph));
  LS_ASSIGN_OR_RETURN(RunResult result, program->Run(graph.InputData()));
  if (!std::ranges::equal(result.outputs, reference.outputs, Identical))
    return Internal("sim and the reference differ");
  return std::move(result.outputs);
}

std::map<std::string, const char*> WrongExpectations() {
  const char* draws = "expects the draws of NumPy's generator, which ONNX does not prescribe";
  const char* corners = "aligns the corners of a fractional size, not those of the resized tensor";
  return {
      {"test_bernoulli", draws},
      {"test_bernoulli_double", draws},
      {"test_bernoulli_double_expanded", draws},
      {"test_bernoulli_expanded", draws},
      {"test_bernoulli_seed", draws},
      {"test_bernoulli_seed_expanded", draws},
      {"test_resize_downsample_scales_cubic_align_corners", corners},
      {"test_resize_downsample_scales_linear_align_corners", corners},
      {"test_training_dropout", draws},
      {"test_training_dropout_default", draws},
      {"test_training_dropout_default_mask", draws},
      {"test_training_dropout_mask", draws},
  };
}

// The files `stem`_0.pb, `stem`_1.pb, ...
absl::StatusOr<Tensors> ReadTensors(const std::string& stem) {
  Tensors tensors;
  for (std::string path; FileExists(path = absl::StrCat(stem, "_", tensors.size(), ".pb"));) {
    LS_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
    LS_ASSIGN_OR_RETURN(tensors.emplace_back(), ParseOnnxTensor(bytes));
  }
  return tensors;
}

// The test data holds bf16 values as u16.
Tensor AsDeclared(const Tensor& tensor, DType declared) {
  if (declared != DType::kBF16 || tensor.dtype() != DType::kU16) return tensor;
  Tensor same_bits({declared, tensor.shape()});
  for (int64_t i = 0; i < tensor.elements(); ++i) same_bits.set_bits(i, tensor.bits(i));
  return same_bits;
}

absl::StatusOr<Graph> ImportWithInputs(const std::string& folder) {
  LS_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(folder + "/model.onnx"));
  LS_ASSIGN_OR_RETURN(const onnx::ModelProto model, onnx::DecodeModel(bytes));
  // Inputs that are not tensors of our types cannot be given, and the importer must say so itself.
  for (const onnx::ValueInfoProto& input : model.graph().input()) {
    if (!onnx::DTypeOfCode(onnx::CodeOf(input))) return ImportOnnx(bytes);
  }
  LS_ASSIGN_OR_RETURN(const Tensors inputs, ReadTensors(folder + "/test_data_set_0/input"));
  OnnxOptions options;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const onnx::ValueInfoProto& input = model.graph().input(static_cast<int>(i));
    options.inputs[input.name()] = AsDeclared(inputs[i], *onnx::DTypeOfCode(onnx::CodeOf(input)));
  }
  return ImportOnnx(bytes, options);
}

absl::Status Compare(const Tensor& actual, const Tensor& expected) {
  if (actual.type() != expected.type())
    return Internal("got ", ToString(actual.type()), ", expected ", ToString(expected.type()));
  for (int64_t i = 0; i < actual.elements(); ++i) {
    const double a = actual.AsDouble(i), e = expected.AsDouble(i);
    const bool close = IsFloat(actual.dtype()) && std::isfinite(e) &&
                       std::abs(a - e) <= kAbsoluteTolerance + kRelativeTolerance * std::abs(e);
    if (!close && !SameValue(actual.dtype(), actual.bits(i), expected.bits(i)))
      return Internal("element ", i, " is ", a, ", expected ", e);
  }
  return absl::OkStatus();
}

absl::Status Check(const std::string& folder) {
  LS_ASSIGN_OR_RETURN(const Graph graph, ImportWithInputs(folder));
  const auto run = [&]() -> absl::Status {
    LS_RETURN_IF_ERROR(Verify(graph));
    LS_ASSIGN_OR_RETURN(const Tensors actual, RunGraph(graph));
    LS_ASSIGN_OR_RETURN(const Tensors expected, ReadTensors(folder + "/test_data_set_0/output"));
    if (actual.size() != expected.size()) return Internal("got ", actual.size(), " outputs");
    for (size_t i = 0; i < actual.size(); ++i)
      LS_RETURN_IF_ERROR(Compare(actual[i], AsDeclared(expected[i], actual[i].dtype())));
    return absl::OkStatus();
  };
  // Only the importer may refuse.
  const absl::Status status = run();
  return status.ok() ? status : Internal(status.message());
}

std::vector<std::string> Folders(const std::vector<std::string>& suites) {
  const char* data = std::getenv("ONNX_TEST_DATA");
  std::vector<std::string> folders;
  for (const std::string& suite : suites) {
    for (const std::string& folder : ListFolder(absl::StrCat(data, "/", suite)))
      folders.push_back(folder);
  }
  return folders;
}

int CountPasses(const std::vector<std::string>& folders) {
  const std::map<std::string, const char*> wrong = WrongExpectations();
  int passed = 0, refused = 0, listed = 0;
  for (const std::string& folder : folders) {
    const std::string name = FileNameOf(folder);
    const absl::Status status = Check(folder);
    if (wrong.contains(name)) {
      EXPECT_FALSE(status.ok() || absl::IsUnimplemented(status)) << name << " need not be listed";
      std::cout << name << " is listed: " << wrong.at(name) << "\n";
      ++listed;
    } else if (absl::IsUnimplemented(status)) {
      std::cout << name << " is refused: " << status.message() << "\n";
      ++refused;
    } else {
      EXPECT_TRUE(status.ok()) << name << ": " << status;
      passed += status.ok();
    }
  }
  std::cout << "Of " << folders.size() << " models " << passed << " pass, " << refused
            << " are refused and " << listed << " are listed\n";
  return passed;
}

TEST(Conformance, Node) { EXPECT_GE(CountPasses(Folders({"node"})), 1401); }

TEST(Conformance, PyTorch) {
  EXPECT_GE(CountPasses(Folders({"pytorch-converted", "pytorch-operator"})), 117);
}

TEST(Conformance, ImportedModelsSurviveExport) {
  int compared = 0;
  for (const std::string& folder : Folders({"node", "pytorch-converted", "pytorch-operator"})) {
    const absl::StatusOr<Graph> graph = ImportWithInputs(folder);
    if (!graph.ok()) continue;
    const absl::Status status = CheckRoundTrip(*graph);
    const bool draws =
        absl::IsUnimplemented(status) && WrongExpectations().contains(FileNameOf(folder));
    EXPECT_TRUE(status.ok() || draws) << folder << ": " << status;
    compared += status.ok();
  }
  EXPECT_GE(compared, 956);
}

}  // namespace
}  // namespace lockstep
