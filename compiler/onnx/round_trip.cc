#include "compiler/onnx/round_trip.h"

#include "compiler/onnx/export.h"
#include "compiler/onnx/import.h"
#include "compiler/reference/evaluate.h"

namespace lockstep {
namespace {

absl::Status Compare(const Graph& graph, const std::string& model) {
  OnnxOptions options;
  for (int input : graph.Inputs())
    options.inputs[graph.nodes[input].name()] = graph.nodes[input].data;
  LS_ASSIGN_OR_RETURN(const Graph imported, ImportOnnx(model, options));
  if (imported.Inputs().size() != graph.Inputs().size()) return Internal("the inputs differ");
  LS_ASSIGN_OR_RETURN(const RunResult before, Evaluate(graph, graph.InputData()));
  LS_ASSIGN_OR_RETURN(const RunResult after, Evaluate(imported, imported.InputData()));
  std::vector<Tensor> expected = before.outputs;
  expected.insert(expected.end(), before.mutated.begin(), before.mutated.end());
  expected.insert(expected.end(), before.gradients.begin(), before.gradients.end());
  if (after.outputs.size() != expected.size()) return Internal("the number of outputs differs");
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!Identical(after.outputs[i], expected[i])) return Internal("output ", i, " differs");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckRoundTrip(const Graph& graph) {
  LS_ASSIGN_OR_RETURN(const std::string model, ExportOnnx(graph));
  const absl::Status status = Compare(graph, model);
  return status.ok() ? status : Internal("after a round trip through ONNX: ", status.message());
}

}  // namespace lockstep
