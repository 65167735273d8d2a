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
  bool keep_to_budget = false;  // See SearchOptions.
  // The names of passes that the test itself switches, which are the first suspects.
  std::vector<std::string> switched;
  // If none of those is the culprit, the search ends as inconclusive.
  bool only_switched = false;
  // Goes on from a switch to its applications, where the compiler names those.
  bool to_application = false;
};

struct Blame {
  Culprit culprit;
  std::string site;  // Empty if mandatory code or a setting is at fault.
  // The other sites that the failure needs. They prepare it, or make it show.
  std::vector<std::string> with;
  // Patterns that differ by the site, or if there is none, by the last of `with`. Empty if the
  // failure needs no site.
  std::string last_good, first_bad;
  std::string workaround;  // NAME=VALUE, or empty.
  bool last_good_fails_otherwise = false;
  // The culprits of `with`, where nothing tells which of the sites goes wrong.
  std::vector<Culprit> accomplices;

  int sites_needed() const { return static_cast<int>(with.size()) + !site.empty(); }

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(culprit, site, with, last_good, first_bad, workaround, last_good_fails_otherwise,
            accomplices);
  }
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
  std::string rung;          // The plainest that fails, if it is not the one that was asked for.
  Settings on_rung;          // Its settings.
  std::optional<Rate> rate;  // Of a failure that does not show each time.
  int probes = 0;
  int sites = 0;

  std::vector<Culprit> culprits() const;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(verdict, blames, suspects, rung, on_rung, rate, probes, sites);
  }
};

// The difference in the first IR that two runs logged differently.
std::string ShowFirstDifference(const std::vector<LoggedIr>& good,
                                const std::vector<LoggedIr>& bad);

// The lines in which two texts differ, with "-" and "+" before them. A long list is cut.
std::string ShowDifference(std::vector<std::string> before, std::vector<std::string> after);

// "found", "flaky" and so on.
const char* NameOf(Bisection::Verdict verdict);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BISECT_BISECTION_H_
