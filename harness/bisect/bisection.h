// What a bisection of a case or of a program finds, and how to tell it.

#ifndef LOCKSTEP_HARNESS_BISECT_BISECTION_H_
#define LOCKSTEP_HARNESS_BISECT_BISECTION_H_

#include <string>
#include <vector>

#include "compiler/gate/ir_log.h"
#include "harness/bisect/search.h"
#include "harness/case/case.h"

namespace lockstep {

struct BisectOptions {
  // Only the sites of this graph, subsystem or pass are refused and blamed. Empty: all.
  std::string from;
  bool assume_deterministic = false;
  int max_causes = 2;
  bool keep_to_budget = false, halve_only = false;  // See SearchOptions.
};

struct Blame {
  Culprit culprit;
  // The other sites that the failure needs. They prepare it, or make it show.
  std::vector<std::string> with;
  // Gate patterns that differ by the culprit's site, or if it has none, by the last of `with`.
  // Empty if the failure needs no site.
  std::string last_good, first_bad;
  std::string workaround;  // NAME=VALUE, or empty.
  bool last_good_fails_otherwise = false;

  int sites_needed() const { return static_cast<int>(with.size()) + !culprit.site.empty(); }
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

// What can be done with a test of Lockstep's own compiler, besides refusing sites.
struct Experiments {
  // A run with other settings, or with the gate terms `stop=` and `log=ir`.
  std::function<absl::StatusOr<ProbeResult>(const std::string& pattern, const Settings&)> run;
  bool can_change_settings = true;
  std::function<std::vector<LoggedIr>()> last_ir;  // Of the last `run`.
  // For a failure under `gate` that is no site's fault: adds blames, or changes the verdict.
  std::function<absl::Status(const std::string& gate, Bisection&)> blame_mandatory;
  // All that the caller has made so far outside the search, through `run` too.
  std::function<int()> probes;
};

// Searches among the sites that `gate` allows. A Cancelled probe stops the search.
//
// Without `experiments`, the culprit is the last site that the failure needs. If it needs none, the
// verdict is kFound with no blame, and the caller looks at mandatory code.
absl::StatusOr<Bisection> BisectSites(const PatternProbe& probe, const std::string& gate,
                                      const BisectOptions& options,
                                      const Experiments* experiments = nullptr);

// The difference in the first IR that two runs logged differently.
std::string ShowFirstDifference(const std::vector<LoggedIr>& good,
                                const std::vector<LoggedIr>& bad);

// The lines in which two texts differ, with "-" and "+" before them. A long list is cut.
std::string ShowDifference(std::vector<std::string> before, std::vector<std::string> after);

// "found", "flaky" and so on.
const char* NameOf(Bisection::Verdict verdict);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BISECT_BISECTION_H_
