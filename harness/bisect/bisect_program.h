// Bisects any program that takes its config from ConfigFromEnvironment, with its own passes and
// backend in place. All that reaches the program is in its environment, so nothing is left behind
// that another compile would see.

#ifndef LOCKSTEP_HARNESS_BISECT_BISECT_PROGRAM_H_
#define LOCKSTEP_HARNESS_BISECT_BISECT_PROGRAM_H_

#include <string>
#include <vector>

#include "compiler/process/child.h"
#include "harness/bisect/bisection.h"

namespace lockstep {

struct ProgramTest {
  // As for `git bisect run`: exit code 0 is good, 125 is a skip, and 1 to 127 are bad. So are a
  // crash and a timeout. A run that ends otherwise than the first failure did is another failure.
  std::vector<std::string> command;
  Environment environment;
  double timeout_seconds = 600;
  std::function<bool()> should_stop;
};

absl::StatusOr<Bisection> BisectProgram(const ProgramTest& test, const BisectOptions& options = {});

// Runs the program twice more, for the lines of IR that the blamed site changes.
std::string ShowChange(const ProgramTest& test, const Blame& blame);

struct ManualStep {
  Bisection result;    // Its verdict is kStopped while another run is needed.
  std::string change;  // The lines of IR that the blamed site changes.
};

// A bisection by hand, kept in a folder. The user runs the program with `environment()`, and says
// how it went.
class ManualBisection {
 public:
  explicit ManualBisection(const std::string& folder);

  absl::Status Start(const BisectOptions& options) const;
  absl::StatusOr<ManualStep> Advance(Outcome outcome) const;
  // The same without the IR.
  absl::StatusOr<Bisection> Answer(Outcome outcome) const;
  absl::Status End() const;
  Environment environment() const;

 private:
  absl::StatusOr<std::vector<std::string>> ReadAnswers() const;

  std::string folder_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BISECT_BISECT_PROGRAM_H_
