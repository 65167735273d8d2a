#include "harness/triage/triage.h"

#include "compiler/gate/pattern.h"

namespace lockstep {
namespace {

std::string OnlyBlamedPasses(const Blame& blame) {
  std::vector<std::string> sites = blame.with;
  if (!blame.culprit.site.empty()) sites.push_back(blame.culprit.site);
  std::string pattern = "-*";
  for (const std::string& site : sites) {
    const std::string term = absl::StrCat(",+*/", SplitSite(site).pass, "/*");
    if (pattern.find(term) == pattern.npos) pattern += term;
  }
  return pattern;
}

bool FailsAs(const Case& failing, const absl::StatusOr<Verdict>& verdict) {
  return verdict.ok() && verdict->failed() && verdict->signature == failing.conditions.signature;
}

}  // namespace

absl::StatusOr<Checked> CheckWithOracles(const Case& c, const std::vector<const Oracle*>& oracles,
                                         Prober& prober, uint64_t seed, uint64_t index) {
  Checked checked = {c, Verdict::Skip("no oracle applies")};
  for (const Oracle* oracle : oracles) {
    checked.c.conditions = Prepare(*oracle, c, prober.target(), seed, index);
    LS_ASSIGN_OR_RETURN(const Verdict verdict, prober.Check(checked.c, /*explain=*/true));
    if (verdict.kind != Verdict::Kind::kSkip || !checked.verdict.passed())
      checked.verdict = verdict;
    if (!verdict.failed()) continue;
    if (checked.c.conditions.signature != verdict.signature) checked.c.conditions.culprits.clear();
    checked.c.conditions.signature = verdict.signature;
    break;
  }
  return checked;
}

ReduceResult ReduceFailure(const Case& failing, const Bisection* bisection, Prober& prober,
                           ReduceOptions options) {
  std::string only = bisection != nullptr && !bisection->blames.empty()
                         ? OnlyBlamedPasses(bisection->blames[0])
                         : "";
  const auto test = [&](const std::vector<Case>& candidates) {
    std::vector<Case> narrowed = only.empty() ? std::vector<Case>{} : candidates;
    for (Case& c : narrowed) {
      c.conditions.gate = only;
      if (!bisection->backend.empty()) c.conditions.backend = bisection->backend;
    }
    std::vector<bool> fails;
    for (const auto& verdict : prober.CheckAll(only.empty() ? candidates : narrowed))
      fails.push_back(FailsAs(failing, verdict));
    // What is left must also fail as it is written.
    for (size_t i = 0; i < candidates.size(); ++i)
      fails[i] = fails[i] && (only.empty() || FailsAs(failing, prober.Check(candidates[i])));
    return fails;
  };
  if (!only.empty() && !test({failing})[0]) only.clear();
  options.jobs = prober.options().jobs;
  options.ops = prober.target().ops();
  if (!options.should_stop) options.should_stop = prober.options().should_stop;
  ReduceResult result = ReduceCase(failing, test, options);
  result.best.conditions.culprits.clear();
  return result;
}

absl::StatusOr<Triaged> Triage(const Case& failing, const Bisection& bisection, Prober& prober) {
  ReduceResult reduced = ReduceFailure(failing, &bisection, prober);
  Triaged triaged = {.c = std::move(reduced.best), .reduce_probes = reduced.probes};
  LS_ASSIGN_OR_RETURN(
      triaged.bisection,
      BisectCase(triaged.c, prober, {.assume_deterministic = true, .max_causes = 1}));
  triaged.c.conditions.culprits = triaged.bisection.culprits();
  LS_ASSIGN_OR_RETURN(const Verdict verdict, prober.Check(triaged.c, /*explain=*/true));
  triaged.detail = verdict.detail;
  return triaged;
}

std::string GroupOf(const Conditions& conditions) {
  if (conditions.culprits.empty()) return conditions.oracle + ": " + conditions.signature;
  const Culprit& culprit = conditions.culprits[0];
  // Mandatory code is large, so its failures are also told apart by how they show.
  return absl::StrCat(culprit.subsystem, "/", culprit.pass, "/",
                      culprit.site.empty() ? conditions.signature : SplitSite(culprit.site).rule);
}

std::string Describe(const Culprit& culprit) {
  return absl::StrCat(culprit.subsystem, "/", culprit.pass, culprit.site.empty() ? "" : " at ",
                      culprit.site);
}

}  // namespace lockstep
