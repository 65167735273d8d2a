// Finds the decisions that make a test fail. It knows nothing of the compiler: a site is an opaque
// string, and all that it learns comes from a probe, which runs the test with some sites allowed.
//
// Site ids are stable, but allowing or refusing one may make later ones appear or vanish.
//
// The search is a function of the probe's answers alone. So a bisection by hand can replay its
// recorded answers and stop at the first probe that has none.
//
// With n sites, a deterministic test has a budget of 2*log2(n) probes for each site in the causes,
// plus 12. What the search itself leaves of it goes to repeating the runs on which the answer
// rests. If allowing more sites never mends a failure, and no run is skipped, the budget is always
// enough. No search can promise that of every test, since any one set might be the only one that
// fails.

#ifndef LOCKSTEP_HARNESS_BISECT_SEARCH_H_
#define LOCKSTEP_HARNESS_BISECT_SEARCH_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace lockstep {

enum class Outcome {
  kPass,
  kFail,
  kOther,  // A skip, or a different failure.
};

// Every site, or only those listed.
struct AllowedSites {
  bool all = false;
  std::vector<std::string> sites;

  bool operator==(const AllowedSites&) const = default;
};

struct ProbeResult {
  Outcome outcome = Outcome::kOther;
  // The sites that the run asked about, allowed or not, in order. Repeats are ignored.
  std::vector<std::string> asked;
  // With kOther: it was no skip. So it shows that the failure needs a site that was refused.
  bool failed_otherwise = false;
};

// Sites that fail together, and do not fail like that if any one of them is refused.
struct Cause {
  std::vector<std::string> sites;  // In the order in which the compiler asks. Never empty.
  // Those of `sites` without which a later one is never asked about. The last is never among them.
  std::vector<std::string> enablers;
  AllowedSites last_good;  // Lacks the last of `sites`.
  AllowedSites first_bad;
  // For each of `sites`, a run that lacks it and has the others. It passes, or where none was seen
  // to, fails otherwise.
  std::vector<AllowedSites> without;
};

// Giving no result stops the search.
using SiteProbe = std::function<std::optional<ProbeResult>(const AllowedSites&)>;

struct SearchOptions {
  // Sites that are never refused or blamed. Each list has all those seen so far, and a run that
  // asks about a new one is done again. A probe that allows them itself saves those runs by leaving
  // them out of `asked`.
  std::function<bool(const std::string& site)> always_allowed;
  int max_causes = 2;
  // Runs nothing twice.
  bool assume_deterministic = false;
  // A test that passes with more sites than it fails with looks flaky, so its answer is repeated
  // past the budget. This forbids that, for a test that has no way to flake.
  bool keep_to_budget = false;
  // Asked before and after each probe. The answer of a probe during which it turned true is unused.
  std::function<bool()> should_stop;
  // Told the causes before any run is repeated, or none if it fails with all sites refused. Gives
  // the number of probes that the caller has made on its own, which come out of the budget.
  std::function<int(const std::vector<Cause>&)> before_repeats;
};

enum class SearchVerdict {
  kFound,
  kDoesNotFail,
  kFailsWithAllRefused,
  kFlaky,         // The same sites both passed and failed.
  kInconclusive,  // Runs that the answer needs gave Outcome::kOther.
  kStopped,
};

struct SearchResult {
  SearchVerdict verdict = SearchVerdict::kStopped;
  // With kFound, at least one. With kStopped, those found so far, which have not been repeated.
  std::vector<Cause> causes;
  // Whether the test was seen to pass with the causes' sites refused and their enablers allowed.
  bool no_other_cause = false;
  // With kInconclusive, the fewest sites that were seen to fail, if any were.
  std::vector<std::string> suspects;
  int probes = 0;
  int sites = 0;  // How many the run with all allowed asked about, without the always-allowed.
};

SearchResult SearchSites(const SiteProbe& probe, const SearchOptions& options = {});

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BISECT_SEARCH_H_
