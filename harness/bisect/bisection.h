// What a bisection of a case or of a program finds, and how to tell it.

#ifndef LOCKSTEP_HARNESS_BISECT_BISECTION_H_
#define LOCKSTEP_HARNESS_BISECT_BISECTION_H_

#include <string>
#include <vector>

#include "harness/bisect/search.h"
#include "harness/case/case.h"

namespace lockstep {

struct BisectOptions {
  // Only the sites of this graph, subsystem or pass are refused and blamed. Empty: all.
  std::string from;
  bool assume_deterministic = false;
  int max_causes = 2;
};

struct Blame {
  Culprit culprit;
  // The other sites that the failure needs. They come before the culprit, and are right on their
  // own.
  std::vector<std::string> with;
  // Gate patterns that differ by the culprit's site. Empty if it has none.
  std::string last_good, first_bad;
  std::string workaround;  // NAME=VALUE, or empty.
};

struct Bisection {
  enum class Verdict : uint8_t {
    kFound,
    kDoesNotFail,
    kFailsOnReference,
    kFlaky,
    kInconclusive,
    kStopped
  };

  Verdict verdict = Verdict::kStopped;
  std::vector<Blame> blames;  // One for each independent cause.
  std::vector<std::string> suspects;
  std::string backend;  // The simplest that fails, if it is not the one that was asked for.
  int probes = 0;
  int sites = 0;

  std::vector<Culprit> culprits() const;
};

// What a run under one gate pattern did.
using PatternProbe = std::function<absl::StatusOr<ProbeResult>(const std::string& pattern)>;

// Searches among the sites that `gate` allows. If the failure needs none of them, the verdict is
// kFound with no blame, and the caller looks at mandatory code. A Cancelled probe stops the search.
absl::StatusOr<Bisection> BisectSites(const PatternProbe& probe, const std::string& gate,
                                      const BisectOptions& options);

// The stretch in which two texts differ, with "-" and "+" before its lines. A long one is cut.
std::string ShowDifference(std::vector<std::string> before, std::vector<std::string> after);

// "found", "flaky" and so on.
const char* NameOf(Bisection::Verdict verdict);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BISECT_BISECTION_H_
