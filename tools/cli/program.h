// What `check`, `bisect` and `reduce` share when they are given a PyTorch or JAX program.

#ifndef LOCKSTEP_TOOLS_CLI_PROGRAM_H_
#define LOCKSTEP_TOOLS_CLI_PROGRAM_H_

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "harness/adapters/program.h"
#include "harness/triage/triage.h"
#include "tools/cli/flags.h"
#include "tools/cli/terminal.h"

namespace lockstep {

// That the command has models or a program, and no flag that is only for the other.
absl::Status CheckSubject(const char* command, const Flags& flags);

// The flags and the program, as `check` needs them to run it in the same way.
std::vector<std::string> ProgramReplay(const Flags& flags, const std::vector<std::string>& more);

class ProgramBench {
 public:
  struct Failing {
    ProgramCall call;
    std::string oracle;
  };

  // Starts the program. With `to_the_end` it does not stop at a finding.
  static absl::StatusOr<std::unique_ptr<ProgramBench>> Open(const Flags& flags, bool to_the_end,
                                                            std::function<bool()> should_stop);

  // The next failure that the program can be asked about. Empty once it has ended.
  absl::StatusOr<std::optional<Failing>> NextFailure();
  // The same, but without one it is an error that says why.
  absl::StatusOr<Failing> FirstFailure();

  // These are for the last failure. The case stands for the whole call.
  absl::StatusOr<Case> Hold(const Failing& failing);
  absl::StatusOr<Bisection> Blame(const Failing& failing, const Case& held);
  // The graph that shows the failure by itself. Unimplemented if none does.
  absl::StatusOr<Case> GraphOf(const Case& held);
  // With the program's own code that it needs in a file beside it. Gives that file, or "".
  absl::StatusOr<std::string> Save(const std::string& path, Case c);

  // Why a pass would not be the whole truth. Empty if it would.
  std::string Shortfall(const Tally& tally) const;

  RunningProgram& program() { return *program_; }
  Prober& prober() { return *prober_; }
  // For each oracle beside the hook's own: the calls that it passed, and why it skipped one.
  const std::map<std::string, std::pair<int, std::string>>& compared() const { return compared_; }

  Progress progress;
  std::string doing;  // While it is empty, the terminal is the program's.

 private:
  explicit ProgramBench(const Flags& flags) : flags_(flags) {}

  const Flags& flags_;
  std::unique_ptr<RunningProgram> program_;
  std::optional<Prober> prober_;
  std::deque<ProgramCall> shown_;
  std::map<std::string, std::pair<int, std::string>> compared_;
};

// "wrong value in call 3 of ...", and the detail below it.
std::string DescribeFailure(const ProgramBench::Failing& failing);

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_CLI_PROGRAM_H_
