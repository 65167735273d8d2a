#include "harness/adapters/adapter.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "compiler/base/names.h"
#include "compiler/base/printable.h"

namespace lockstep {
namespace {

using nlohmann::json;

constexpr double kStartSeconds = 600;
// A script may spell out each element.
constexpr int64_t kScriptBytesPerByte = 8;

}  // namespace

absl::Status Complaint(const json& reply) {
  for (const char* key : {"unavailable", "invalid"}) {
    if (!reply.contains(key)) continue;
    const std::string why =
        reply[key].is_string() ? reply[key].get<std::string>() : reply[key].dump();
    return key[0] == 'u' ? Unavailable(why) : Invalid(why);
  }
  return absl::OkStatus();
}

std::string RestartNote(const std::string& limit) { return "note/restarted, since " + limit; }

Adapter::Adapter(Launch launch, TemporaryFolder scratch, AdapterOptions options)
    : scratch_(std::move(scratch)),
      options_(std::move(options)),
      is_program_(launch.is_program),
      connection_(std::move(launch), scratch_.path(), options_.should_stop, options_.memory_bytes) {
}

absl::StatusOr<json> Adapter::Greet() {
  json hello = {
      {"request", "hello"},         {"protocol", kAdapterProtocol},  {"preload", json::array()},
      {"scratch", scratch_.path()}, {"settings", options_.settings}, {"guided", options_.guided}};
  for (const std::string& path : options_.preloads) hello["preload"].push_back(AbsolutePath(path));
  absl::StatusOr<json> reply = connection_.Ask(hello, is_program_ ? INFINITY : kStartSeconds);
  if (!reply.ok() && (is_program_ || absl::IsCancelled(reply.status()))) return reply;
  if (!reply.ok())
    return Unavailable("the adapter did not start: ", reply.status().message(), "\n",
                       connection_.LastWords());
  try {
    LS_ASSIGN_OR_RETURN(Hello said, ReadHello(*reply));
    const Description& known = hello_.description;
    const bool first = known.ladder.empty();
    if (!first && said.description.version != known.version && !is_program_)
      return Unavailable("the target has changed from ", Quoted(known.version), " to ",
                         Quoted(said.description.version), " while it was in use");
    // Others hold pointers into the first answer.
    if (first) hello_ = std::move(said);
  } catch (const json::exception& error) {
    return Unavailable("the adapter's hello is malformed: ", error.what());
  }
  prepared_.clear();
  used_ = false;
  return reply;
}

absl::Status Adapter::Prepare(const Settings& settings) {
  if (options_.should_stop && options_.should_stop()) return absl::CancelledError("interrupted");
  if (!connection_.running()) {
    const absl::Status greeted = Greet().status();
    if (absl::IsAborted(greeted))
      return Invalid("the program had to be started again, and ended with ", greeted.message(),
                     " before it had come to the same call");
    LS_RETURN_IF_ERROR(greeted);
  }
  if (std::ranges::count(prepared_, settings) > 0) return absl::OkStatus();
  const absl::StatusOr<json> reply =
      connection_.Ask({{"request", "prepare"}, {"settings", settings}}, kStartSeconds);
  if (absl::IsCancelled(reply.status())) return reply.status();
  // What earlier requests have leaked may be noticed only now.
  if (absl::IsResourceExhausted(reply.status()) && !prepared_.empty()) return Prepare(settings);
  if (!reply.ok())
    return Unavailable("the adapter could not get ready: ", reply.status().message(), "\n",
                       connection_.LastWords());
  LS_RETURN_IF_ERROR(Complaint(*reply));
  if (prepared_.size() > 64) prepared_.clear();
  prepared_.push_back(settings);
  return absl::OkStatus();
}

absl::StatusOr<json> Adapter::Ask(const json& request, const Settings& settings, double seconds,
                                  int64_t reply_bytes) {
  repeated_for_.clear();
  const bool was_used = std::exchange(used_, true);
  absl::StatusOr<json> reply = connection_.Ask(request, seconds, reply_bytes);
  // A user's program would go back to its start.
  if (!absl::IsResourceExhausted(reply.status()) || !was_used || is_program_) return reply;
  repeated_for_ = std::string(reply.status().message());
  LS_RETURN_IF_ERROR(Prepare(settings));
  used_ = true;
  return connection_.Ask(request, seconds, reply_bytes);
}

absl::Status Adapter::LogSwitches(const std::string& path, json listed, const Settings& settings) {
  if (path.empty()) return absl::OkStatus();
  if (listed.is_null()) {
    LS_RETURN_IF_ERROR(Prepare(settings));
    const absl::StatusOr<json> reply = connection_.Ask(
        {{"request", "switches"}, {"settings", settings}}, options_.timeout_seconds);
    if (absl::IsCancelled(reply.status())) return reply.status();
    if (reply.ok()) listed = reply->value("switches", json());
  }
  std::ofstream log(path, std::ios::app);
  for (const json& name : listed) {
    if (name.is_string()) log << OnOneLine(name.get<std::string>()) << "\n";
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Adapter::AskForIr(const json& request) {
  const Settings settings = request["settings"];
  LS_RETURN_IF_ERROR(Prepare(settings));
  const absl::StatusOr<json> reply = Ask(request, settings, options_.timeout_seconds);
  const json ir = reply.ok() ? reply->value("ir", json()) : json();
  return ir.is_string() ? ir.get<std::string>() : "";
}

absl::StatusOr<Script> Adapter::AskForScript(const json& request, const Settings& settings,
                                             int64_t input_bytes) {
  LS_RETURN_IF_ERROR(Prepare(settings));
  LS_ASSIGN_OR_RETURN(const json reply, Ask(request, settings, options_.timeout_seconds,
                                            kScriptBytesPerByte * input_bytes));
  try {
    if (reply.contains("script") && !reply.at("interpreter").empty())
      return Script{reply["script"], reply["interpreter"], reply.value("caveat", "")};
  } catch (const json::exception& error) {
    return Unavailable("the adapter's script is malformed: ", error.what());
  }
  return Unsupported("the adapter writes no script");
}

}  // namespace lockstep
