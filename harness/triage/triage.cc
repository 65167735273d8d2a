#include "harness/triage/triage.h"

#include <set>

#include "absl/strings/str_join.h"
#include "compiler/base/printable.h"
#include "compiler/gate/pattern.h"
#include "compiler/process/child.h"
#include "harness/oracles/open_graphs.h"
#include "harness/reduce/windows.h"

namespace lockstep {
namespace {

constexpr int kCandidatesInBatch = 4, kMostOpsToGuessAt = 48;
// On a slow target, triage stops reducing after so many probes in which no op went, and as many
// more for each op that is left.
constexpr int kIdleProbes = 5, kIdleProbesPerOp = 2;

bool FailsAs(const Case& failing, const absl::StatusOr<Verdict>& verdict) {
  return verdict.ok() && verdict->failed() && verdict->failure == failing.conditions.failure;
}

// A crash or an error on the side that an oracle leaves alone is not about what the oracle varies.
// It goes to the plainest check that shows it.
absl::Status Rehome(Checked& checked, const Oracle& oracle, Prober& prober) {
  const Comparison& primary = prober.target().Describe().Primary();
  if (!checked.verdict.on_expected_side || oracle.comparison == nullptr ||
      oracle.comparison == &primary)
    return absl::OkStatus();
  Case plain = checked.c;
  plain.conditions.oracle = primary.name;
  plain.conditions.vary.clear();
  for (const Settings& changes : {Settings(), oracle.comparison->expected->settings}) {
    ApplySettings(changes, plain.conditions);
    LS_ASSIGN_OR_RETURN(const Verdict verdict, prober.Check(plain));
    if (!FailsAs(plain, verdict)) continue;
    checked.c = std::move(plain);
    checked.verdict.detail = verdict.detail;
    break;
  }
  return absl::OkStatus();
}

// The settings under which a case with the same bug still fails, and those under which it does not.
// Either may be empty.
std::pair<Settings, Settings> BoundsOf(const Bisection* bisection, const Target& target) {
  if (bisection == nullptr || bisection->blames.empty()) return {};
  const Blame& blame = bisection->blames[0];
  const std::string setting = target.anatomy().setting();
  Settings narrowing = bisection->on_rung, mending;
  std::vector<std::string> sites = blame.with;
  if (!blame.site.empty()) sites.push_back(blame.site);
  if (const std::string only = target.anatomy().OnlyPassesOf(sites); !only.empty())
    narrowing[setting] = only;
  // Where culprits are narrow, to allow only their passes is enough.
  if (!target.Describe().narrow_culprits && !blame.site.empty())
    mending[setting] = blame.workaround.substr(setting.size() + 1);
  return {narrowing, mending};
}

// Only the result is tried on the whole compiler.
std::optional<ReduceResult> ReduceByShortCut(const Case& failing, const Settings& cut,
                                             Prober& prober, ReduceOptions options) {
  if (Except(cut, SettingsOf(failing.conditions)) != cut) return std::nullopt;
  const auto test = [&](std::vector<Case> candidates) {
    ApplySettings(cut, candidates[0].conditions);
    return std::vector{FailsAs(failing, prober.Check(candidates[0]))};
  };
  options.jobs = 1;
  ReduceResult result = ReduceCase(failing, test, options);
  if (!result.input_fails || !FailsAs(failing, prober.Check(result.best))) return std::nullopt;
  result.best.conditions.culprits.clear();
  return result;
}

}  // namespace

absl::StatusOr<Checked> CheckByName(const Case& c, const std::vector<std::string>& oracles,
                                    Prober& prober, uint64_t seed) {
  LS_ASSIGN_OR_RETURN(const std::vector<Oracle> found, OraclesNamed(prober.target(), oracles));
  return CheckWithOracles(c, found, prober, seed);
}

absl::StatusOr<Checked> CheckWithOracles(const Case& c, const std::vector<Oracle>& oracles,
                                         Prober& prober, uint64_t seed, uint64_t index,
                                         bool explain) {
  Checked checked = {c, Verdict::Skip("no oracle applies")};
  for (const Oracle& oracle : oracles) {
    LS_ASSIGN_OR_RETURN(checked.c, PrepareCase(oracle, c, seed, index));
    LS_ASSIGN_OR_RETURN(const Verdict verdict, prober.Check(checked.c, explain));
    if (verdict.skipped()) checked.skips[oracle.name] = verdict;
    std::vector<Judged> judged = std::move(checked.verdict.judged);
    if (!oracle.transform || judged.empty()) MergeJudged(verdict.judged, judged);
    if (!verdict.skipped() || !checked.verdict.passed()) checked.verdict = verdict;
    checked.verdict.judged = std::move(judged);
    if (!verdict.failed()) continue;
    if (checked.c.conditions.failure != verdict.failure) checked.c.conditions.culprits.clear();
    checked.c.conditions.failure = verdict.failure;
    LS_RETURN_IF_ERROR(Rehome(checked, oracle, prober));
    break;
  }
  return checked;
}

void ConsultTarget(Target& target, ReduceOptions& options) {
  OpenGraphs* graphs = target.open_graphs();
  options.evaluate = [graphs](const Case& c, const std::vector<std::string>& names) {
    return graphs == nullptr ? std::vector<OpenCall>()
                             : graphs->Evaluate(c, names).value_or(std::vector<OpenCall>());
  };
  if (graphs == nullptr) return;
  options.simplify = [graphs](const Case& c, int number) {
    return graphs->Simplify(c, number).value_or(std::pair(0, std::nullopt));
  };
}

ReduceResult ReduceFailure(const Case& failing, const Bisection* bisection, Prober& prober,
                           ReduceOptions options) {
  const Target& target = prober.target();
  const Description& can = target.Describe();
  options.ops = target.ops();
  if (!options.should_stop) options.should_stop = prober.options().should_stop;
  // Candidates that only give other values can be compiled together. One that crashes spoils that.
  const bool together = can.slow && failing.conditions.failure.of_values() && !failing.open;
  ConsultTarget(prober.target(), options);
  for (const Settings& cut : can.short_cuts) {
    if (auto result = ReduceByShortCut(failing, cut, prober, options)) return *std::move(result);
  }
  options.jobs = together       ? std::clamp(target.BatchSize({}, 1), 1, kCandidatesInBatch)
                 : can.isolated ? 1
                                : prober.options().jobs;
  auto [narrowing, mending] = BoundsOf(bisection, target);
  const auto under = [](Case c, const Settings& changes) {
    ApplySettings(changes, c.conditions);
    return c;
  };
  const auto fails = [&](const Case& c) { return FailsAs(failing, prober.Check(c)); };
  if (!narrowing.empty() && !fails(under(failing, narrowing))) narrowing.clear();
  if (!mending.empty() && fails(under(failing, mending))) mending.clear();
  const auto test = [&](const std::vector<Case>& candidates) {
    std::vector<Case> narrowed = narrowing.empty() ? std::vector<Case>{} : candidates;
    for (Case& c : narrowed) ApplySettings(narrowing, c.conditions);
    const auto verdicts = prober.CheckAll(narrowing.empty() ? candidates : narrowed);
    // What is left must also fail as it is written, and by itself.
    const bool shared = together && candidates.size() > 1 && !target.draft;
    std::vector<bool> kept(candidates.size());
    for (size_t i = 0; i < kept.size(); ++i) {
      kept[i] = FailsAs(failing, verdicts[i]) &&
                ((narrowing.empty() && !shared) || fails(candidates[i])) &&
                (mending.empty() || !fails(under(candidates[i], mending)));
      if (kept[i] && shared) break;
    }
    return kept;
  };

  Case start = failing;
  int guesses = 0;
  const auto guess = [&](const std::vector<Case>& candidates) {
    if (candidates.empty()) return;
    const std::vector<bool> kept = test(candidates);
    guesses += static_cast<int>(kept.size());
    if (const auto found = std::ranges::find(kept, true); found != kept.end())
      start = candidates[found - kept.begin()];
  };
  if (const auto verdict =
          can.slow && failing.conditions.failure.of_values() ? prober.Check(failing) : Verdict();
      verdict.ok() && verdict->repro && verdict->repro->mismatch) {
    if (const auto part = OnlyOutput(failing, verdict->repro->mismatch->result)) guess({*part});
  }
  for (int depth : {1, 2}) {
    if (can.slow && !start.open && start.CountOps() <= kMostOpsToGuessAt)
      guess(WindowsOf(start, depth));
  }
  ReduceResult result = ReduceCase(start, test, options);
  result.probes += guesses;
  result.best.conditions.culprits.clear();
  return result;
}

absl::StatusOr<Bisection> BisectBeforeReducing(const Case& failing, Prober& prober) {
  if (prober.target().Describe().slow) return Bisection();
  return BisectCase(failing, prober, {.assume_deterministic = true, .max_causes = 1});
}

absl::StatusOr<Triaged> Triage(const Case& failing, const Bisection& bisection, Prober& prober,
                               std::optional<double> most_seconds) {
  std::optional<int64_t> last_gain;
  int ops = failing.CountOps();
  ReduceOptions options;
  options.on_improved = [&](const Case& best, int) {
    if (std::exchange(ops, best.CountOps()) > best.CountOps()) last_gain = prober.calls();
  };
  const auto is_late = [&, start = Now()] { return most_seconds && Now() > start + *most_seconds; };
  options.should_stop = [&] {
    if (!last_gain) last_gain = prober.calls();
    // Many of an open graph's candidates make no sense, and cost no compile.
    const int idle = (kIdleProbes + kIdleProbesPerOp * ops) * (failing.open ? 3 : 1);
    return prober.stopped() || is_late() ||
           (prober.target().Describe().slow && prober.calls() - *last_gain > idle);
  };
  ReduceResult reduced = ReduceFailure(failing, &bisection, prober, options);
  Triaged triaged = {.c = std::move(reduced.best),
                     .bisection = {Bisection::Verdict::kFlaky},
                     .reduce_probes = reduced.probes};
  if (!reduced.input_fails && !is_late()) return triaged;
  if (is_late()) {
    triaged.bisection.verdict = Bisection::Verdict::kStopped;
  } else {
    LS_ASSIGN_OR_RETURN(
        triaged.bisection,
        BisectCase(triaged.c, prober, {.assume_deterministic = true, .max_causes = 1}));
  }
  if (triaged.bisection.verdict == Bisection::Verdict::kDoesNotFail)
    triaged.bisection.verdict = Bisection::Verdict::kFlaky;
  triaged.c.conditions.culprits = triaged.bisection.culprits();
  if (triaged.c.open) {
    LS_RETURN_IF_ERROR(LoadHeldValues(*triaged.c.open));
    // Which application it was says nothing in so small a graph, and would tell equal causes apart.
    for (Culprit& culprit : triaged.c.conditions.culprits) culprit.site.clear();
  }
  LS_ASSIGN_OR_RETURN(triaged.verdict, prober.Check(triaged.c, /*explain=*/true));
  // Of those that the oracle drew, the reducer has left the ones that the failure needs.
  const Settings& left = triaged.c.conditions.settings;
  LS_ASSIGN_OR_RETURN(const Oracle oracle, OracleNamed(prober.target(), failing.conditions.oracle));
  if (!left.empty() && (oracle.draw || failing.open))
    absl::StrAppend(&triaged.verdict.detail, "\nunder ",
                    absl::StrJoin(left, " ", absl::PairFormatter("=")));
  return triaged;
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

std::vector<std::string> OpsIn(const Case& c) { return c.open ? c.open->Ops() : OpsIn(c.graph); }

std::string Describe(const Culprit& culprit) {
  return OnOneLine(absl::StrCat(culprit.subsystem, "/", culprit.pass,
                                culprit.site.empty() ? "" : " at ", culprit.site));
}

}  // namespace lockstep
