#include "harness/adapters/program.h"

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "compiler/base/names.h"
#include "compiler/base/printable.h"
#include "harness/adapters/open_graphs.h"
#include "harness/adapters/python.h"
#include "harness/oracles/prober.h"

namespace lockstep {
namespace {

using nlohmann::json;
using Names = std::vector<std::string>;

constexpr double kLookSeconds = 0.5;

// Each process keeps its own files up to date, so a crash loses nothing.
std::vector<json> ReadAll(const std::string& folder, const std::string& extension) {
  std::vector<json> all;
  for (const std::string& path : ListFolder(folder)) {
    if (ExtensionOf(path) != extension) continue;
    json message = json::parse(ReadFile(path).value_or(""), nullptr, false);
    if (message.is_object()) all.push_back(std::move(message));
  }
  return all;
}

ProgramCall ReadCall(const json& message) {
  return {message.value("number", 0), OnOneLine(message.value("name", "")), ReadVerdict(message),
          message.value("own_passes", Names())};
}

// A shell in between reports signal N as the exit code 128 + N.
absl::Status WithSignal(const absl::Status& end) {
  absl::string_view how = end.message();
  int code = 0;
  const bool signalled = absl::ConsumePrefix(&how, "exit code ") && absl::SimpleAtoi(how, &code) &&
                         code > 128 && code < 128 + SIGRTMIN;
  return signalled ? absl::AbortedError(DescribeEnd(code - 128)) : end;
}

}  // namespace

absl::StatusOr<std::unique_ptr<RunningProgram>> RunningProgram::Start(
    const ProgramOptions& options) {
  if (FindProgram(options.command[0]).empty())
    return Invalid("cannot run ", Quoted(options.command[0]),
                   ExtensionOf(options.command[0]) == ".py" ? "; put python before it" : "");
  LS_ASSIGN_OR_RETURN(TemporaryFolder scratch, TemporaryFolder::Create());
  std::unique_ptr<RunningProgram> program(new RunningProgram(options, scratch.path()));
  LS_RETURN_IF_ERROR(UnpackPython(scratch.path()).status());
  LS_RETURN_IF_ERROR(MakeFolders(scratch.path() + "/status"));
  LS_RETURN_IF_ERROR(program->WriteOrders(0));
  Launch launch = {options.command, options.environment, true, options.output_to_stderr};
  std::string& path = launch.environment["PYTHONPATH"];
  path = absl::StrCat(scratch.path(), "/python/lockstep_adapter/startup", path.empty() ? "" : ":",
                      path);
  launch.environment["LOCKSTEP_PROGRAM"] = scratch.path();
  launch.environment["LOCKSTEP_PROGRAM_CACHE"] = scratch.path() + "/cache";
  launch.environment["LOCKSTEP_PROGRAM_TARGET"] = options.target;
  AdapterOptions watching = options.adapter;
  watching.should_stop = [&self = *program] {
    if (self.waiting_ && Now() - self.looked_at_ > kLookSeconds) {
      self.looked_at_ = Now();
      self.lost_ = self.CallUnderWay(/*only_if_overdue=*/true);
      if (self.lost_) return true;
    }
    return self.options_.adapter.should_stop && self.options_.adapter.should_stop();
  };
  auto adapter = std::make_unique<Adapter>(std::move(launch), std::move(scratch), watching);
  program->adapter_ = adapter.get();
  program->target_ = TargetFor(std::move(adapter));
  return program;
}

absl::Status RunningProgram::WriteOrders(int64_t stop_at) {
  stop_at_ = stop_at;
  json orders = {{"settings", options_.adapter.settings},
                 {"every", options_.every},
                 {"stop_at_finding", options_.stop_at_finding},
                 {"keep_findings", options_.keep_findings},
                 {"oracles", options_.oracles},
                 {"stop_at", stop_at}};
  if (const auto& limit = options_.tolerance)
    orders["tolerance"] = {limit->relative, limit->absolute};
  return WriteFile(folder_ + "/orders.json",
                   orders.dump(-1, ' ', false, json::error_handler_t::replace));
}

std::optional<ProgramCall> RunningProgram::CallUnderWay(bool only_if_overdue) const {
  for (const json& now : ReadAll(folder_ + "/status", ".now")) {
    if (now.contains("number") &&
        (!only_if_overdue || Now() > now.value("due", 0.0) + options_.adapter.timeout_seconds))
      return ReadCall(now);
  }
  return std::nullopt;
}

absl::StatusOr<std::vector<ProgramCall>> RunningProgram::Next() {
  Connection& connection = adapter_->connection();
  std::vector<ProgramCall> calls;
  // A second start only served the probes.
  if (ended_ || connection.starts() > 1 || (connection.starts() == 1 && !connection.running()))
    return calls;
  if (connection.running())
    LS_RETURN_IF_ERROR(AskAndRead(*adapter_, {{"request", "resume"}}, [](const json&) {}));
  waiting_ = true;
  const absl::StatusOr<json> hello = adapter_->Greet();
  waiting_ = false;
  if (hello.ok()) {
    for (const json& call : hello->value("calls", json::array())) calls.push_back(ReadCall(call));
    return calls;
  }
  ended_ = true;
  absl::Status end = WithSignal(hello.status());
  if (lost_) {
    end = absl::DeadlineExceededError(
        absl::StrCat("it had not returned after ", options_.adapter.timeout_seconds, " s"));
  } else {
    if (!VerdictOnLostProcess(end)) return end;
    // A daemon thread may be in a call when the program ends as it should.
    if (end.message() != "exit code 0") lost_ = CallUnderWay(/*only_if_overdue=*/false);
  }
  // The kernel ends a process that way when memory runs out.
  if (lost_ && end.message() == "SIGKILL")
    return Unavailable("the program was killed in ", lost_->name, ", perhaps for lack of memory");
  if (end.message() != "exit code 0") bad_end_ = std::string(end.message());
  if (!lost_) return calls;
  lost_->verdict = *VerdictOnLostProcess(end);
  return std::vector{*lost_};
}

Tally RunningProgram::tally() const {
  Tally tally;
  for (const json& now : ReadAll(folder_ + "/status", ".now")) {
    if (now.value("calls", 0) > 0 || tally.target.empty()) tally.target = now.value("target", "");
    tally.calls += now.value("calls", int64_t{0});
    tally.checked += now.value("checked", int64_t{0});
    tally.graphs += now.value("graphs", int64_t{0});
  }
  for (const json& status : ReadAll(folder_ + "/status", ".json")) {
    tally.elements += status.value("elements", int64_t{0});
    tally.judged += status.value("judged", int64_t{0});
    for (const auto& [key, lines] :
         {std::pair("unjudged", &tally.unjudged), {"notes", &tally.notes}}) {
      for (const std::string& line : status.value(key, Names())) {
        if (std::ranges::count(*lines, line) == 0) lines->push_back(line);
      }
    }
    for (const json& finding : status.value("findings", json::array()))
      tally.findings.emplace_back(ReadCall(finding), finding.value("count", 1));
  }
  if (lost_) tally.findings.emplace_back(*lost_, 1);
  return tally;
}

absl::StatusOr<Case> RunningProgram::Hold(const ProgramCall& call) {
  // Started again, it has only the call at which it stopped.
  if (adapter_->connection().starts() > 1 && stop_at_ != call.number) adapter_->connection().Stop();
  LS_RETURN_IF_ERROR(WriteOrders(call.number));
  LS_RETURN_IF_ERROR(adapter_->Prepare(options_.adapter.settings));
  Case c = {.conditions = {.target = target_->Describe().name,
                           .oracle = target_->Describe().Primary().name,
                           .failure = call.verdict.failure,
                           .tolerance = options_.tolerance},
            .open = OpenGraph{.held_call = call.number}};
  ApplySettings(options_.adapter.settings, c.conditions);
  return c;
}

absl::StatusOr<std::vector<Case>> RunningProgram::Capture(const Case& held) {
  std::vector<Case> cases;
  LS_RETURN_IF_ERROR(AskAndRead(*adapter_, RequestAbout("capture", held), [&](const json& reply) {
    for (const json& message : reply.at("cases")) {
      Case& c = cases.emplace_back(ReadOpenCase(message));
      const Settings own = SettingsOf(std::exchange(c.conditions, held.conditions));
      ApplySettings(Except(own, SettingsOf(held.conditions)), c.conditions);
    }
  }));
  return cases;
}

absl::StatusOr<Exported> RunningProgram::Export(const Case& c) {
  Exported exported;
  LS_RETURN_IF_ERROR(AskAndRead(*adapter_, RequestAbout("export", c), [&](const json& reply) {
    exported = {reply.at("settings"), reply.at("preload")};
  }));
  return exported;
}

}  // namespace lockstep
