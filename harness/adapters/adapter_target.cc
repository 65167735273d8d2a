#include "harness/adapters/adapter_target.h"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "compiler/base/names.h"
#include "compiler/base/printable.h"
#include "harness/adapters/adapter.h"
#include "harness/adapters/generated.h"
#include "harness/adapters/open_graphs.h"
#include "harness/adapters/python.h"
#include "harness/oracles/prober.h"

namespace lockstep {
namespace {

using nlohmann::json;
using Results = std::vector<absl::StatusOr<Observation>>;

int64_t BytesOfInputs(const Graph& graph) {
  int64_t bytes = 0;
  for (const Node& node : graph.nodes) bytes += node.op->is_leaf() ? node.type().bytes() : 0;
  return bytes;
}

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
  if (name == "inductor" || name == "onnxruntime" || name == "xla") {
    LS_ASSIGN_OR_RETURN(const std::string python, FindPython(options.python));
    return std::vector<std::string>{python, "-m", "lockstep_adapter." + name};
  }
  if (!absl::StartsWith(name, "cmd:"))
    return Invalid("unknown target ", Quoted(name),
                   "; there are lockstep, inductor, onnxruntime, xla and cmd:PROGRAM",
                   DidYouMean(name, {"lockstep", "inductor", "onnxruntime", "xla"}));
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

bool IsNumberOrFlag(const std::string& value) {
  const std::string word = absl::AsciiStrToLower(value);
  double number = 0;
  return word == "true" || word == "false" || word == "none" || absl::SimpleAtod(word, &number);
}

class AdapterTarget : public Target {
 public:
  explicit AdapterTarget(std::unique_ptr<Adapter> adapter)
      : adapter_(std::move(adapter)),
        options_(adapter_->options()),
        hello_(adapter_->hello()),
        open_(*adapter_, *this) {}

  OpenGraphs* open_graphs() override { return hello_.takes_open_graphs ? &open_ : nullptr; }
  const Description& Describe() const override { return hello_.description; }
  const Anatomy& anatomy() const override { return hello_.anatomy; }
  int BatchSize(const Settings&, int) const override { return hello_.batch; }

  absl::StatusOr<Case> Generate(const GenerateRequest& request) override {
    return AskForCase(*adapter_, request);
  }

  absl::StatusOr<Settings> Normalize(const Settings& given) const override {
    const Description& can = Describe();
    Settings normal = given;
    for (auto& [name, value] : normal) {
      if (name == kDisable) continue;
      const TargetSetting* setting = can.FindSetting(name);
      if (setting == nullptr) {
        std::vector<std::string> names = {kDisable};
        for (const TargetSetting& known : can.settings) names.push_back(known.name);
        return Invalid(can.name, " has no setting ", Quoted(name), DidYouMean(name, names),
                       " (`lockstep config` with this --target lists them)");
      }
      const std::vector<std::string>& allowed = setting->choices;
      if (allowed.empty() || std::ranges::count(allowed, value) > 0) continue;
      if (std::ranges::count(allowed, absl::AsciiStrToLower(value)) == 0)
        return Invalid("in ", can.name, ", ", name, " is one of ", Join(allowed), ", not ",
                       Quoted(value));
      absl::AsciiStrToLower(&value);
    }
    return normal;
  }

  bool NeedsConsent(const std::string& name, const std::string& value) const override {
    const TargetSetting* setting = Describe().FindSetting(name);
    // Normalize refuses a name that is not known, and a value that is not among the choices.
    if (setting == nullptr || value == setting->fallback ||
        std::ranges::count(setting->samples, value) > 0)
      return false;
    if (const auto values = hello_.case_values.find(name); values != hello_.case_values.end())
      return !values->second.any && std::ranges::count(values->second.listed, value) == 0;
    return setting->choices.empty() &&
           !(IsNumberOrFlag(setting->fallback) && IsNumberOrFlag(value));
  }

  Results RunAll(const std::vector<RunRequest>& requests) override {
    Results results(requests.size());
    std::map<Settings, std::vector<Job>> batches;
    std::map<const Graph*, absl::StatusOr<json>> messages;
    for (size_t i = 0; i < requests.size(); ++i) {
      const RunRequest& request = requests[i];
      auto [message, is_new] = messages.try_emplace(&request.graph);
      if (is_new) message->second = WriteCaseMessage(request.graph, request.calls[0], Describe());
      if (!message->second.ok()) {
        results[i] = message->second.status();
      } else if (const Job job = {&request.graph, &*message->second, &results[i], request.reached};
                 request.alone) {
        RunJobs({job}, request.settings);
      } else {
        batches[request.settings].push_back(job);
      }
    }
    for (const auto& [settings, jobs] : batches) {
      for (auto first = jobs.begin(); first != jobs.end();) {
        const auto end = first + std::min<int64_t>(hello_.batch, jobs.end() - first);
        RunJobs({std::exchange(first, end), end}, settings);
      }
    }
    return results;
  }

  absl::StatusOr<std::string> Dump(const RunRequest& request, const Culprit& pass) override {
    json message = {{"request", "ir"},
                    {"settings", request.settings},
                    {"switch", pass.subsystem + "/" + pass.pass}};
    LS_ASSIGN_OR_RETURN(message["case"],
                        WriteCaseMessage(request.graph, request.calls[0], Describe()));
    return adapter_->AskForIr(message);
  }

  absl::StatusOr<Script> WriteScript(const Graph& graph, const Repro& request) override {
    json message = {{"request", "script"}, {"actual", request.actual}};
    LS_ASSIGN_OR_RETURN(message["case"], WriteCaseMessage(graph, graph.InputData(), Describe()));
    if (request.expected) message["expected"] = *request.expected;
    if (const auto& at = request.mismatch)
      message["mismatch"] = {{"output", at->result},
                             {"element", at->element},
                             {"tolerance", at->tolerance},
                             {"baseline", at->baseline},
                             {"all_exact", at->all_exact}};
    if (const auto& at = request.mismatch; at && at->dtype)
      message["mismatch"].update({{"dtype", NameOf(*at->dtype)}, {"shape", at->shape}});
    return adapter_->AskForScript(message, request.actual, BytesOfInputs(graph));
  }

 private:
  struct Job {
    const Graph* graph;
    const json* message;
    absl::StatusOr<Observation>* result;
    Counters* reached;
  };

  static void NoteRestart(const Job& job, const std::string& limit) {
    if (job.reached != nullptr && !limit.empty()) (*job.reached)[RestartNote(limit)] = 1;
  }

  // Gives each job its result, or else returns the failure of them all.
  absl::StatusOr<Observation> TryJobs(const std::vector<Job>& jobs, const Settings& settings) {
    LS_RETURN_IF_ERROR(adapter_->Prepare(settings));
    json request = {{"request", "run"}, {"settings", settings}, {"draft", draft}};
    int64_t reply_bytes = 0;
    for (const Job& job : jobs) {
      request["cases"].push_back(*job.message);
      reply_bytes += BytesOfInputs(*job.graph) * 2;
      for (const Value output : job.graph->outputs) reply_bytes += job.graph->type(output).bytes();
    }
    excess_.clear();
    const double patience = Describe().slow ? 1 + static_cast<double>(jobs.size() - 1) / 8 : 1;
    const absl::StatusOr<json> reply =
        adapter_->Ask(request, settings, options_.timeout_seconds * patience, reply_bytes);
    if (reply.ok()) NoteRestart(jobs[0], adapter_->repeated_for());
    Observation whole;
    const auto lose = [&](const absl::Status& status) {
      const Verdict lost = *VerdictOnLostProcess(status);
      whole = {.failure = lost.failure, .detail = lost.detail};
      if (absl::IsResourceExhausted(status) || absl::IsDataLoss(status))
        excess_ = std::string(status.message());
      if (absl::IsAborted(status))
        absl::StrAppend(&whole.detail, "\n", adapter_->connection().LastWords());
    };
    json listed;
    try {
      if (!reply.ok()) {
        if (!VerdictOnLostProcess(reply.status())) return reply.status();
        lose(reply.status());
      } else if (reply->contains("crash")) {
        lose(absl::AbortedError(OnOneLine(reply->at("crash").get<std::string>())));
      } else if (reply->contains("error")) {
        whole = ErrorWith(reply->at("error"));
      } else {
        LS_RETURN_IF_ERROR(Complaint(*reply));
        for (size_t i = 0; i < jobs.size(); ++i) {
          const json& result = reply->at("results").at(i);
          *jobs[i].result = ReadResult(result, *jobs[i].graph);
          for (const json& name : result.value("reached", json::array())) {
            if (jobs[i].reached != nullptr)
              (*jobs[i].reached)[OnOneLine(name.get<std::string>())] = 1;
          }
        }
        if (const json& first = reply->at("results")[0]; !first.contains("error"))
          listed = first.value("switches", json::array());
      }
    } catch (const json::exception& error) {
      whole = ErrorWith(absl::StrCat("the adapter's reply is malformed\n", error.what()));
    }
    if (reply.ok() && reply->contains("retire")) adapter_->connection().Stop();
    if (jobs.size() == 1)
      LS_RETURN_IF_ERROR(adapter_->LogSwitches(site_log, std::move(listed), settings));
    return whole;
  }

  // Halves a batch that fails as a whole, until the failure is that of one case. If neither half
  // fails, its first case with a result gets the failure. Tells whether it failed as a whole.
  bool RunJobs(const std::vector<Job>& jobs, const Settings& settings) {
    const absl::StatusOr<Observation> whole = TryJobs(jobs, settings);
    if (whole.ok() && !whole->failure) return false;
    // The memory and the output of sound cases can add up to their limits, and so can their time.
    const std::string excess = excess_;
    if (!whole.ok() || jobs.size() == 1) {
      for (const Job& job : jobs) *job.result = whole;
      return true;
    }
    const auto middle = jobs.begin() + std::ssize(jobs) / 2;
    const double start = Now();
    const bool first = RunJobs({jobs.begin(), middle}, settings);
    const bool second = RunJobs({middle, jobs.end()}, settings);
    if (!first && !second) NoteRestart(jobs[0], excess);
    const bool adds_up = !excess.empty() || (whole->failure.kind == Failure::Kind::kHang &&
                                             Now() - start > options_.timeout_seconds / 2);
    const auto sound = std::ranges::find_if(
        jobs, [](const Job& job) { return job.result->ok() && !(*job.result)->calls.empty(); });
    if (!first && !second && !adds_up && sound != jobs.end()) *sound->result = whole;
    return true;
  }

  const std::unique_ptr<Adapter> adapter_;
  const AdapterOptions& options_;
  const Hello& hello_;
  OpenAdapterGraphs open_;
  std::string excess_;  // The limit of memory or output that ended the last run, if one did.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> OpenAdapter(const std::string& name,
                                                    const AdapterOptions& options) {
  for (const std::string& path : options.preloads) LS_RETURN_IF_ERROR(ReadFile(path).status());
  LS_ASSIGN_OR_RETURN(std::vector<std::string> command, CommandFor(name, options));
  LS_ASSIGN_OR_RETURN(TemporaryFolder scratch, TemporaryFolder::Create());
  LS_ASSIGN_OR_RETURN(Environment environment, UnpackPython(scratch.path()));
  // A user's adapter may import the files beside it.
  if (name.starts_with("cmd:")) environment.erase("PYTHONSAFEPATH");
  // Making a session spends a fifth of its time in malloc, whose quick lists hold only 7 blocks.
  if (name == "onnxruntime" && std::getenv("GLIBC_TUNABLES") == nullptr)
    environment["GLIBC_TUNABLES"] = "glibc.malloc.tcache_count=64";

  auto adapter = std::make_unique<Adapter>(Launch{std::move(command), std::move(environment)},
                                           std::move(scratch), options);
  LS_RETURN_IF_ERROR(adapter->Greet().status());
  return TargetFor(std::move(adapter));
}

std::unique_ptr<Target> TargetFor(std::unique_ptr<Adapter> adapter) {
  return std::make_unique<AdapterTarget>(std::move(adapter));
}

}  // namespace lockstep
