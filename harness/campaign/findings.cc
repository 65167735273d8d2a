#include "harness/campaign/findings.h"

#include <algorithm>

#include "compiler/base/hash.h"
#include "compiler/gate/pattern.h"
#include "compiler/process/child.h"
#include "compiler/workers/job.h"
#include "harness/campaign/elusive_findings.h"
#include "harness/campaign/outside_findings.h"
#include "harness/target/case_settings.h"
#include "harness/target/outside.h"
#include "harness/triage/recurrence.h"
#include "harness/triage/triage.h"

namespace lockstep {
namespace {

constexpr int64_t kFrequent = 20;
// Another bug may need a frequent one's rule to show, so one failure in so many is still bisected.
constexpr uint64_t kAuditPeriod = 16;

// The frequent finding that one probe says the failure belongs to, if any. A bisection takes
// dozens, and would leave no time for the search.
absl::StatusOr<Finding*> FrequentCause(Case c, const Verdict& failure, Prober& prober,
                                       Shard& shard) {
  const std::string given = c.conditions.gate.empty() ? "" : c.conditions.gate + ",";
  for (Finding& known : shard.findings) {
    if (known.count < kFrequent || known.culprits.empty() || known.signature != failure.signature)
      continue;
    const bool mandatory = known.culprits[0].site.empty();
    const SiteParts site = mandatory ? SiteParts() : SplitSite(known.culprits[0].site);
    c.conditions.gate =
        mandatory ? "-*" : absl::StrCat(given, "-*/", site.pass, "/", site.rule, "@*");
    LS_ASSIGN_OR_RETURN(const Verdict verdict, prober.Check(c));
    if (mandatory ? verdict.signature == failure.signature : verdict.passed()) return &known;
  }
  return nullptr;
}

}  // namespace

Finding* CountIfKnown(const std::string& group, Shard& shard) {
  for (Finding& finding : shard.findings) {
    if (std::ranges::count(finding.groups, group) == 0) continue;
    ++finding.count;
    return &finding;
  }
  return nullptr;
}

std::string FileFor(const Finding& finding) {
  std::string name = finding.culprits.empty() ? finding.oracle : finding.culprits[0].pass;
  if (name == "mandatory" || name == "*") name = finding.culprits[0].subsystem;
  return absl::StrCat("findings/", finding.first_case, "-", EscapeSitePart(name.substr(0, 60)),
                      ".case");
}

Finding FindingKeeper::Begin(int64_t index, const Verdict& failure, const Shard& shard) const {
  const OutsideTarget* outside = prober.target().outside();
  return {.detail = failure.detail,
          .first_case = index,
          .build = BuildId(),
          .command = command,
          .found_after_seconds = shard.seconds,
          .target_version = outside != nullptr ? outside->capabilities().version : ""};
}

absl::Status FindingKeeper::Write(const Finding& finding, Case c) const {
  c.conditions.preloads = preloads;
  return WriteCase(folder + "/" + finding.file, WithoutLocalPaths(std::move(c)));
}

absl::Status FindingKeeper::Record(int64_t index, const BatchResult& batch, Shard& shard) const {
  if (prober.target().outside() != nullptr) return RecordOutside(*this, index, batch, shard);
  const double start = Now();
  std::vector<const Oracle*> oracles = source.OraclesFor(index);
  if (!batch.oracle.empty())
    std::erase_if(oracles, [&](const Oracle* oracle) { return oracle->name != batch.oracle; });
  if (!batch.oracle.empty() && StableHash("audit", index) % kAuditPeriod != 0) {
    Case c = source.Make(index);
    c.conditions = Prepare(*oracles[0], c, prober.target(), source.seed(), index);
    LS_ASSIGN_OR_RETURN(Finding * frequent,
                        FrequentCause(std::move(c), batch.failure, prober, shard));
    if (frequent != nullptr) ++frequent->count;
    if (frequent != nullptr) return absl::OkStatus();
  }
  LS_ASSIGN_OR_RETURN(Checked checked,
                      CheckWithOracles(source.Make(index), oracles, prober, source.seed(), index));
  Case& c = checked.c;
  const auto record_elusive = [&] {
    const auto make = [&](int64_t i) {
      Case made = source.Make(i);
      // Which oracle was at work when a worker died is not known.
      made.conditions = Prepare(*oracles[0], made, prober.target(), source.seed(), i);
      return made;
    };
    return RecordElusive(*this, index, batch, make, shard);
  };
  if (!checked.verdict.failed()) return record_elusive();
  Finding finding = Begin(index, checked.verdict, shard);
  Bisection bisection;
  if (triage) {
    LS_ASSIGN_OR_RETURN(bisection,
                        BisectCase(c, prober, {.assume_deterministic = true, .max_causes = 1}));
    c.conditions.culprits = bisection.culprits();
  }
  if (prober.stopped()) return absl::CancelledError("interrupted");
  const std::string first_group = GroupOf(c.conditions);
  if (Finding* known = CountIfKnown(first_group, shard)) {
    // With triage, its case has been reduced.
    if (triage || c.graph.CountOps() >= known->nodes) return absl::OkStatus();
    known->nodes = c.graph.CountOps();
    known->ops = OpsIn(c.graph);
    known->detail = finding.detail;
    return Write(*known, c);
  }
  LS_ASSIGN_OR_RETURN(const bool steady, AlwaysRecurs(c, prober));
  if (!steady) return record_elusive();
  if (triage) {
    LS_ASSIGN_OR_RETURN(Triaged triaged, Triage(c, bisection, prober));
    c = std::move(triaged.c);
    finding.detail = triaged.detail;
    finding.sites = bisection.sites;
    finding.sites_needed = bisection.blames.empty() ? 0 : bisection.blames[0].sites_needed();
    finding.bisect_probes = bisection.probes;
    finding.reduce_probes = triaged.reduce_probes;
    if (!triaged.bisection.blames.empty()) {
      finding.change = ShowChange(c, triaged.bisection.blames[0], prober);
      finding.workaround = triaged.bisection.blames[0].workaround;
    }
  }
  if (prober.stopped()) return absl::CancelledError("interrupted");
  finding.groups = {GroupOf(c.conditions)};
  if (Finding* known = CountIfKnown(finding.groups[0], shard)) {
    known->groups.push_back(first_group);
    return absl::OkStatus();
  }
  if (first_group != finding.groups[0]) finding.groups.push_back(first_group);
  finding.oracle = c.conditions.oracle;
  finding.signature = c.conditions.signature;
  finding.culprits = c.conditions.culprits;
  finding.nodes = c.graph.CountOps();
  finding.ops = OpsIn(c.graph);
  finding.file = FileFor(finding);
  finding.triage_seconds = Now() - start;
  LS_RETURN_IF_ERROR(Write(finding, c));
  shard.findings.push_back(std::move(finding));
  return absl::OkStatus();
}

}  // namespace lockstep
