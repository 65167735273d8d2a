#include "compiler/gate/context.h"

#include <map>

#include "absl/strings/str_format.h"
#include "compiler/gate/ir_log.h"
#include "compiler/gate/stops.h"
#include "compiler/process/child.h"

namespace lockstep {
namespace {

const PassInfo& Builtin(absl::string_view name) {
  const PassInfo* pass = FindPass(name);
  LS_CHECK(pass != nullptr);
  return *pass;
}

}  // namespace

std::string PrintTrace(const Trace& trace) {
  std::string text;
  for (const PassRecord& r : trace.passes) {
    absl::StrAppendFormat(&text, "%-14s %-19s %-21s %5d changes %9.3f ms\n", r.graph, r.subsystem,
                          r.pass, r.changes, r.seconds * 1e3);
    if (r.before != r.after)
      absl::StrAppend(&text, "# before\n", r.before, "# after\n", r.after, "\n");
  }
  return text;
}

Gate Context::GateOf(absl::string_view pass) const {
  return {pattern, trace.decisions, graph, Builtin(pass)};
}

bool Context::Reaches(const PassInfo& pass) const {
  const std::optional<int> stop = pattern.stop();
  return !stop || StopAfter(pass.subsystem, pass.name) <= *stop;
}

bool Context::WantsIr(absl::string_view pass) const {
  return pattern.logs_ir() || (trace.dump && trace.dump(pass));
}

absl::Status Context::Run(const PassInfo& pass, const std::function<std::string()>& print,
                          const std::function<absl::Status(Gate&)>& body) const {
  if (!Reaches(pass)) return absl::OkStatus();
  PassRecord record = {graph, pass.subsystem, pass.name};
  const bool dump = trace.dump && trace.dump(pass.name);
  if (dump) record.before = print();
  const std::vector<Decision>& decisions = trace.decisions.all();
  const auto asked_before = std::ssize(decisions);
  Gate gate(pattern, trace.decisions, graph, pass);
  const double start = Now();
  const absl::Status status = body(gate);
  record.seconds = Now() - start;
  record.changes = gate.allowed();
  if (dump && status.ok()) record.after = print();
  // Some passes decide in the midst of another, which has their time.
  std::map<const PassInfo*, int> inner;
  for (auto d = decisions.begin() + asked_before; d != decisions.end(); ++d) {
    if (d->allowed && d->pass != &pass) ++inner[d->pass];
  }
  for (const auto& [info, changes] : inner)
    trace.passes.push_back({graph, info->subsystem, info->name, changes});
  trace.passes.push_back(std::move(record));
  if (pattern.logs_ir() && status.ok())
    return AppendToIrLog(IrLogBeside(config.site_log), graph, pass.name, print());
  if (IsPastLimit(status)) return Unsupported(pass.name, ": ", status.message());
  return absl::IsInternal(status) ? Annotate(status, pass.name) : status;
}

absl::Status Context::Run(absl::string_view pass, const std::function<std::string()>& print,
                          const std::function<absl::Status(Gate&)>& body) const {
  return Run(Builtin(pass), print, body);
}

}  // namespace lockstep
