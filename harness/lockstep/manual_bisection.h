// A bisection by hand of a program that uses Lockstep's compiler, kept in a folder. The user runs
// the program with `environment()`, and says how it went.

#ifndef LOCKSTEP_HARNESS_LOCKSTEP_MANUAL_BISECTION_H_
#define LOCKSTEP_HARNESS_LOCKSTEP_MANUAL_BISECTION_H_

#include <string>
#include <vector>

#include "harness/bisect/anatomy.h"

namespace lockstep {

struct ManualStep {
  Bisection result;    // Its verdict is kStopped while another run is needed.
  std::string change;  // The lines of IR that the blamed site changes.
};

class ManualBisection {
 public:
  explicit ManualBisection(const std::string& folder);

  absl::Status Start(const BisectOptions& options) const;
  absl::StatusOr<ManualStep> Advance(Outcome outcome) const;
  absl::Status End() const;
  Environment environment() const;

 private:
  absl::StatusOr<std::vector<std::string>> ReadAnswers() const;

  std::string folder_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_LOCKSTEP_MANUAL_BISECTION_H_
