#include "harness/bisect/bisect_sites.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "harness/bisect/applications.h"

namespace lockstep {
namespace {

using Names = std::vector<std::string>;
using enum Bisection::Verdict;

constexpr int kMostStandIns = 3;
constexpr size_t kMostSitesToTryAlone = 32;

std::string PatternIn(const std::string& workaround) {
  return workaround.substr(workaround.find('=') + 1);
}

// One search within one scope.
class SiteBisector {
 public:
  SiteBisector(const Anatomy& anatomy, const Experiments& experiments, const std::string& given,
               const BisectOptions& options, std::string scope)
      : anatomy_(anatomy),
        experiments_(experiments),
        given_(given),
        options_(options),
        scope_(std::move(scope)) {}

  // Runs that have been made already, each to be used once.
  std::map<std::string, ProbeResult> known;

  absl::StatusOr<Bisection> Run() {
    LS_ASSIGN_OR_RETURN(within_, anatomy_.Within(given_, scope_));
    const SearchResult result =
        SearchSites(std::bind_front(&SiteBisector::Probe, this),
                    {.max_causes = options_.max_causes,
                     .assume_deterministic = options_.assume_deterministic,
                     .keep_to_budget = options_.keep_to_budget,
                     .before_repeats = std::bind_front(&SiteBisector::Examine, this)});
    if (!error_.ok() && !absl::IsCancelled(error_)) return error_;
    if (result.verdict == SearchVerdict::kFailsWithAllRefused && !scope_.empty()) {
      return result.sites == 0
                 ? Invalid("no site here belongs to a graph, subsystem or pass named ",
                           Quoted(scope_))
                 : Invalid("it still fails with every site of ", Quoted(scope_),
                           " refused; bisect without --from");
    }
    constexpr Bisection::Verdict kVerdicts[] = {kFound, kDoesNotFail,  kFound,
                                                kFlaky, kInconclusive, kStopped};
    const Bisection::Verdict searched =
        error_.ok() ? kVerdicts[static_cast<int>(result.verdict)] : kStopped;
    if (searched != kFound) found_.verdict = searched;
    if (found_.verdict != kFound) found_.blames.clear();
    if (searched == kStopped) {
      for (const Cause& cause : result.causes)
        found_.blames.push_back(BlameSite(cause, cause.sites.size() - 1));
    }
    found_.suspects = result.suspects;
    found_.sites = result.sites;
    return std::move(found_);
  }

 private:
  std::string PatternOf(const AllowedSites& allowed) const {
    return allowed.all ? given_ : anatomy_.Only(given_, scope_, allowed.sites);
  }

  std::optional<ProbeResult> Probe(const AllowedSites& allowed) {
    if (!error_.ok()) return std::nullopt;
    const std::string pattern = PatternOf(allowed);
    auto made = known.extract(pattern);
    searched_ += !made;
    absl::StatusOr<ProbeResult> answer =
        made ? std::move(made.mapped()) : experiments_.run(pattern, {});
    error_ = answer.status();
    if (!answer.ok()) return std::nullopt;
    failed_otherwise_[Fingerprint(pattern)] = answer->failed_otherwise;
    std::erase_if(answer->asked, std::not_fn(within_));
    return *std::move(answer);
  }

  absl::StatusOr<bool> FailsOtherwise(const std::string& pattern) {
    const auto seen = failed_otherwise_.find(Fingerprint(pattern));
    if (seen != failed_otherwise_.end()) return seen->second;
    LS_ASSIGN_OR_RETURN(const ProbeResult answer, experiments_.run(pattern, {}));
    return answer.failed_otherwise;
  }

  Blame BlameSite(const Cause& cause, size_t position) const {
    const Culprit culprit = anatomy_.CulpritAt(cause.sites[position]);
    Blame blame = {culprit,
                   cause.sites[position],
                   cause.sites,
                   PatternOf(cause.without[position]),
                   PatternOf(cause.first_bad),
                   anatomy_.Workaround(culprit)};
    std::erase(blame.with, blame.site);
    blame.last_good_fails_otherwise = failed_otherwise_.at(Fingerprint(blame.last_good));
    return blame;
  }

  absl::Status AddBlames(const Cause& cause) {
    Attribution culprit = {cause.sites.size() - 1};
    // In a scope other sites are allowed too, so to clear these is not to accuse mandatory code.
    if (scope_.empty()) {
      LS_ASSIGN_OR_RETURN(culprit,
                          anatomy_.Attribute(cause, experiments_,
                                             std::bind_front(&SiteBisector::FailsOtherwise, this)));
    }
    Blame blame = BlameSite(cause, culprit.site.value_or(cause.sites.size() - 1));
    if (!culprit.site) {
      Bisection mandatory = {.verdict = kFound};
      LS_RETURN_IF_ERROR(experiments_.blame_mandatory(culprit.pattern, mandatory));
      if (mandatory.verdict == kFlaky) found_.verdict = kFlaky;
      if (!mandatory.blames.empty()) {
        blame.culprit = mandatory.blames[0].culprit;
        blame.site.clear();
        blame.with = cause.sites;
      }
    }
    found_.blames.push_back(std::move(blame));
    return absl::OkStatus();
  }

  int Examine(const std::vector<Cause>& causes) {
    if (causes.empty() && scope_.empty())
      error_ = experiments_.blame_mandatory(PatternOf({}), found_);
    for (const Cause& cause : causes) {
      if (error_.ok()) error_ = AddBlames(cause);
    }
    return experiments_.probes() - searched_;
  }

  const Anatomy& anatomy_;
  const Experiments& experiments_;
  const std::string& given_;
  const BisectOptions& options_;
  const std::string scope_;
  SiteFilter within_;
  int searched_ = experiments_.probes();  // The probes that do not come out of its budget.
  absl::flat_hash_map<std::string, bool> failed_otherwise_;  // By each pattern's fingerprint.
  absl::Status error_;
  Bisection found_ = {.verdict = kFound};
};

// Finds the first subsystem without which the test passes, and searches only that.
class SubsystemBisector {
 public:
  SubsystemBisector(const Anatomy& anatomy, const Experiments& experiments,
                    const std::string& given, const BisectOptions& options, int depth = 0)
      : anatomy_(anatomy),
        experiments_(experiments),
        given_(given),
        options_(options),
        depth_(depth) {}

  absl::StatusOr<Bisection> Run() {
    LS_ASSIGN_OR_RETURN(const ProbeResult all, experiments_.run(given_, {}));
    if (all.outcome != Outcome::kFail) return Bisection{kDoesNotFail};
    LS_ASSIGN_OR_RETURN(const SiteFilter wanted, anatomy_.Within(given_, options_.from));
    Names sites = all.asked;
    std::erase_if(sites, std::not_fn(wanted));
    if (sites.empty() && !options_.from.empty())
      return Invalid("no site here belongs to a subsystem or pass named ", Quoted(options_.from));
    LS_ASSIGN_OR_RETURN(Bisection result, Search(all, sites));
    result.sites = static_cast<int>(sites.size());
    return result;
  }

 private:
  absl::StatusOr<std::optional<Bisection>> TryWithout(const std::string& site) {
    const Culprit culprit = anatomy_.CulpritAt(site);
    const std::string without = anatomy_.Without(given_, culprit);
    LS_ASSIGN_OR_RETURN(const ProbeResult run, experiments_.run(without, {}));
    if (run.outcome != Outcome::kPass) return std::nullopt;
    return Confirm({kFound, {{culprit, site, {}, without, given_, anatomy_.Workaround(culprit)}}});
  }

  absl::StatusOr<Bisection> Search(const ProbeResult& all, const Names& sites) {
    Names subsystems;
    for (const std::string& site : sites) {
      const Culprit culprit = anatomy_.CulpritAt(site);
      if (std::ranges::count(subsystems, culprit.subsystem) == 0)
        subsystems.push_back(culprit.subsystem);
      if (std::ranges::count(options_.switched, culprit.pass) == 0) continue;
      LS_ASSIGN_OR_RETURN(const std::optional<Bisection> alone, TryWithout(site));
      if (alone) return *alone;
    }
    if (options_.only_switched) return Bisection{kInconclusive};
    Names untried;
    for (const std::string& subsystem : subsystems) {
      const std::string none = anatomy_.Only(given_, subsystem, {});
      LS_ASSIGN_OR_RETURN(ProbeResult run, experiments_.run(none, {}));
      if (run.outcome == Outcome::kPass)
        return SearchWithin(subsystem, {{given_, all}, {none, std::move(run)}});
      if (run.outcome == Outcome::kFail) continue;
      // It cannot do without all of them at once, which clears none.
      Names own = sites;
      std::erase_if(own, [&](const std::string& site) {
        return anatomy_.CulpritAt(site).subsystem != subsystem;
      });
      if (own.size() > 1 && own.size() <= kMostSitesToTryAlone)
        untried.insert(untried.end(), own.begin(), own.end());
    }
    for (const std::string& site : untried) {
      LS_ASSIGN_OR_RETURN(const std::optional<Bisection> alone, TryWithout(site));
      if (alone) return *alone;
    }
    if (subsystems.size() > 1 && depth_ < kMostStandIns) {
      LS_ASSIGN_OR_RETURN(std::optional<Bisection> several, SearchTogether(subsystems));
      if (several) return *std::move(several);
    }
    if (!options_.from.empty())
      return Invalid("it still fails with all of ", Quoted(options_.from),
                     " turned off; bisect without --from");
    Bisection result = {kFound};
    LS_RETURN_IF_ERROR(experiments_.blame_mandatory(given_, result));
    return Confirm(std::move(result));
  }

  // Several subsystems may each cause the failure. If so, one is searched with the others off, and
  // then the rest with its culprit off.
  absl::StatusOr<std::optional<Bisection>> SearchTogether(const Names& subsystems) {
    const auto without_first = [&](size_t count) {
      std::string pattern = given_;
      for (size_t i = 0; i < count; ++i) pattern = anatomy_.Only(pattern, subsystems[i], {});
      return pattern;
    };
    const auto search = [&](const std::string& pattern) {
      return SubsystemBisector(anatomy_, experiments_, pattern, options_, depth_ + 1).Run();
    };
    size_t needed = subsystems.size() + 1;
    for (; needed > 2; --needed) {
      LS_ASSIGN_OR_RETURN(const ProbeResult run, experiments_.run(without_first(needed - 1), {}));
      if (run.outcome != Outcome::kPass) break;
    }
    if (needed > subsystems.size()) return std::nullopt;
    LS_ASSIGN_OR_RETURN(const Bisection last, search(without_first(needed - 1)));
    if (last.blames.empty() || last.blames[0].workaround.empty()) return std::nullopt;
    const std::string off = PatternIn(last.blames[0].workaround);
    LS_ASSIGN_OR_RETURN(Bisection result, search(given_.empty() ? off : given_ + "," + off));
    if (result.blames.empty() || result.blames[0].workaround.empty()) return std::nullopt;
    const std::string workaround = absl::StrCat(result.blames[0].workaround, ",", off);
    if (options_.max_causes > 1)
      result.blames.insert(result.blames.end(), last.blames.begin(), last.blames.end());
    for (Blame& blame : result.blames) blame.workaround = workaround;
    return result;
  }

  absl::StatusOr<Bisection> SearchWithin(const std::string& subsystem,
                                         std::map<std::string, ProbeResult> known) {
    const BisectOptions once = {.assume_deterministic = true, .max_causes = 1};
    SiteBisector bisector(anatomy_, experiments_, given_, once, subsystem);
    bisector.known = std::move(known);
    LS_ASSIGN_OR_RETURN(Bisection result, bisector.Run());
    if (result.verdict == kStopped) return result;
    const Culprit whole = {subsystem, "*"};
    if (result.blames.empty()) {
      result.blames = {{.culprit = whole,
                        .last_good = anatomy_.Only(given_, subsystem, {}),
                        .first_bad = given_,
                        .workaround = anatomy_.Workaround(whole)}};
      result.verdict = kFound;
      return Confirm(std::move(result));
    }
    Blame& blame = result.blames[0];
    for (const std::string& site : blame.with)
      blame.accomplices.push_back(anatomy_.CulpritAt(site));
    LS_RETURN_IF_ERROR(FindStandIns(result));
    return Confirm(std::move(result));
  }

  // With the culprit off, another may do the same wrong. The workaround must turn off all of them.
  absl::Status FindStandIns(Bisection& result) {
    const Culprit culprit = result.blames[0].culprit;
    const std::string without = anatomy_.Without(given_, culprit);
    LS_ASSIGN_OR_RETURN(const ProbeResult run, experiments_.run(without, {}));
    if (run.outcome == Outcome::kPass) return absl::OkStatus();
    std::string workaround = anatomy_.Workaround({culprit.subsystem, "*"});
    if (run.outcome == Outcome::kFail && depth_ < kMostStandIns) {
      SubsystemBisector next(anatomy_, experiments_, without, options_, depth_ + 1);
      const ProbeResult none = {Outcome::kPass, run.asked};
      LS_ASSIGN_OR_RETURN(
          const Bisection rest,
          next.SearchWithin(
              culprit.subsystem,
              {{without, run}, {anatomy_.Only(without, culprit.subsystem, {}), none}}));
      if (!rest.blames.empty() && !rest.blames[0].site.empty() &&
          rest.blames[0].workaround != workaround) {
        workaround =
            absl::StrCat(anatomy_.Workaround(culprit), ",", PatternIn(rest.blames[0].workaround));
        if (options_.max_causes > 1)
          result.blames.insert(result.blames.end(), rest.blames.begin(), rest.blames.end());
      }
    }
    for (Blame& blame : result.blames) blame.workaround = workaround;
    return absl::OkStatus();
  }

  // A probe may take seconds, so the two runs that the answer rests on are repeated only once.
  absl::StatusOr<Bisection> Confirm(Bisection result) {
    if (options_.assume_deterministic || result.blames.empty()) return result;
    const Blame& blame = result.blames[0];
    const bool has_runs = !blame.last_good.empty();
    LS_ASSIGN_OR_RETURN(const ProbeResult bad,
                        experiments_.run(has_runs ? blame.first_bad : given_, {}));
    if (bad.outcome != Outcome::kFail) return Bisection{kFlaky};
    if (!has_runs) return result;
    LS_ASSIGN_OR_RETURN(const ProbeResult good, experiments_.run(blame.last_good, {}));
    return good.outcome == Outcome::kFail ? Bisection{kFlaky} : result;
  }

  const Anatomy& anatomy_;
  const Experiments& experiments_;
  const std::string& given_;
  const BisectOptions& options_;
  const int depth_;  // How many culprits are off already.
};

}  // namespace

absl::StatusOr<Bisection> BisectSites(const Anatomy& anatomy, const Experiments& usual,
                                      const std::string& given, const BisectOptions& options) {
  std::map<std::string, ProbeResult> failing;  // By pattern, for the search among applications.
  Experiments experiments = usual;
  if (options.to_application)
    experiments.run = [&](const std::string& pattern, const Settings& changes) {
      absl::StatusOr<ProbeResult> run = usual.run(pattern, changes);
      if (run.ok() && run->outcome == Outcome::kFail && changes.empty()) failing[pattern] = *run;
      return run;
    };
  // Every search begins by finding the graph.
  const std::string scope = options.from == "pre_grad_graph" ? "" : options.from;
  absl::StatusOr<Bisection> result =
      anatomy.subsystems_hide_each_other()
          ? SubsystemBisector(anatomy, experiments, given, options).Run()
          : SiteBisector(anatomy, experiments, given, options, scope).Run();
  if (result.ok() && result->verdict == kFound && !result->blames.empty()) {
    Blame& blame = result->blames[0];
    const auto run = failing.find(blame.site.empty() ? given : blame.first_bad);
    const absl::Status status = run == failing.end()
                                    ? absl::OkStatus()
                                    : BlameApplication(usual, given, run->second, blame);
    if (!status.ok()) result = status;
  }
  if (absl::IsCancelled(result.status())) result = Bisection();
  if (result.ok()) result->probes = experiments.probes();
  return result;
}

}  // namespace lockstep
