#include "harness/adapters/open_graphs.h"

#include <nlohmann/json.hpp>

#include "absl/strings/strip.h"
#include "compiler/base/names.h"
#include "compiler/base/printable.h"
#include "harness/oracles/prober.h"

namespace lockstep {

using nlohmann::json;

NLOHMANN_JSON_SERIALIZE_ENUM(OpenTerm::Kind, {{OpenTerm::Kind::kWord, "word"},
                                              {OpenTerm::Kind::kValue, "value"},
                                              {OpenTerm::Kind::kNumber, "number"},
                                              {OpenTerm::Kind::kString, "string"},
                                              {OpenTerm::Kind::kGroup, "group"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(OpenTerm, kind, text, items, key)

namespace {

// What a reply may hold beside the usual allowance, since it may list a large graph.
constexpr int64_t kGraphBytes = int64_t{1} << 28;

// A target may have tensors that no case can hold, such as those of a very high rank.
struct UnfitTensor : std::runtime_error {
  using std::runtime_error::runtime_error;
};

json FunctionMessage(const OpenFunction& function) {
  json steps = json::array();
  for (const OpenStep& step : function.steps) {
    json& message = steps.emplace_back(json{{"results", step.results},
                                            {"unpacks", step.unpacks},
                                            {"op", step.op},
                                            {"arguments", step.arguments}});
    for (const auto& [name, type] : step.declared) message["declared"][name] = TypeMessage(type);
  }
  return {{"inputs", function.inputs},
          {"steps", std::move(steps)},
          {"outputs", function.outputs},
          {"returns_one", function.returns_one}};
}

OpenFunction ReadFunction(const json& message) {
  OpenFunction function = {
      message.at("inputs"), {}, message.at("outputs"), message.value("returns_one", false)};
  for (const json& step : message.at("steps"))
    function.steps.push_back(
        {step.at("results"), step.at("unpacks"), step.at("op"), step.at("arguments")});
  return function;
}

json ArgumentMessage(const OpenArgument& argument) {
  if (argument.number) return {{"number", *argument.number}};
  json message =
      argument.data.has_value() ? TensorMessage(argument.data) : TypeMessage(argument.type);
  if (!argument.held.empty()) message["held"] = argument.held;
  message["attributes"] = argument.attributes;
  return message;
}

std::vector<OpenCall> ReadCalls(const json& message) {
  std::vector<OpenCall> calls;
  for (const json& listed : message) {
    OpenCall& call = calls.emplace_back();
    for (const auto& [name, given] : listed.items()) {
      OpenArgument& argument = call[name];
      if (given.contains("number")) {
        argument.number = given["number"].get<OpenTerm>();
        continue;
      }
      argument.type = {DTypeNamed(given.at("dtype").get<std::string>()).value_or(DType::kF32),
                       given.at("shape").get<Shape>()};
      argument.attributes = given.at("attributes").get<std::vector<OpenTerm>>();
      argument.held = given.value("held", "");
      if (const absl::Status fits = CheckLimits(argument.type); !fits.ok())
        throw UnfitTensor(absl::StrCat(Quoted(name), ": ", fits.message()));
      // The inputs of a saved module have no values.
      if (argument.held.empty()) argument.data = ReadTensor(given).value_or(Tensor());
    }
  }
  return calls;
}

json GraphMessage(const OpenGraph& graph) {
  if (graph.held_call != 0) return {{"held_call", graph.held_call}};
  json message = FunctionMessage(graph);
  message["regions"] = json::array();
  for (const auto& [name, region] : graph.regions)
    message["regions"].emplace_back(FunctionMessage(region))["name"] = name;
  for (const OpenCall& call : graph.calls) {
    json& arguments = message["calls"].emplace_back(json::object());
    for (const auto& [name, argument] : call) arguments[name] = ArgumentMessage(argument);
  }
  return message;
}

}  // namespace

json RequestAbout(const char* kind, const Case& c) {
  return {
      {"request", kind}, {"open", GraphMessage(*c.open)}, {"settings", SettingsOf(c.conditions)}};
}

Case ReadOpenCase(const json& message) {
  const json& listed = message.at("open");
  Case c = {.open = OpenGraph{ReadFunction(listed), {}, ReadCalls(listed.at("calls"))}};
  for (const json& region : listed.at("regions"))
    c.open->regions.emplace_back(region.at("name"), ReadFunction(region));
  ApplySettings(message.at("settings"), c.conditions);
  return c;
}

Verdict ReadVerdict(const json& message) {
  if (message.contains("unsupported")) {
    const std::string why = message["unsupported"];
    absl::string_view rest = why;
    return absl::ConsumePrefix(&rest, "no effect: ") ? Verdict::NoEffect(rest)
                                                     : Verdict::Unsupported(why);
  }
  Verdict verdict = {.failure = Failure::Parse(OnOneLine(message.value("signature", ""))),
                     .detail = message.value("detail", "")};
  if (message.contains("error")) verdict.failure = ErrorWith(message["error"]).failure;
  if (message.contains("output")) verdict.repro = Repro{.mismatch = Mismatch{message["output"]}};
  for (const json& name : message.value("reached", json::array()))
    verdict.reached.push_back(OnOneLine(name.get<std::string>()));
  for (const json& result : message.value("judged", json::array()))
    verdict.judged.push_back({result.at("result"), result.at("elements"), result.at("judged"),
                              message.value("against_itself", false)});
  return verdict;
}

absl::Status AskAndRead(Adapter& adapter, const json& request,
                        const std::function<void(const json&)>& read) {
  const Settings settings = request.value("settings", Settings());
  LS_RETURN_IF_ERROR(adapter.Prepare(settings));
  // Each call may need a compile of its own.
  const json::json_pointer calls("/open/calls");
  const size_t compiles = std::max<size_t>(request.contains(calls) ? request[calls].size() : 0, 1);
  const double seconds = adapter.options().timeout_seconds * static_cast<double>(compiles);
  LS_ASSIGN_OR_RETURN(const json reply, adapter.Ask(request, settings, seconds, kGraphBytes));
  if (reply.contains("retire")) adapter.connection().Stop();
  LS_RETURN_IF_ERROR(Complaint(reply));
  try {
    if (reply.contains("crash"))
      return absl::AbortedError(OnOneLine(reply["crash"].get<std::string>()));
    read(reply);
  } catch (const UnfitTensor& error) {
    return Unsupported("no case can hold the input ", error.what());
  } catch (const json::exception& error) {
    return Unavailable("the adapter's reply is malformed: ", error.what());
  }
  return absl::OkStatus();
}

absl::StatusOr<json> OpenAdapterGraphs::About(const char* kind, const Case& c) const {
  if (c.open) return RequestAbout(kind, c);
  json request = {{"request", kind}, {"settings", SettingsOf(c.conditions)}};
  LS_ASSIGN_OR_RETURN(request["open"]["case"],
                      WriteCaseMessage(c.graph, c.graph.InputData(), target_.Describe()));
  return request;
}

absl::StatusOr<json> OpenAdapterGraphs::ToCompare(const char* kind, const Case& c,
                                                  const Comparison& comparison) const {
  LS_ASSIGN_OR_RETURN(json request, About(kind, c));
  const Comparison::Side &expected = *comparison.expected, &actual = comparison.actual;
  request["expected"] = {{"label", expected.label}, {"settings", expected.settings}};
  request["actual"] = {{"label", actual.label},
                       {"settings", With(actual.settings, c.conditions.vary)}};
  request["seeking"] = c.conditions.failure.signature();
  request["bitwise"] = comparison.bitwise;
  if (const auto& limit = c.conditions.tolerance)
    request["tolerance"] = {limit->relative, limit->absolute};
  return request;
}

absl::StatusOr<Verdict> OpenAdapterGraphs::Judge(const Case& c, const Comparison& comparison) {
  LS_ASSIGN_OR_RETURN(json request, ToCompare("judge", c, comparison));
  json switches;
  request["draft"] = target_.draft;
  Verdict verdict;
  const absl::Status status = AskAndRead(adapter_, request, [&](const json& reply) {
    verdict = ReadVerdict(reply);
    switches = reply.value("switches", json::array());
    if (!adapter_.repeated_for().empty())
      verdict.reached.push_back(RestartNote(adapter_.repeated_for()));
  });
  if (!status.ok()) {
    std::optional<Verdict> lost = VerdictOnLostProcess(status);
    if (!lost) return status;
    verdict = *std::move(lost);
    if (absl::IsAborted(status)) verdict.detail += "\n" + adapter_.connection().LastWords();
  }
  LS_RETURN_IF_ERROR(
      adapter_.LogSwitches(target_.site_log, std::move(switches), SettingsOf(c.conditions)));
  return verdict;
}

absl::StatusOr<std::vector<OpenCall>> OpenAdapterGraphs::Evaluate(
    const Case& c, const std::vector<std::string>& names) {
  json request = RequestAbout("evaluate", c);
  request["names"] = names;
  std::vector<OpenCall> calls;
  LS_RETURN_IF_ERROR(AskAndRead(adapter_, request,
                                [&](const json& reply) { calls = ReadCalls(reply.at("calls")); }));
  return calls;
}

absl::StatusOr<std::pair<int, std::optional<OpenGraph>>> OpenAdapterGraphs::Simplify(const Case& c,
                                                                                     int number) {
  std::pair<int, std::optional<OpenGraph>> edits;
  if (!adapter_.hello().simplifies) return edits;
  json request = RequestAbout("simplify", c);
  request["number"] = number;
  LS_RETURN_IF_ERROR(AskAndRead(adapter_, request, [&](const json& reply) {
    edits.first = reply.value("count", 0);
    if (reply.contains("open")) edits.second = ReadOpenCase(reply).open;
  }));
  return edits;
}

absl::StatusOr<std::string> OpenAdapterGraphs::Write(const Case& c) {
  LS_ASSIGN_OR_RETURN(json request, About("write", c));
  absl::StatusOr<std::string> text;
  LS_RETURN_IF_ERROR(AskAndRead(adapter_, request, [&](const json& reply) {
    text = Unsupported(reply.value("unsupported", "the adapter writes no such file"));
    if (reply.contains("text")) text = reply["text"].get<std::string>();
  }));
  return text;
}

absl::StatusOr<Case> OpenAdapterGraphs::Read(const std::string& path,
                                             const std::vector<std::string>& dims) {
  if (!FileExists(path)) return ReadFile(path).status();
  Case c;
  const absl::Status status =
      AskAndRead(adapter_, {{"request", "read"}, {"path", AbsolutePath(path)}, {"dims", dims}},
                 [&](const json& reply) { c = ReadOpenCase(reply); });
  LS_RETURN_IF_ERROR(Annotate(status, path));
  return c;
}

absl::StatusOr<std::string> OpenAdapterGraphs::Dump(const Case& c, const Comparison& comparison,
                                                    const Culprit& pass) {
  LS_ASSIGN_OR_RETURN(json request, ToCompare("ir", c, comparison));
  request["switch"] = pass.subsystem + "/" + pass.pass;
  return adapter_.AskForIr(request);
}

absl::StatusOr<Script> OpenAdapterGraphs::WriteScript(const Case& c, const Comparison& comparison) {
  LS_ASSIGN_OR_RETURN(json request, ToCompare("script", c, comparison));
  return adapter_.AskForScript(request, SettingsOf(c.conditions), kGraphBytes);
}

}  // namespace lockstep
