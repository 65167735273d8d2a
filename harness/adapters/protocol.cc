#include "harness/adapters/protocol.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "compiler/base/names.h"
#include "compiler/base/printable.h"
#include "compiler/ir/effects.h"
#include "compiler/onnx/export.h"
#include "harness/generator/generator.h"

namespace lockstep {
namespace {

using nlohmann::json;
using Names = std::vector<std::string>;

constexpr size_t kMostSignatureBytes = 110;
constexpr int kMostBatchCases = 1024;

json AttrMessage(const Attr& attr) {
  switch (attr.kind) {
    case Attr::Kind::kInt:
      return attr.integer;
    case Attr::Kind::kReal:
      // JSON has no number for these.
      return std::isfinite(attr.real) ? json(attr.real) : json(absl::StrCat(attr.real));
    case Attr::Kind::kText:
      return attr.text;
    default:
      return attr.ints;
  }
}

// Values are numbered in the order in which the nodes make them. Names are not sent.
json GraphMessage(const Graph& graph) {
  std::vector<int> first = {0};
  for (const Node& node : graph.nodes)
    first.push_back(first.back() + static_cast<int>(node.results.size()));
  const auto numbers = [&](const std::vector<Value>& values) {
    json list = json::array();
    for (Value v : values) list.push_back(first[v.node] + v.index);
    return list;
  };
  json nodes = json::array();
  for (const Node& node : graph.nodes) {
    json message = {
        {"op", node.op->name}, {"operands", numbers(node.operands)}, {"attrs", json::object()}};
    for (const Attr& attr : node.attrs) message["attrs"][attr.key] = AttrMessage(attr);
    for (const Result& result : node.results)
      message["results"].push_back(TypeMessage(result.type));
    if (node.kind() == OpKind::kConstant) message["value"] = TensorMessage(node.data);
    nodes.push_back(std::move(message));
  }
  const auto of_inputs = [&](const std::vector<int>& inputs) {
    std::vector<Value> values;
    for (int input : inputs) values.push_back({input, 0});
    return numbers(values);
  };
  return {{"nodes", std::move(nodes)},
          {"outputs", numbers(graph.outputs)},
          {"mutated", of_inputs(MutatedInputs(graph))},
          {"gradients", of_inputs(graph.GradientInputs())}};
}

absl::Status CheckSupported(const Graph& graph, const Description& can) {
  for (const Node& node : graph.nodes) {
    if (!can.Takes(*node.op))
      return Unsupported("the op ",
                         node.is("foreign") ? Quoted(node.attrs.Text("op")) : node.op->name);
    for (const Result& result : node.results) {
      if (!can.dtypes.empty() && std::ranges::count(can.dtypes, NameOf(result.type.dtype)) == 0)
        return Unsupported("the dtype ", NameOf(result.type.dtype));
    }
  }
  return absl::OkStatus();
}

// A name or a label, which is shown within a line.
std::string ReadName(const json& text) { return OnOneLine(text.get<std::string>()); }

Comparison::Side ReadSide(const json& message) {
  return {ReadName(message.at("label")), message.value("settings", Settings{})};
}

Comparison ReadComparison(const json& message) {
  return {
      ReadName(message.at("name")),
      OnOneLine(message.value("help", "")),
      message.contains("expected") ? std::optional(ReadSide(message["expected"])) : std::nullopt,
      ReadSide(message.at("actual")),
      std::max(message.value("period", 1), 0),
      message.value("bitwise", false),
      message.value("once", false),
      message.value("only_with", Settings{})};
}

// A choice need not be one that any graph can take, so these are drawn only when that is asked for.
void SampleChoices(Hello& hello) {
  Description& can = hello.description;
  can.config_period = 0;
  for (TargetSetting& setting : can.settings) {
    if (setting.name == "backend" || hello.case_values.contains(setting.name)) continue;
    setting.samples = setting.choices;
    std::erase(setting.samples, setting.fallback);
  }
}

}  // namespace

json TypeMessage(const TensorType& type) {
  return {{"dtype", NameOf(type.dtype)}, {"shape", type.shape}};
}

json TensorMessage(const Tensor& tensor) {
  json message = TypeMessage(tensor.type());
  message["data"] = absl::Base64Escape(tensor.raw());
  return message;
}

absl::StatusOr<Tensor> ReadTensor(const json& message) {
  const std::optional<DType> dtype = DTypeNamed(message.at("dtype").get<std::string>());
  const TensorType type = {dtype.value_or(DType::kBool), message.at("shape").get<Shape>()};
  std::string bytes;
  if (!dtype || !CheckLimits(type).ok() ||
      !absl::Base64Unescape(message.at("data").get_ref<const std::string&>(), &bytes) ||
      std::ssize(bytes) != type.bytes())
    return Internal("the adapter sent a tensor whose dtype, shape and data do not fit");
  Tensor tensor(type);
  std::ranges::copy(bytes, tensor.mutable_data());
  for (int64_t i = 0; i < tensor.elements() && dtype == DType::kBool; ++i)
    tensor.set_bits(i, bytes[i] != 0);
  return tensor;
}

absl::StatusOr<Hello> ReadHello(const json& reply) {
  if (reply.contains("unavailable")) return Unavailable(reply["unavailable"].get<std::string>());
  if (reply.contains("invalid")) return Invalid(reply["invalid"].get<std::string>());
  if (const int protocol = reply.at("protocol"); protocol != kAdapterProtocol)
    return Unavailable("the adapter speaks protocol ", protocol, ", and this Lockstep ",
                       kAdapterProtocol);
  Hello hello = {{.name = ReadName(reply.at("name")),
                  .version = ReadName(reply.at("version")),
                  .isolated = true,
                  .wants_reports = true}};
  Description& can = hello.description;
  const std::string format = reply.value("format", "graph");
  if (format != "graph" && format != "onnx")
    return Unavailable("the adapter wants the unknown format ", Quoted(format));
  can.takes_onnx = format == "onnx";
  can.ops = reply.value("ops", Names{});
  can.dtypes = reply.value("dtypes", Names{});
  // An adapter for a later Lockstep may know more.
  std::erase_if(can.ops,
                [](const std::string& op) { return !CheckGeneratorOptions({.ops = {op}}).ok(); });
  std::erase_if(can.dtypes, [](const std::string& dtype) { return !DTypeNamed(dtype); });
  if (can.ops.empty() != reply.value("ops", Names{}).empty() ||
      can.dtypes.empty() != reply.value("dtypes", Names{}).empty())
    return Unavailable("the adapter lists no op, or no dtype, that Lockstep knows");
  if (const Names lacking = reply.value("except_ops", Names{});
      !lacking.empty() && can.ops.empty()) {
    for (const OpDef& op : BuiltinOps()) {
      const auto names = [&](const std::string& pattern) { return NamesOp(pattern, op); };
      if (!op.is_leaf() && op.kind != OpKind::kForeign && std::ranges::none_of(lacking, names))
        can.ops.push_back(op.name);
    }
  }
  for (const json& setting : reply.value("settings", json::array())) {
    const std::string name = ReadName(setting.at("name"));
    can.settings.push_back({name, setting.at("default"), setting.value("choices", Names{}),
                            setting.value("samples", Names{})});
    if (const auto values = setting.find("in_case"); values != setting.end())
      hello.case_values[name] = values->is_boolean() ? CaseValues{.any = values->get<bool>()}
                                                     : CaseValues{.listed = values->get<Names>()};
  }
  for (const json& oracle : reply.value("oracles", json::array()))
    can.comparisons.push_back(ReadComparison(oracle));
  if (can.comparisons.empty())
    can.comparisons = {{"reference", "against the f64 baseline", std::nullopt, {"in " + can.name}}};
  for (const json& rung : reply.value("ladder", json::array()))
    can.ladder.push_back({ReadName(rung.at("name")), rung.value("settings", Settings{})});
  if (can.ladder.empty()) can.ladder = {{can.name}};
  for (Rung& rung : can.ladder) rung.culprit = {rung.name, "mandatory"};
  hello.batch = std::clamp(reply.value("batch", 1), 1, kMostBatchCases);
  can.slow = reply.value("slow", false);
  can.extrema_keep_nan = reply.value("extrema_keep_nan", !can.takes_onnx);
  hello.anatomy.subsystems = reply.value("subsystems", Names{});
  hello.anatomy.program_environment = reply.value("program_environment", Environment{});
  if (reply.value("steers_ladder", false)) hello.anatomy.program_ladder = can.ladder;
  hello.takes_open_graphs = reply.value("open_graphs", false);
  hello.judges_any_graph = reply.value("judges_any_graph", false);
  hello.simplifies = reply.value("simplifies", false);
  can.reads = reply.value("reads", Names{});
  can.generated_share = std::clamp(reply.value("generates", 0.0), 0.0, 1.0);
  can.short_cuts = reply.value("short_cuts", std::vector<Settings>());
  can.config_period = 32;
  if (std::ranges::all_of(can.settings, [](const TargetSetting& s) { return s.samples.empty(); }))
    SampleChoices(hello);
  return hello;
}

absl::StatusOr<json> WriteCaseMessage(const Graph& graph, const std::vector<Tensor>& inputs,
                                      const Description& can) {
  LS_RETURN_IF_ERROR(CheckSupported(graph, can));
  json message = {{"inputs", json::array()}};
  for (const Tensor& input : inputs) message["inputs"].push_back(TensorMessage(input));
  if (can.takes_onnx) {
    LS_ASSIGN_OR_RETURN(const std::string model, ExportOnnx(graph, {}, OnnxEdges::kLeftOpen));
    message["onnx"] = absl::Base64Escape(model);
  } else {
    message["graph"] = GraphMessage(graph);
  }
  return message;
}

absl::StatusOr<Observation> ReadResult(const json& result, const Graph& graph) {
  if (result.contains("unsupported")) {
    const std::string why = result["unsupported"];
    absl::string_view rest = why;
    if (absl::ConsumePrefix(&rest, "no effect: ")) return Observation{.detail = std::string(rest)};
    return Unsupported(why);
  }
  if (result.contains("error")) return ErrorWith(result["error"]);
  const json& tensors = result.at("outputs");
  const size_t outputs = graph.outputs.size(), written = outputs + MutatedInputs(graph).size();
  if (const size_t all = written + graph.GradientInputs().size();
      !tensors.is_array() || tensors.size() != all)
    return ErrorWith(
        absl::StrCat("the wrong number of outputs\nthere are ", tensors.size(), ", not ", all));
  Observation seen = {.calls = {{}}};
  RunResult& run = seen.calls[0];
  for (size_t i = 0; i < tensors.size(); ++i) {
    absl::StatusOr<Tensor> tensor = ReadTensor(tensors[i]);
    if (!tensor.ok()) return ErrorWith(std::string(tensor.status().message()));
    (i < outputs   ? run.outputs
     : i < written ? run.mutated
                   : run.gradients)
        .push_back(*std::move(tensor));
  }
  return seen;
}

Observation ErrorWith(const std::string& message) {
  std::string plain;
  int depth = 0;
  char quote = 0;
  for (char c : message.substr(0, message.find('\n'))) {
    const bool opens_quote =
        c == '"' || (c == '\'' && (plain.empty() || !absl::ascii_isalpha(plain.back())));
    if (quote != 0 || opens_quote) {
      quote = quote == 0 ? c : c == quote ? '\0' : quote;
    } else if (std::strchr("([{", c) != nullptr) {
      ++depth;
    } else if (std::strchr(")]}", c) != nullptr) {
      depth = std::max(depth - 1, 0);
    } else if (depth == 0 && absl::ascii_isprint(c) && !absl::ascii_isdigit(c)) {
      plain += c;
    }
  }
  std::vector<std::string> words = Split(plain, ' ');
  std::erase_if(words, [](const std::string& word) { return word.size() > 1 && word[0] == '/'; });
  const std::string gist = Join(words, " ").substr(0, kMostSignatureBytes);
  return {
      .failure = {Failure::Kind::kError, absl::StrCat("error: ", absl::StripAsciiWhitespace(gist))},
      .detail = message};
}

}  // namespace lockstep
