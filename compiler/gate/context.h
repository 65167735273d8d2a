// What every stage of one compile is given, and the trace that the stages leave.

#ifndef LOCKSTEP_COMPILER_GATE_CONTEXT_H_
#define LOCKSTEP_COMPILER_GATE_CONTEXT_H_

#include <functional>
#include <string>
#include <vector>

#include "compiler/config/config.h"
#include "compiler/faults/fault.h"
#include "compiler/gate/gate.h"
#include "compiler/ir/op.h"

namespace lockstep {

struct PassRecord {
  std::string graph;
  std::string subsystem;
  std::string pass;
  int changes = 0;  // Sites that were allowed.
  double seconds = 0;
  // The IR, if Trace::dump asked for it.
  std::string before, after;
};

struct Trace {
  // Says which passes' IR to keep.
  std::function<bool(absl::string_view pass)> dump;
  std::vector<PassRecord> passes;
  DecisionLog decisions;
};

// Starts each line that the setting `dump_pass` writes.
inline constexpr char kDumpPrefix[] = "lockstep ir: ";

// One line for each pass that ran, with its dumps below it.
std::string PrintTrace(const Trace& trace);

struct Context {
  const Config& config;
  const OpRegistry& ops;
  const GatePattern& pattern;
  Faults faults;
  Trace& trace;
  std::string graph;  // Its name in sites, already escaped.

  // The gate of a built-in pass.
  Gate GateOf(absl::string_view pass) const;

  // False if the gate stops the compile before this pass.
  bool Reaches(const PassInfo& pass) const;
  // Whether Run will call `print`.
  bool WantsIr(absl::string_view pass) const;

  // Runs `body` as a pass, if the compile reaches it, and records it. An Internal error gets the
  // pass's name. `print` gives the IR that the pass works on.
  absl::Status Run(const PassInfo& pass, const std::function<std::string()>& print,
                   const std::function<absl::Status(Gate&)>& body) const;
  absl::Status Run(absl::string_view pass, const std::function<std::string()>& print,
                   const std::function<absl::Status(Gate&)>& body) const;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_GATE_CONTEXT_H_
