#include "harness/triage/triage.h"

#include <set>

#include "compiler/base/printable.h"
#include "compiler/gate/pattern.h"
#include "harness/oracles/judge.h"
#include "harness/oracles/outside_trials.h"
#include "harness/reduce/windows.h"

namespace lockstep {
namespace {

constexpr int kCandidatesInBatch = 4, kMostOpsToGuessAt = 48;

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

// Candidates that only give other values can be compiled together. One that crashes spoils a batch.
ReduceResult ReduceOutside(const Case& failing, Prober& prober, ReduceOptions options) {
  const std::string& signature = failing.conditions.signature;
  const bool of_values =
      signature == kWrongValue || signature == kSignOfZero || signature == kWithinRounding;
  const Capabilities& can = prober.target().outside()->capabilities();
  options.jobs = can.slow && of_values ? std::min(can.batch, kCandidatesInBatch) : 1;
  const auto test = [&](const std::vector<Case>& candidates) {
    const std::vector<absl::StatusOr<Verdict>> verdicts = prober.CheckAll(candidates);
    std::vector<bool> fails(candidates.size());
    for (size_t i = 0; i < fails.size() && std::count(fails.begin(), fails.end(), true) == 0; ++i)
      fails[i] = FailsAs(failing, verdicts[i]) &&
                 (fails.size() == 1 || FailsAs(failing, prober.Check(candidates[i])));
    return fails;
  };
  Case start = failing;
  int guesses = 0;
  const auto guess = [&](const std::vector<Case>& candidates) {
    const std::vector<bool> fails = test(candidates);
    guesses += static_cast<int>(fails.size());
    if (const auto found = std::ranges::find(fails, true); found != fails.end())
      start = candidates[found - fails.begin()];
  };
  if (can.slow && of_values) {
    const absl::StatusOr<Answer> answer = AskAlone(*prober.target().outside(), failing);
    if (const auto part = answer.ok() && answer->mismatch
                              ? OnlyOutput(failing, answer->mismatch->result)
                              : std::nullopt)
      guess({*part});
  }
  for (int depth : {1, 2}) {
    if (can.slow && start.graph.CountOps() <= kMostOpsToGuessAt) guess(WindowsOf(start, depth));
  }
  ReduceResult result = ReduceCase(start, test, options);
  result.probes += guesses;
  return result;
}

ReduceResult ReduceWithinPasses(const Case& failing, const Bisection* bisection, Prober& prober,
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
  return ReduceCase(failing, test, options);
}

}  // namespace

absl::StatusOr<Checked> CheckByName(const Case& c, const std::vector<std::string>& oracles,
                                    Prober& prober, uint64_t seed) {
  LS_ASSIGN_OR_RETURN(const std::vector<Oracle> found, OraclesOf(prober.target(), oracles));
  std::vector<const Oracle*> pointers;
  for (const Oracle& oracle : found) pointers.push_back(&oracle);
  return CheckWithOracles(c, pointers, prober, seed);
}

absl::StatusOr<Checked> CheckWithOracles(const Case& c, const std::vector<const Oracle*>& oracles,
                                         Prober& prober, uint64_t seed, uint64_t index) {
  Checked checked = {c, Verdict::Skip("no oracle applies")};
  for (const Oracle* oracle : oracles) {
    checked.c.conditions = Prepare(*oracle, c, prober.target(), seed, index);
    LS_ASSIGN_OR_RETURN(const Verdict verdict, prober.Check(checked.c, /*explain=*/true));
    if (verdict.kind == Verdict::Kind::kSkip) checked.skips[oracle->name] = verdict.signature;
    std::vector<Judged> judged = std::move(checked.verdict.judged);
    MergeJudged(verdict.judged, judged);
    if (verdict.kind != Verdict::Kind::kSkip || !checked.verdict.passed())
      checked.verdict = verdict;
    checked.verdict.judged = std::move(judged);
    if (!verdict.failed()) continue;
    if (checked.c.conditions.signature != verdict.signature) checked.c.conditions.culprits.clear();
    checked.c.conditions.signature = verdict.signature;
    break;
  }
  return checked;
}

ReduceResult ReduceFailure(const Case& failing, const Bisection* bisection, Prober& prober,
                           ReduceOptions options) {
  options.ops = prober.target().ops();
  if (!options.should_stop) options.should_stop = prober.options().should_stop;
  ReduceResult result = prober.target().outside() != nullptr
                            ? ReduceOutside(failing, prober, options)
                            : ReduceWithinPasses(failing, bisection, prober, options);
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

std::vector<std::string> OpsIn(const Graph& graph) {
  std::set<std::string> ops;
  for (const Node& node : graph.nodes) {
    if (!node.op->is_leaf())
      ops.insert(node.kind() == OpKind::kForeign ? EscapeSitePart(node.attrs.Text("op"))
                                                 : node.op->name);
  }
  return {ops.begin(), ops.end()};
}

std::string Describe(const Culprit& culprit) {
  return OnOneLine(absl::StrCat(culprit.subsystem, "/", culprit.pass,
                                culprit.site.empty() ? "" : " at ", culprit.site));
}

}  // namespace lockstep
