// The IR log: what the program was after each pass of each compile. The gate term `log=ir` has it
// appended beside the site log. Two runs' logs show where the compiles first part.

#ifndef LOCKSTEP_COMPILER_GATE_IR_LOG_H_
#define LOCKSTEP_COMPILER_GATE_IR_LOG_H_

#include <string>
#include <vector>

#include "compiler/base/status.h"

namespace lockstep {

struct LoggedIr {
  std::string graph, pass;
  std::vector<std::string> lines;

  bool operator==(const LoggedIr&) const = default;
};

std::string IrLogBeside(const std::string& site_log);

absl::Status AppendToIrLog(const std::string& path, absl::string_view graph, absl::string_view pass,
                           absl::string_view ir);

// A missing log is empty.
std::vector<LoggedIr> ReadIrLog(const std::string& path);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_GATE_IR_LOG_H_
