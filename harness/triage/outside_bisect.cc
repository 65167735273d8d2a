#include "harness/triage/outside_bisect.h"

#include <algorithm>

#include "compiler/base/names.h"
#include "harness/oracles/outside_trials.h"

namespace lockstep {
namespace {

using Names = std::vector<std::string>;

// Errors that begin alike for so long count as one failure.
constexpr size_t kTellingErrorBytes = 48;

std::string SubsystemOf(const std::string& name) { return name.substr(0, name.find('/')); }
std::string PassOf(const std::string& name) { return name.substr(name.find('/') + 1); }

class OutsideBisector {
 public:
  OutsideBisector(Case failing, OutsideTarget& target, const BisectOptions& options)
      : case_(std::move(failing)), target_(target), options_(options) {}

  absl::StatusOr<Bisection> Run() {
    const std::vector<Rung>& ladder = target_.capabilities().ladder;
    const Rung* rung = ladder.data();
    for (;; ++rung) {
      LS_ASSIGN_OR_RETURN(const Outcome outcome, Try(rung->settings));
      if (outcome == Outcome::kFail) break;
      if (rung == &ladder.back()) return Finish(Bisection::Verdict::kDoesNotFail);
    }
    case_.conditions.settings = With(case_.conditions.settings, rung->settings);
    if (rung != &ladder.back()) result_.backend = rung->name;
    LS_ASSIGN_OR_RETURN(const Names switches, ListSwitches());
    result_.sites = static_cast<int>(switches.size());
    LS_ASSIGN_OR_RETURN(const Names subsystems, SubsystemsToTry(switches));
    for (const std::string& subsystem : subsystems) {
      Names own = switches;
      std::erase_if(own, [&](const std::string& name) { return SubsystemOf(name) != subsystem; });
      LS_ASSIGN_OR_RETURN(const Outcome without, Try(Disabling({subsystem + "/*"})));
      if (without == Outcome::kPass) return SearchWithin(subsystem, own);
    }
    if (!options_.from.empty())
      return Invalid("it still fails with all of ", Quoted(options_.from),
                     " turned off; bisect without --from");
    result_.blames.push_back({.culprit = {rung->name, "mandatory"}});
    return Confirm({});
  }

 private:
  Settings Disabling(Names names) const {
    const auto given = case_.conditions.settings.find(kDisable);
    if (given != case_.conditions.settings.end()) names.insert(names.begin(), given->second);
    return {{kDisable, Join(names, ",")}};
  }

  absl::StatusOr<Outcome> Try(const Settings& changes) {
    Case changed = case_;
    Conditions& conditions = changed.conditions;
    conditions.settings = With(conditions.settings, changes);
    ++result_.probes;
    LS_ASSIGN_OR_RETURN(last_, AskAlone(target_, changed));
    const Verdict& verdict = last_.verdict;
    // With a switch off, what the oracle varies may have nothing left to act on.
    if (verdict.signature.starts_with(kNoEffect)) return Outcome::kPass;
    // A run that has no result is as good as it gets for a case that used to crash.
    if (!verdict.failed())
      return verdict.passed() || conditions.signature.starts_with("crash") ? Outcome::kPass
                                                                           : Outcome::kOther;
    // An error's text often names what a pass has made of the graph.
    const bool both_errors = verdict.signature.starts_with("error") &&
                             verdict.signature.substr(0, kTellingErrorBytes) ==
                                 conditions.signature.substr(0, kTellingErrorBytes);
    return both_errors || verdict.signature == conditions.signature ? Outcome::kFail
                                                                    : Outcome::kOther;
  }

  absl::StatusOr<Names> ListSwitches() {
    // An adapter lists them for a graph that it compiles by itself.
    if (case_.conditions.batch.others() > 0) {
      Case alone = case_;
      alone.conditions.batch = {};
      LS_ASSIGN_OR_RETURN(last_, AskAlone(target_, alone));
    }
    if (!last_.failed_run) return last_.switches;
    return target_.LastSwitches(*last_.failed_run);
  }

  absl::StatusOr<Names> SubsystemsToTry(const Names& switches) const {
    Names order;
    // What the oracle itself switches is the first suspect.
    const Settings& varied = target_.FindComparison(case_.conditions.oracle)->actual.settings;
    for (bool first : {true, false}) {
      for (const std::string& name : switches) {
        const bool wanted = options_.from.empty() || options_.from == SubsystemOf(name) ||
                            options_.from == PassOf(name);
        if (wanted && varied.contains(PassOf(name)) == first &&
            std::ranges::count(order, SubsystemOf(name)) == 0)
          order.push_back(SubsystemOf(name));
      }
    }
    if (order.empty() && !options_.from.empty())
      return Invalid("no switch here belongs to a subsystem or pass named ", Quoted(options_.from));
    return order;
  }

  absl::StatusOr<Bisection> SearchWithin(const std::string& subsystem, const Names& own) {
    const auto only = [&](const AllowedSites& allowed) {
      Names terms = {subsystem + "/*"};
      for (const std::string& name : allowed.sites) terms.push_back("+" + name);
      return Disabling(allowed.all ? Names{} : terms);
    };
    const Settings& varied = target_.FindComparison(case_.conditions.oracle)->actual.settings;
    for (const std::string& name : own) {
      if (!varied.contains(PassOf(name))) continue;
      LS_ASSIGN_OR_RETURN(const Outcome without, Try(Disabling({name})));
      if (without != Outcome::kPass) continue;
      result_.blames.push_back(
          {{subsystem, PassOf(name)}, {}, name, "", absl::StrCat(kDisable, "=", name)});
      return Confirm({});
    }
    absl::Status error;
    const SearchResult found = SearchSites(
        [&](const AllowedSites& allowed) -> std::optional<ProbeResult> {
          if (allowed.all || allowed.sites.empty())
            return ProbeResult{allowed.all ? Outcome::kFail : Outcome::kPass, own};
          const absl::StatusOr<Outcome> outcome = Try(only(allowed));
          error = outcome.status();
          return outcome.ok() ? std::optional(ProbeResult{*outcome, own}) : std::nullopt;
        },
        {.max_causes = 1, .assume_deterministic = true});
    LS_RETURN_IF_ERROR(error);
    if (found.causes.empty()) {
      result_.suspects = found.suspects;
      result_.blames.push_back({.culprit = {subsystem, "*"},
                                .workaround = absl::StrCat(kDisable, "=", subsystem, "/*")});
      return Confirm({});
    }
    // Switches that fail only together are all to blame.
    const Cause& cause = found.causes[0];
    for (auto name = cause.sites.rbegin(); name != cause.sites.rend(); ++name) {
      AllowedSites others = {.sites = cause.sites};
      std::erase(others.sites, *name);
      result_.blames.push_back({{subsystem, PassOf(*name)},
                                others.sites,
                                only(others).at(kDisable),
                                only({.sites = cause.sites}).at(kDisable),
                                absl::StrCat(kDisable, "=", *name)});
    }
    // Another switch may stand in for one of these.
    LS_ASSIGN_OR_RETURN(const Outcome without, Try(Disabling({cause.sites.back()})));
    if (without != Outcome::kPass)
      result_.blames[0].workaround = absl::StrCat(kDisable, "=", subsystem, "/*");
    return Confirm(only({.sites = cause.sites}));
  }

  absl::StatusOr<Bisection> Confirm(const Settings& failing) {
    if (options_.assume_deterministic) return Finish(Bisection::Verdict::kFound);
    LS_ASSIGN_OR_RETURN(const Outcome again, Try(failing));
    if (again != Outcome::kFail) result_.blames.clear();
    return Finish(again == Outcome::kFail ? Bisection::Verdict::kFound
                                          : Bisection::Verdict::kFlaky);
  }

  Bisection Finish(Bisection::Verdict verdict) {
    result_.verdict = verdict;
    return result_;
  }

  Case case_;
  OutsideTarget& target_;
  const BisectOptions& options_;
  Answer last_;
  Bisection result_;
};

}  // namespace

absl::StatusOr<Bisection> BisectOutside(const Case& failing, OutsideTarget& target,
                                        const BisectOptions& options) {
  absl::StatusOr<Bisection> result = OutsideBisector(failing, target, options).Run();
  return absl::IsCancelled(result.status()) ? Bisection() : result;
}

}  // namespace lockstep
