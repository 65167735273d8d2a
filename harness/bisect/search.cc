#include "harness/bisect/search.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace lockstep {
namespace {

constexpr int kSpareProbes = 12;
// A test that lies one time in five tells the same lie this often about once in 400,000 tries.
constexpr int kEnoughAgreement = 8;
constexpr int kTriesAtSkippedStart = 3;
// Refusing a cause can uncover sites, and allowing those can uncover more.
constexpr int kDiscoveryRounds = 4;

// Among fewer sites than this, halving alone is as quick.
constexpr size_t kLeastForNeighbour = 8, kLeastForNearby = 64, kNearby = 8;

// Sites, numbered as they were first seen.
using Sites = std::vector<int>;

Sites Without(Sites sites, int site) {
  std::erase(sites, site);
  return sites;
}

Sites Sorted(Sites sites) {
  std::sort(sites.begin(), sites.end());
  return sites;
}

struct Run {
  bool all = false;
  Sites allowed;  // Sorted.
  Outcome outcome = Outcome::kOther;
  Sites asked;
  int tries = 0;
  bool failed_otherwise = false;

  bool fails() const { return outcome == Outcome::kFail; }
  bool passes() const { return outcome == Outcome::kPass; }
  bool Allows(int site) const { return std::binary_search(allowed.begin(), allowed.end(), site); }
};

class Search {
 public:
  Search(const SiteProbe& probe, const SearchOptions& options) : probe_(probe), options_(options) {}

  SearchResult Go() {
    const SearchVerdict verdict = Decide();
    result_.verdict = halt_.value_or(verdict);
    if (result_.verdict == SearchVerdict::kFlaky) result_.causes.clear();
    if (result_.verdict != SearchVerdict::kFound) result_.no_other_cause = false;
    if (result_.verdict != SearchVerdict::kInconclusive) result_.suspects.clear();
    return std::move(result_);
  }

 private:
  SearchVerdict Decide() {
    const int tries = options_.assume_deterministic ? 1 : kTriesAtSkippedStart;
    while (!halt_ && all_on_.outcome == Outcome::kOther && all_on_.tries < tries) Execute(all_on_);
    result_.sites = static_cast<int>(all_on_.asked.size());
    if (all_on_.outcome == Outcome::kOther) return SearchVerdict::kInconclusive;
    if (all_on_.passes()) {
      Repeat({&all_on_}, kSpareProbes, kSpareProbes);
      return SearchVerdict::kDoesNotFail;
    }
    if (Run& all_off = Ask({}); all_off.fails()) {
      Repeat({&all_off}, kSpareProbes - CallersProbes(), kEnoughAgreement);
      return SearchVerdict::kFailsWithAllRefused;
    }
    FindCauses();
    if (result_.causes.empty()) return SearchVerdict::kInconclusive;
    double budget = kSpareProbes - CallersProbes();
    for (const Cause& cause : result_.causes)
      budget += 2 * Log2Sites() * static_cast<double>(cause.sites.size());
    // A wrong answer is most likely just when lies have led the search astray and used up its
    // budget.
    const bool in_doubt = went_astray_ && !options_.keep_to_budget;
    Repeat(evidence_, in_doubt ? INT_MAX : static_cast<int>(budget), kEnoughAgreement);
    return SearchVerdict::kFound;
  }

  int CallersProbes() const {
    return options_.before_repeats && !halt_ ? options_.before_repeats(result_.causes) : 0;
  }

  void FindCauses() {
    Sites order = all_on_.asked;
    while (true) {
      const std::optional<Sites> needed = FindNeeded(order);
      if (!needed || !RecordCause(Minimize(*needed))) return;
      if (std::ssize(result_.causes) >= options_.max_causes) return;
      Run& rest = AskWithCausesRefused();
      if (rest.passes()) {
        // Repeats are scarce, and those of this run vouch for the good runs that allow less.
        std::erase_if(evidence_, [&](const Run* run) {
          return run->passes() && std::ranges::includes(rest.allowed, run->allowed);
        });
        evidence_.push_back(&rest);
      }
      if (!rest.fails()) return;
      order = rest.asked;
      std::erase_if(order, [&](int site) { return !rest.Allows(site); });
    }
  }

  // Allowing a prefix of a run's sites repeats that run up to there. So the shortest prefix that
  // fails ends in a site that is needed, and what else is needed, its enablers too, lies before it.
  //
  // Invariant: order[0, bad) with `needed` fails, and `needed` alone does not. A skip counts as not
  // failing, which can only add sites that Minimize takes out again.
  std::optional<Sites> FindNeeded(const Sites& order) {
    Sites needed;
    size_t bad = order.size();
    const auto prefix = [&](size_t size) {
      Sites sites(order.begin(), order.begin() + static_cast<ptrdiff_t>(size));
      sites.insert(sites.end(), needed.begin(), needed.end());
      return sites;
    };
    const double most_skips = skips_ + 8 * Log2Sites() + kSpareProbes;
    do {
      size_t good = 0;
      const auto narrow = [&](size_t size) { (Ask(prefix(size)).fails() ? bad : good) = size; };
      // Sites that are needed together are often neighbours: the links of one chain of nodes.
      if (!needed.empty()) {
        if (bad >= kLeastForNeighbour) narrow(bad - 1);
        if (bad - good >= kLeastForNearby) narrow(bad - kNearby);
      }
      while (good + 1 < bad) narrow((good + bad) / 2);
      // Known already, unless this is the whole of a run that was made with other sites allowed.
      Run& run = Ask(prefix(bad));
      if (run.passes()) Halt(SearchVerdict::kFlaky);
      // A test that seldom fails makes every site look needed.
      if (needed.size() >= 2 && std::has_single_bit(needed.size()) &&
          !options_.assume_deterministic)
        Execute(run);
      result_.suspects = Names(run.fails() ? prefix(bad) : order);
      if (halt_ || !run.fails() || skips_ > most_skips) return std::nullopt;
      needed.insert(needed.begin(), order[--bad]);
    } while (!Ask(needed).fails());
    return needed;
  }

  // A site that was needed beside a prefix may not be needed without it.
  Sites Minimize(Sites sites) {
    for (size_t i = 0, kept = 0; kept < sites.size();) {
      i %= sites.size();
      Sites fewer = Without(sites, sites[i]);
      if (Ask(fewer).fails()) {
        sites = std::move(fewer);
        went_astray_ |= std::ranges::any_of(runs_, [&, failing = Sorted(sites)](const auto& run) {
          return run.second.passes() && std::ranges::includes(run.first, failing);
        });
        kept = 0;
      } else {
        ++kept;
        ++i;
      }
    }
    return sites;
  }

  // A run that passes with all of `sites` allowed but one, or else fails otherwise, or null.
  Run* GoodWithout(const Sites& sites, int refused) {
    Run& exact = Ask(Without(sites, refused));
    if (exact.passes()) return &exact;
    for (auto& [allowed, run] : runs_) {
      if (run.passes() && !run.Allows(refused) && std::ranges::includes(allowed, exact.allowed))
        return &run;
    }
    return exact.failed_otherwise ? &exact : nullptr;
  }

  // Fails if skips leave it open whether each site is needed.
  bool RecordCause(const Sites& sites) {
    result_.suspects = Names(sites);
    std::vector<Run*> good;
    for (int site : sites) good.push_back(GoodWithout(sites, site));
    if (halt_ || std::count(good.begin(), good.end(), nullptr) > 0) return false;
    Run& bad = Ask(sites);
    Cause cause = {
        .sites = Names(sites), .last_good = Spell(*good.back()), .first_bad = Spell(bad)};
    for (size_t i = 0; i < sites.size(); ++i) {
      cause.without.push_back(Spell(*good[i]));
      bool enables = false;
      for (size_t later = i + 1; later < sites.size(); ++later)
        enables |= std::ranges::count(good[i]->asked, sites[later]) == 0;
      // An enabler stays allowed, since another cause may lie behind it.
      if (enables) {
        cause.enablers.push_back(names_[sites[i]]);
      } else {
        blamed_.push_back(sites[i]);
      }
    }
    result_.causes.push_back(std::move(cause));
    evidence_.push_back(&bad);
    evidence_.insert(evidence_.end(), good.begin(), good.end());
    return true;
  }

  Run& AskWithCausesRefused() {
    for (int round = 1;; ++round) {
      const size_t known = names_.size();
      Sites rest;
      for (int site = 0; site < std::ssize(names_); ++site) {
        if (std::ranges::count(blamed_, site) == 0) rest.push_back(site);
      }
      Run& run = Ask(rest);
      const bool complete = names_.size() == known;
      result_.no_other_cause = complete && run.passes();
      if (complete || run.fails() || round == kDiscoveryRounds) return run;
    }
  }

  // Does the runs again, the least tried first, until each has been tried `enough` times or the
  // search has made `budget` probes.
  void Repeat(const std::vector<Run*>& runs, int budget, int enough) {
    while (!options_.assume_deterministic && !halt_ && result_.probes < budget) {
      Run& run = **std::min_element(runs.begin(), runs.end(),
                                    [](const Run* a, const Run* b) { return a->tries < b->tries; });
      if (run.tries >= enough) return;
      Execute(run);
    }
  }

  // After a halt, runs that were not made have the outcome kOther, which ends every loop.
  Run& Ask(const Sites& sites) {
    const auto [entry, is_new] = runs_.try_emplace(Sorted(sites));
    if (is_new) {
      entry->second.allowed = entry->first;
      Execute(entry->second);
    }
    return entry->second;
  }

  void Execute(Run& run) {
    std::optional<ProbeResult> answer;
    Sites asked;
    size_t always_known = 0;
    do {
      always_known = always_.size();
      answer = Probe(Spell(run));
      if (!answer) return;
      asked = Number(answer->asked);
    } while (!run.all && always_.size() > always_known);
    ++run.tries;
    if (answer->outcome == Outcome::kOther) {
      skips_ += !answer->failed_otherwise;
      if (run.outcome != Outcome::kOther || !answer->failed_otherwise) return;
      run.failed_otherwise = true;
      run.asked = std::move(asked);
    } else if (run.failed_otherwise && !run.all) {
      Halt(SearchVerdict::kFlaky);
    } else if (run.outcome == Outcome::kOther) {
      run.outcome = answer->outcome;
      run.asked = std::move(asked);
    } else if (run.outcome != answer->outcome) {
      Halt(SearchVerdict::kFlaky);
    }
  }

  std::optional<ProbeResult> Probe(const AllowedSites& allowed) {
    const auto told_to_stop = [&] { return options_.should_stop && options_.should_stop(); };
    std::optional<ProbeResult> answer;
    if (!halt_ && !told_to_stop()) answer = probe_(allowed);
    if (answer) ++result_.probes;
    if (answer && !told_to_stop()) return answer;
    Halt(SearchVerdict::kStopped);
    return std::nullopt;
  }

  // Leaves out repeats and the always-allowed.
  Sites Number(const std::vector<std::string>& asked) {
    constexpr int kAlways = -1;
    Sites sites;
    absl::flat_hash_set<int> listed = {kAlways};
    for (const std::string& name : asked) {
      const auto [entry, is_new] = numbers_.try_emplace(name, static_cast<int>(names_.size()));
      if (is_new && options_.always_allowed && options_.always_allowed(name))
        entry->second = kAlways;
      if (is_new) (entry->second == kAlways ? always_ : names_).push_back(name);
      if (listed.insert(entry->second).second) sites.push_back(entry->second);
    }
    return sites;
  }

  std::vector<std::string> Names(const Sites& sites) const {
    std::vector<std::string> names;
    for (int site : sites) names.push_back(names_[site]);
    return names;
  }

  AllowedSites Spell(const Run& run) const {
    if (run.all) return {.all = true};
    AllowedSites allowed = {.sites = Names(run.allowed)};
    allowed.sites.insert(allowed.sites.end(), always_.begin(), always_.end());
    return allowed;
  }

  double Log2Sites() const { return std::log2(std::max(result_.sites, 1)); }
  void Halt(SearchVerdict verdict) { halt_ = halt_.value_or(verdict); }

  const SiteProbe& probe_;
  const SearchOptions& options_;
  absl::flat_hash_map<std::string, int> numbers_;
  std::vector<std::string> names_;
  std::vector<std::string> always_;
  Run all_on_ = {.all = true};
  std::map<Sites, Run> runs_;
  std::vector<Run*> evidence_;  // The runs on which the answer rests.
  Sites blamed_;
  int skips_ = 0;
  bool went_astray_ = false;  // Some sites failed, and passed with others beside them.

  std::optional<SearchVerdict> halt_;
  SearchResult result_;
};

}  // namespace

SearchResult SearchSites(const SiteProbe& probe, const SearchOptions& options) {
  return Search(probe, options).Go();
}

}  // namespace lockstep
