// A user's PyTorch or JAX program, as it runs under Lockstep's hook.
//
// The hook judges each compiled call by itself. When it has a call to show, the program stops and
// is an adapter, with its own passes, ops and backend in place. If a probe then takes the process
// along, the program is started again, and stops at the same call.

#ifndef LOCKSTEP_HARNESS_ADAPTERS_PROGRAM_H_
#define LOCKSTEP_HARNESS_ADAPTERS_PROGRAM_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/adapters/adapter_target.h"
#include "harness/oracles/verdict.h"

namespace lockstep {

struct ProgramOptions {
  std::vector<std::string> command;
  Environment environment;
  std::string target;      // The one compiler to watch. Empty: any.
  AdapterOptions adapter;  // Its timeout is for one compiled call.
  std::optional<Tolerance> tolerance;
  int64_t every = 1;  // Checks one call in so many, and each with new shapes.
  // Whether the program stops at a finding, or goes on and shows its calls when it ends.
  bool stop_at_finding = false;
  bool keep_findings = false;  // For that.
  // Empty: the hook's own. For any other it shows each call that compiled something, as a pass.
  std::vector<std::string> oracles;
  bool output_to_stderr = false;
};

// One call of a compiled function.
struct ProgramCall {
  int64_t number = 0;
  std::string name;  // As in "call 3 of Model.forward (train.py:12)".
  Verdict verdict;
  std::vector<std::string> own_passes;
};

// Of all its processes.
struct Tally {
  std::string target;
  int64_t calls = 0, checked = 0, graphs = 0, elements = 0, judged = 0;
  std::vector<std::string> unjudged;  // What a pass would say nothing about, with the reason.
  std::vector<std::string> notes;
  std::vector<std::pair<ProgramCall, int64_t>> findings;  // Each with how often it was seen.
};

// A case of the program's that can leave it.
struct Exported {
  Settings settings;
  std::string preload;  // The program's own code that it needs, if any.
};

class RunningProgram {
 public:
  static absl::StatusOr<std::unique_ptr<RunningProgram>> Start(const ProgramOptions& options);

  // Lets it run until it shows calls. If it crashes or hangs in one, that is shown too, and the
  // first probe starts it again. Empty once it has ended.
  absl::StatusOr<std::vector<ProgramCall>> Next();
  // How it ended, if not with exit code 0.
  const std::string& bad_end() const { return bad_end_; }
  Tally tally() const;

  // The rest is for the calls that Next has just given. This comes before the others, and gives the
  // case that stands for the whole call.
  absl::StatusOr<Case> Hold(const ProgramCall& call);
  Target& target() { return *target_; }
  // The graphs that the held call runs, each with its own calls and the program's settings.
  absl::StatusOr<std::vector<Case>> Capture(const Case& held);
  absl::StatusOr<Exported> Export(const Case& c);

 private:
  RunningProgram(ProgramOptions options, std::string folder)
      : options_(std::move(options)), folder_(std::move(folder)) {}

  absl::Status WriteOrders(int64_t stop_at);
  std::optional<ProgramCall> CallUnderWay(bool only_if_overdue) const;

  const ProgramOptions options_;
  const std::string folder_;
  std::unique_ptr<Target> target_;
  Adapter* adapter_ = nullptr;  // The target's.
  bool waiting_ = false;        // In Next.
  bool ended_ = false;
  double looked_at_ = 0;
  int64_t stop_at_ = 0;
  std::optional<ProgramCall> lost_;  // The call in which it crashed or hung.
  std::string bad_end_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ADAPTERS_PROGRAM_H_
