// The subcommands. Each returns its exit code, or an error that decides it.

#ifndef LOCKSTEP_TOOLS_CLI_COMMANDS_H_
#define LOCKSTEP_TOOLS_CLI_COMMANDS_H_

#include "compiler/base/status.h"
#include "tools/cli/flags.h"

namespace lockstep {

inline constexpr int kExitClean = 0, kExitFinding = 1, kExitBadInput = 2, kExitEnvironment = 3;
// As a shell reports SIGINT.
inline constexpr int kExitInterrupted = 130;

using Command = absl::StatusOr<int>(const Flags&);

Command FuzzCommand, MergeCommand, ReportCommand, PromoteCommand, CheckCommand, ReduceCommand;
Command CheckProgramCommand, BisectCommand, BisectRunCommand, BisectListCommand, BisectStartCommand,
    BisectEndCommand;
Command BisectGoodCommand, BisectBadCommand, BisectSkipCommand;
Command RunModelCommand, CompileCommand, GenCommand, ConvertCommand;
Command ConfigCommand, FaultsCommand, DoctorCommand, ProbeCommand;

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_CLI_COMMANDS_H_
