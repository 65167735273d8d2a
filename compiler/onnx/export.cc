#include "compiler/onnx/export.h"

#include <algorithm>

#include "compiler/autograd/autograd.h"
#include "compiler/autograd/functionalize.h"
#include "compiler/base/names.h"
#include "compiler/onnx/foreign.h"
#include "compiler/onnx/legalize.h"
#include "compiler/onnx/writer.h"

namespace lockstep {
namespace {

constexpr int kDefaultOpset = 20;
constexpr int kIrVersionOfDefaultOpset = 9;

// A model has one version of each domain, so the foreign nodes decide those of theirs.
absl::Status AdoptVersions(const onnx::ModelProto& kept, onnx::Opsets& opsets) {
  for (const auto& [domain, version] : onnx::OpsetsOf(kept.opset_import())) {
    if (domain.empty() && (version < 1 || version > onnx::kNewestOpset))
      return Unsupported("opset ", version, " is not supported");
    if (opsets.emplace(domain, version).first->second != version)
      return Unsupported("another foreign node needs a different version of domain ",
                         Quoted(domain));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> ExportOnnx(const Graph& graph, const OpRegistry& ops, OnnxEdges edges) {
  onnx::Opsets opsets;
  int64_t ir_version = kIrVersionOfDefaultOpset;
  std::map<std::string, onnx::ModelProto> foreign;
  for (const Node& node : graph.nodes) {
    if (node.kind() != OpKind::kForeign) continue;
    absl::StatusOr<onnx::ModelProto> kept = onnx::UnpackForeign(node.attrs.Text("payload"));
    const absl::Status status = kept.ok() ? AdoptVersions(*kept, opsets) : kept.status();
    if (!status.ok()) return Annotate(status, "foreign node " + Quoted(node.name()));
    ir_version = std::max(ir_version, kept->ir_version());
    foreign.emplace(node.attrs.Text("payload"), *std::move(kept));
  }
  const auto opset = static_cast<int>(opsets.emplace("", kDefaultOpset).first->second);
  LS_ASSIGN_OR_RETURN(Graph pure, Functionalize(graph, ops));
  if (!pure.GradientInputs().empty()) {
    LS_ASSIGN_OR_RETURN(pure, Differentiate(pure, ops));
  }
  if (pure.outputs.empty()) return Unsupported("an ONNX model needs at least one output");
  LS_ASSIGN_OR_RETURN(const Graph legal,
                      onnx::Legalize(pure, ops, opset, edges == OnnxEdges::kSpelledOut));
  LS_ASSIGN_OR_RETURN(onnx::ModelProto model, onnx::WriteModel(legal, opsets, foreign));
  model.set_ir_version(ir_version);
  return onnx::EncodeModel(std::move(model));
}

}  // namespace lockstep
