#include "harness/campaign/outside_findings.h"

#include <algorithm>
#include <set>

#include "compiler/base/names.h"
#include "compiler/process/child.h"
#include "harness/campaign/elusive_findings.h"
#include "harness/campaign/outside_cases.h"
#include "harness/oracles/outside_trials.h"
#include "harness/reduce/windows.h"
#include "harness/triage/bug_report.h"
#include "harness/triage/outside_bisect.h"
#include "harness/triage/recurrence.h"
#include "harness/triage/triage.h"

namespace lockstep {
namespace {

using Names = std::vector<std::string>;

// On a slow target, reduction ends after so many requests in which no op went, and as many more for
// each op that is left. `reduce` goes further.
constexpr int kIdleRequests = 16, kIdleRequestsPerOp = 6;

// A finding's groups after its first each stand for a reduced case: this, its signature, a line
// break, and its traits.
constexpr char kLike[] = "like ";

// The ops that lead to the failure, each with the kind of its dtype. Sorted.
Names TraitsOf(const Graph& graph) {
  std::set<std::string> traits;
  for (const Node& node : graph.nodes) {
    if (node.op->is_leaf()) continue;
    const DType dtype = node.operands.empty()
                            ? node.type().dtype
                            : graph.type(node.operands[node.is("where") ? 1 : 0]).dtype;
    traits.insert(absl::StrCat(OpsIn({{node}})[0], IsFloat(dtype)     ? ":float"
                                                   : IsInteger(dtype) ? ":integer"
                                                                      : ":bool"));
  }
  return {traits.begin(), traits.end()};
}

std::string LikenessOf(const Case& c) {
  // An error has its text. Rounding changes with the order of any arithmetic, whatever the ops.
  const bool by_ops =
      !c.conditions.signature.starts_with("error") &&
      (c.conditions.signature != kWithinRounding || c.conditions.culprits[0].pass == "mandatory");
  return absl::StrCat(kLike, c.conditions.signature, "\n",
                      by_ops ? Join(TraitsOf(c.graph), ",") : "");
}

bool Resembles(const Case& c, const Names& traits, const Finding& known) {
  const std::string prefix = absl::StrCat(kLike, c.conditions.signature, "\n");
  return std::ranges::any_of(known.groups, [&](const std::string& group) {
    return group.starts_with(prefix) &&
           std::ranges::includes(traits, Split(group.substr(prefix.size())));
  });
}

absl::StatusOr<Finding*> Explanation(const Case& c, int result, Prober& prober, Shard& shard) {
  // A known bug's ops elsewhere in the graph explain nothing.
  const Names traits = TraitsOf((result < 0 ? c : OnlyOutput(c, result).value_or(c)).graph);
  std::set<std::string> tried;
  for (Finding& known : shard.findings) {
    if (known.flaky || !Resembles(c, traits, known)) continue;
    // Where probes are slow, the text of an error is enough, and so is an oracle that switches one
    // thing.
    const OutsideTarget& target = *prober.target().outside();
    const bool named =
        target.capabilities().slow && (c.conditions.signature.starts_with("error") ||
                                       (c.conditions.signature == kWithinRounding &&
                                        target.FindComparison(c.conditions.oracle)->bitwise));
    if (known.workaround.empty() || (named && known.oracle == c.conditions.oracle)) return &known;
    if (!tried.insert(known.workaround).second) continue;
    Case changed = c;
    std::string& disabled = changed.conditions.settings[kDisable];
    absl::StrAppend(&disabled, disabled.empty() ? "" : ",",
                    known.workaround.substr(known.workaround.find('=') + 1));
    LS_ASSIGN_OR_RETURN(const Verdict verdict, prober.Check(changed));
    if (verdict.signature != c.conditions.signature) return &known;
  }
  return nullptr;
}

// Of the ways in which one bug can show, which is the one to report. 0: it shows in no other way.
int Weight(const Finding& finding) {
  if (finding.culprits.empty()) return 0;
  if (finding.signature == kWrongValue) return 4;
  if (finding.signature == kSignOfZero) return 3;
  // Mandatory code is too large to say that these come from the same place as a wrong value.
  if (finding.workaround.empty()) return 0;
  return finding.signature.starts_with("error") ? 2 : finding.signature == kWithinRounding ? 1 : 0;
}

bool HasSameCause(const Finding& a, const Finding& b) {
  if (a.culprits != b.culprits || a.batch != b.batch) return false;
  const bool told_by_signature =
      a.signature.starts_with("error") || a.signature == kWithinRounding || a.culprits.empty();
  if (a.signature == b.signature && told_by_signature) return true;
  return (a.signature == b.signature || (Weight(a) > 0 && Weight(b) > 0)) &&
         (std::ranges::includes(a.ops, b.ops) || std::ranges::includes(b.ops, a.ops));
}

absl::Status TakeApart(Case& c, Prober& prober, Finding& finding) {
  OutsideTarget& target = *prober.target().outside();
  std::optional<int64_t> last_gain;
  int ops = c.graph.CountOps();
  ReduceOptions options;
  options.on_improved = [&](const Case& best, int) {
    if (std::exchange(ops, best.graph.CountOps()) > best.graph.CountOps())
      last_gain = target.requests();
  };
  options.should_stop = [&] {
    if (!last_gain) last_gain = target.requests();
    return prober.stopped() ||
           (target.capabilities().slow &&
            target.requests() - *last_gain > kIdleRequests + kIdleRequestsPerOp * ops);
  };
  ReduceResult reduced = ReduceFailure(c, nullptr, prober, options);
  finding.flaky = !reduced.input_fails;
  finding.reduce_probes = reduced.probes;
  if (finding.flaky) return absl::OkStatus();
  c = std::move(reduced.best);
  LS_ASSIGN_OR_RETURN(const Bisection bisection,
                      BisectOutside(c, target, {.assume_deterministic = true}));
  finding.flaky = bisection.blames.empty();
  finding.sites = bisection.sites;
  finding.sites_needed = static_cast<int>(bisection.blames.size());
  finding.bisect_probes = bisection.probes;
  c.conditions.culprits = bisection.culprits();
  if (!bisection.blames.empty()) finding.workaround = bisection.blames[0].workaround;
  return absl::OkStatus();
}

}  // namespace

absl::Status RecordOutside(const FindingKeeper& keeper, int64_t index, const BatchResult& batch,
                           Shard& shard) {
  const double start = Now();
  Prober& prober = keeper.prober;
  OutsideTarget& target = *prober.target().outside();
  if (batch.oracle.empty()) return Unavailable("case ", index, ": ", batch.failure.detail);
  LS_ASSIGN_OR_RETURN(const OutsideCases cases, OutsideCases::Create(keeper.source, target));
  const auto make = [&](int64_t i) { return cases.Make(i, batch.oracle); };
  if (batch.passed_alone) return RecordElusive(keeper, index, batch, make, shard);
  Case c = make(index);
  c.conditions.signature = batch.failure.signature;
  LS_ASSIGN_OR_RETURN(Finding * known, Explanation(c, batch.result, prober, shard));
  if (known != nullptr) {
    ++known->count;
    return absl::OkStatus();
  }
  const bool of_a_model = !target.FindComparison(batch.oracle)->once;
  Finding finding = keeper.Begin(index, batch.failure, shard);
  finding.oracle = batch.oracle;
  if (keeper.triage && of_a_model) LS_RETURN_IF_ERROR(TakeApart(c, prober, finding));
  if (prober.stopped()) return absl::CancelledError("interrupted");
  if (finding.flaky) return RecordElusive(keeper, index, batch, make, shard);
  finding.signature = c.conditions.signature;
  finding.culprits = c.conditions.culprits;
  finding.nodes = of_a_model ? c.graph.CountOps() : 0;
  if (of_a_model) finding.ops = OpsIn(c.graph);
  Names likeness;
  if (!finding.culprits.empty()) likeness = {LikenessOf(c)};
  const auto same = std::ranges::find_if(
      shard.findings, [&](const Finding& f) { return HasSameCause(f, finding); });
  if (same != shard.findings.end() &&
      std::pair(-Weight(*same), same->nodes) <= std::pair(-Weight(finding), finding.nodes)) {
    ++same->count;
    if (!likeness.empty() && std::ranges::count(same->groups, likeness[0]) == 0)
      same->groups.push_back(likeness[0]);
    return absl::OkStatus();
  }
  if (of_a_model) {
    LS_ASSIGN_OR_RETURN(const bool steady, AlwaysRecurs(c, prober));
    if (!steady) return RecordElusive(keeper, index, batch, make, shard);
  }

  finding.file = same != shard.findings.end() ? same->file : FileFor(finding);
  const std::string stem = finding.file.substr(0, finding.file.rfind('.'));
  if (keeper.triage) {
    LS_ASSIGN_OR_RETURN(const Verdict verdict, prober.Check(c));
    finding.detail = verdict.detail;
    LS_ASSIGN_OR_RETURN(const Names files,
                        WriteBugReport(keeper.folder + "/" + stem, c, finding.workaround, prober));
    for (const std::string& file : files)
      finding.attachments.push_back("findings/" + FileNameOf(file));
  }
  LS_RETURN_IF_ERROR(keeper.Write(finding, c));
  finding.triage_seconds = Now() - start;
  if (same == shard.findings.end()) {
    Names culprits;
    for (const Culprit& culprit : finding.culprits) culprits.push_back(Describe(culprit));
    const bool by_ops = !likeness.empty() && !likeness[0].ends_with("\n");
    finding.groups = {absl::StrCat(Join(culprits), ": ", finding.signature,
                                   by_ops ? " in " + Join(finding.ops) : "")};
  } else {
    std::tie(finding.groups, finding.first_case, finding.found_after_seconds) =
        std::tie(same->groups, same->first_case, same->found_after_seconds);
    finding.count += same->count;
  }
  finding.groups.insert(finding.groups.end(), likeness.begin(), likeness.end());
  (same == shard.findings.end() ? shard.findings.emplace_back() : *same) = std::move(finding);
  return absl::OkStatus();
}

}  // namespace lockstep
