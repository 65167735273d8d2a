// Bisects any program that uses a target's compiler, with its own passes and backend in place. All
// that reaches the program is in its environment, so nothing is left behind that another compile
// would see.

#ifndef LOCKSTEP_HARNESS_BISECT_BISECT_PROGRAM_H_
#define LOCKSTEP_HARNESS_BISECT_BISECT_PROGRAM_H_

#include <string>
#include <vector>

#include "harness/bisect/anatomy.h"

namespace lockstep {

struct ProgramTest {
  // As for `git bisect run`: exit code 0 is good, 125 is a skip, and 1 to 127 are bad. So are a
  // crash and a timeout. A run that ends otherwise than the first failure did is another failure.
  std::vector<std::string> command;
  Environment environment;
  double timeout_seconds = 600;
  std::function<bool()> should_stop;
};

absl::StatusOr<Bisection> BisectProgram(const ProgramTest& test, const Anatomy& anatomy,
                                        const BisectOptions& options = {});

// Runs the program twice more, for the lines of IR that the blamed site changes.
std::string ShowChange(const ProgramTest& test, const Anatomy& anatomy, const Blame& blame);

// The NotFound error for a run that left no list of sites.
absl::Status NoCompile(const Anatomy& anatomy);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BISECT_BISECT_PROGRAM_H_
