#include "harness/adapters/generated.h"

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "compiler/onnx/import.h"
#include "compiler/reference/index_checks.h"
#include "harness/adapters/open_graphs.h"
#include "harness/oracles/prober.h"

namespace lockstep {
namespace {

using nlohmann::json;

constexpr int kMostLostInARow = 5;

absl::StatusOr<Case> ReadModel(const json& reply) {
  OnnxOptions options = {.keep_unsupported = true, .keep_every_node = true};
  for (const auto& [name, tensor] : reply.at("inputs").items()) {
    LS_ASSIGN_OR_RETURN(options.inputs[name], ReadTensor(tensor));
  }
  std::string bytes;
  absl::Base64Unescape(reply["onnx"].get<std::string>(), &bytes);
  absl::StatusOr<Graph> graph = ImportOnnx(bytes, options);
  if (graph.ok()) graph = WithoutIndexChecks(*std::move(graph), {});
  if (!graph.ok() || graph->CountOps() == 0)
    return Unsupported("the model cannot be read: ", graph.status().message());
  return Case{*std::move(graph)};
}

}  // namespace

absl::StatusOr<Case> AskForCase(Adapter& adapter, const GenerateRequest& request) {
  json message = {{"request", "generate"},       {"seed", request.seed}, {"index", request.index},
                  {"nodes", request.nodes},      {"ops", request.ops},   {"dtypes", request.dtypes},
                  {"settings", request.settings}};
  if (request.parent != nullptr) message["parent"] = RequestAbout("", *request.parent);
  absl::StatusOr<Case> made = Unsupported("the adapter made no case");
  absl::Status status = AskAndRead(adapter, message, [&](const json& reply) {
    if (reply.contains("open")) made = ReadOpenCase(reply);
    if (reply.contains("onnx")) made = ReadModel(reply);
  });
  // An op that it knows nothing of may end it. But if other cases do so too, the run would go on
  // without the target's ops, and pass.
  for (int others = 1; VerdictOnLostProcess(status); ++others) {
    if (others > kMostLostInARow)
      return Unavailable("the adapter is lost whenever it makes a case: ", status.message());
    message["index"] = request.index + others;
    status = AskAndRead(adapter, message, [](const json&) {});
  }
  LS_RETURN_IF_ERROR(status);
  return made;
}

}  // namespace lockstep
