#include "harness/adapters/adapter_target.h"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "compiler/base/names.h"
#include "compiler/base/printable.h"
#include "harness/adapters/connection.h"
#include "harness/adapters/protocol.h"
#include "harness/adapters/python.h"

namespace lockstep {
namespace {

using nlohmann::json;
using Results = std::vector<absl::StatusOr<Observation>>;

constexpr double kStartSeconds = 600;

// A program and its arguments. The program's path may have spaces too.
std::vector<std::string> SplitCommand(const std::string& text) {
  for (size_t end = text.size(); end != text.npos && end > 0; end = text.rfind(' ', end - 1)) {
    const std::string path = text.substr(0, end);
    if (!FileExists(path) || IsFolder(path)) continue;
    std::vector<std::string> words = Split(text.substr(end), ' ');
    const bool on_path = path.find('/') == path.npos && !FindProgram(path).empty();
    words.insert(words.begin(), on_path ? path : AbsolutePath(path));
    return words;
  }
  return Split(text, ' ');
}

// The kernel cannot read a first line that has a byte order mark or a carriage return.
bool StartsByItself(const std::string& script) {
  const std::string text = ReadFile(script).value_or("");
  return !FindProgram(AbsolutePath(script)).empty() && text.starts_with("#!") &&
         text.find('\r') > text.find('\n');
}

absl::StatusOr<std::vector<std::string>> CommandFor(const std::string& name,
                                                    const AdapterOptions& options) {
  if (name == "inductor" || name == "onnxruntime") {
    LS_ASSIGN_OR_RETURN(const std::string python, FindPython(options.python));
    return std::vector<std::string>{python, "-m", "lockstep_adapter." + name};
  }
  if (!absl::StartsWith(name, "cmd:"))
    return Invalid("unknown target ", Quoted(name),
                   "; there are lockstep, inductor, onnxruntime and cmd:PROGRAM",
                   DidYouMean(name, {"lockstep", "inductor", "onnxruntime"}));
  std::vector<std::string> words = SplitCommand(name.substr(4));
  if (words.empty()) return Invalid("--target cmd: needs a program");
  if (ExtensionOf(words[0]) == ".py" && FileExists(words[0]) &&
      (!options.python.empty() || !StartsByItself(words[0]))) {
    LS_ASSIGN_OR_RETURN(const std::string python, FindPython(options.python));
    words.insert(words.begin(), python);
  }
  if (FindProgram(words[0]).empty())
    return Unavailable("cannot find the adapter ", Quoted(words[0]), ", or it is not executable");
  return words;
}

class AdapterTarget : public OutsideTarget {
 public:
  AdapterTarget(std::vector<std::string> command, Environment environment, TemporaryFolder scratch,
                AdapterOptions options)
      : scratch_(std::move(scratch)),
        options_(std::move(options)),
        connection_(std::move(command), std::move(environment), scratch_.path(), [this] {
          Idle();
          return options_.should_stop && options_.should_stop();
        }) {}

  absl::Status Greet() {
    json hello = {{"request", "hello"},
                  {"protocol", kAdapterProtocol},
                  {"preload", json::array()},
                  {"scratch", scratch_.path()},
                  {"settings", options_.settings}};
    for (const std::string& path : options_.preloads)
      hello["preload"].push_back(AbsolutePath(path));
    const absl::StatusOr<json> reply = connection_.Ask(hello, kStartSeconds);
    if (absl::IsCancelled(reply.status())) return reply.status();
    if (!reply.ok())
      return Unavailable("the adapter did not start: ", reply.status().message(), "\n",
                         connection_.LastWords());
    try {
      LS_ASSIGN_OR_RETURN(Capabilities said, ReadHello(*reply));
      if (!capabilities_.ladder.empty() && said.version != capabilities_.version)
        return Unavailable("the target has changed from ", Quoted(capabilities_.version), " to ",
                           Quoted(said.version), " while it was in use");
      // Others hold pointers into the first answer.
      if (capabilities_.ladder.empty()) capabilities_ = std::move(said);
    } catch (const json::exception& error) {
      return Unavailable("the adapter's hello is malformed: ", error.what());
    }
    prepared_.clear();
    return absl::OkStatus();
  }

  const Capabilities& capabilities() const override { return capabilities_; }

  Results RunAll(const std::vector<RunRequest>& requests) override {
    Results results(requests.size());
    std::map<Settings, std::vector<Job>> batches;
    std::map<const Graph*, absl::StatusOr<json>> messages;
    for (size_t i = 0; i < requests.size(); ++i) {
      const RunRequest& request = requests[i];
      auto [message, is_new] = messages.try_emplace(&request.graph);
      if (is_new)
        message->second = WriteCaseMessage(request.graph, request.calls[0], capabilities_);
      if (!message->second.ok()) {
        results[i] = message->second.status();
      } else if (const Job job = {&request.graph, &*message->second, &results[i]}; request.alone) {
        RunJobs({job}, request.settings);
      } else {
        batches[request.settings].push_back(job);
      }
    }
    for (const auto& [settings, jobs] : batches) {
      for (auto first = jobs.begin(); first != jobs.end();) {
        const auto end = first + std::min<int64_t>(capabilities_.batch, jobs.end() - first);
        RunJobs({std::exchange(first, end), end}, settings);
      }
    }
    return results;
  }

  absl::StatusOr<std::vector<std::string>> LastSwitches(const Settings& settings) override {
    LS_RETURN_IF_ERROR(Prepare(settings));
    const absl::StatusOr<json> reply = connection_.Ask(
        {{"request", "switches"}, {"settings", settings}}, options_.timeout_seconds);
    if (absl::IsCancelled(reply.status())) return reply.status();
    std::vector<std::string> switches;
    for (const json& name : reply.ok() ? reply->value("switches", json()) : json()) {
      if (name.is_string()) switches.push_back(OnOneLine(name.get<std::string>()));
    }
    return switches;
  }

  int64_t requests() const override { return requests_; }

  absl::StatusOr<Script> WriteScript(const ScriptRequest& request) override {
    json message = {{"request", "script"}, {"actual", request.actual}};
    LS_ASSIGN_OR_RETURN(message["case"],
                        WriteCaseMessage(request.graph, request.graph.InputData(), capabilities_));
    if (request.expected) message["expected"] = *request.expected;
    if (const auto& at = request.mismatch)
      message["mismatch"] = {{"output", at->result},
                             {"element", at->element},
                             {"tolerance", at->tolerance},
                             {"baseline", at->baseline},
                             {"all_exact", at->all_exact}};
    if (const auto& at = request.mismatch; at && at->type)
      message["mismatch"].update({{"dtype", NameOf(at->type->dtype)}, {"shape", at->type->shape}});
    LS_RETURN_IF_ERROR(Prepare(request.actual));
    LS_ASSIGN_OR_RETURN(const json reply,
                        connection_.Ask(std::move(message), options_.timeout_seconds));
    try {
      if (reply.contains("script") && !reply.at("interpreter").empty())
        return Script{reply["script"], reply["interpreter"]};
    } catch (const json::exception& error) {
      return Unavailable("the adapter's script is malformed: ", error.what());
    }
    return Unsupported("the adapter writes no script");
  }

 private:
  struct Job {
    const Graph* graph;
    const json* message;
    absl::StatusOr<Observation>* result;
  };

  // A compiler's first use can take far longer than any case may, and can find the machine wanting.
  absl::Status Prepare(const Settings& settings) {
    if (options_.should_stop && options_.should_stop()) return absl::CancelledError("interrupted");
    if (!connection_.running()) LS_RETURN_IF_ERROR(Greet());
    if (std::ranges::count(prepared_, settings) > 0) return absl::OkStatus();
    const absl::StatusOr<json> reply =
        connection_.Ask({{"request", "prepare"}, {"settings", settings}}, kStartSeconds);
    if (absl::IsCancelled(reply.status())) return reply.status();
    if (!reply.ok())
      return Unavailable("the adapter could not get ready: ", reply.status().message(), "\n",
                         connection_.LastWords());
    for (const char* key : {"unavailable", "invalid"}) {
      if (!reply->contains(key)) continue;
      const std::string why =
          reply->at(key).is_string() ? reply->at(key).get<std::string>() : reply->at(key).dump();
      return key[0] == 'u' ? Unavailable(why) : Invalid(why);
    }
    if (prepared_.size() > 64) prepared_.clear();
    prepared_.push_back(settings);
    return absl::OkStatus();
  }

  absl::Status TryJobs(const std::vector<Job>& jobs, const Settings& settings) {
    LS_RETURN_IF_ERROR(Prepare(settings));
    ++requests_;
    json request = {{"request", "run"}, {"settings", settings}};
    for (const Job& job : jobs) request["cases"].push_back(*job.message);
    const double patience = capabilities_.slow ? 1 + static_cast<double>(jobs.size() - 1) / 8 : 1;
    const absl::StatusOr<json> reply =
        connection_.Ask(std::move(request), options_.timeout_seconds * patience);
    const auto crash = [&](absl::string_view how) {
      return Internal("crash: ", how, "\nthe process ended with ", how, "\n",
                      absl::StripAsciiWhitespace(connection_.LastWords()));
    };
    if (absl::IsAborted(reply.status())) return crash(std::string(reply.status().message()));
    if (absl::IsDeadlineExceeded(reply.status()))
      return Internal("hang\n", reply.status().message());
    LS_RETURN_IF_ERROR(reply.status());
    if (reply->contains("retire")) connection_.Stop();
    try {
      if (reply->contains("crash")) return crash(OnOneLine(reply->at("crash").get<std::string>()));
      if (reply->contains("error")) return ReadResult(*reply, *jobs[0].graph).status();
      for (size_t i = 0; i < jobs.size(); ++i)
        *jobs[i].result = ReadResult(reply->at("results").at(i), *jobs[i].graph);
    } catch (const json::exception& error) {
      return Internal("error: the adapter's reply is malformed\n", error.what());
    }
    return absl::OkStatus();
  }

  // Halves a batch that fails as a whole, until the failure is that of one case. If neither half
  // fails, its first case with a result gets the failure. Tells whether it failed as a whole.
  bool RunJobs(const std::vector<Job>& jobs, const Settings& settings) {
    const absl::Status status = TryJobs(jobs, settings);
    if (absl::IsInternal(status) && jobs.size() > 1) {
      const auto middle = jobs.begin() + std::ssize(jobs) / 2;
      const double start = Now();
      const bool first = RunJobs({jobs.begin(), middle}, settings);
      const bool second = RunJobs({middle, jobs.end()}, settings);
      // Cases that are merely slow can add up to the limit.
      const bool slow = absl::StartsWith(status.message(), "hang") &&
                        Now() - start > options_.timeout_seconds / 2;
      const auto sound =
          std::ranges::find_if(jobs, [](const Job& job) { return job.result->ok(); });
      if (!first && !second && !slow && sound != jobs.end()) *sound->result = status;
    } else if (!status.ok()) {
      for (const Job& job : jobs) *job.result = status;
    }
    return !status.ok();
  }

  const TemporaryFolder scratch_;
  const AdapterOptions options_;
  Connection connection_;
  Capabilities capabilities_;
  std::vector<Settings> prepared_;
  int64_t requests_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<OutsideTarget>> OpenAdapter(const std::string& name,
                                                           const AdapterOptions& options) {
  for (const std::string& path : options.preloads) LS_RETURN_IF_ERROR(ReadFile(path).status());
  LS_ASSIGN_OR_RETURN(std::vector<std::string> command, CommandFor(name, options));
  LS_ASSIGN_OR_RETURN(TemporaryFolder scratch, TemporaryFolder::Create());
  LS_ASSIGN_OR_RETURN(Environment environment, UnpackPython(scratch.path()));
  // Making a session spends a fifth of its time in malloc, whose quick lists hold only 7 blocks.
  if (name == "onnxruntime" && std::getenv("GLIBC_TUNABLES") == nullptr)
    environment["GLIBC_TUNABLES"] = "glibc.malloc.tcache_count=64";

  auto target = std::make_unique<AdapterTarget>(std::move(command), std::move(environment),
                                                std::move(scratch), options);
  LS_RETURN_IF_ERROR(target->Greet());
  return target;
}

}  // namespace lockstep
