#include "harness/campaign/elusive_findings.h"

#include "compiler/process/child.h"
#include "harness/triage/recurrence.h"
#include "harness/triage/triage.h"

namespace lockstep {
namespace {

// The case with as little of its batch as makes it fail each time, if there is such a part.
absl::StatusOr<std::optional<Case>> WithNeededBatch(const Case& alone, Case together,
                                                    Prober& prober) {
  // If the batch has left something behind in the target's process, any part of it would seem to
  // do.
  LS_ASSIGN_OR_RETURN(const bool lingers, Recurs(alone, prober));
  if (!lingers) {
    LS_ASSIGN_OR_RETURN(together.conditions.batch, ShrinkBatch(together, prober));
  }
  LS_ASSIGN_OR_RETURN(const bool steady, AlwaysRecurs(together, prober));
  return steady ? std::optional(std::move(together)) : std::nullopt;
}

// The case with its rate. It keeps its batch unless it recurs without.
absl::StatusOr<Case> WithRate(Case c, const Case& together, Prober& prober) {
  LS_ASSIGN_OR_RETURN(Rate rate, MeasureRate(c, prober));
  if (rate.failures == 0 && together.conditions.batch.others() > 0) {
    c = together;
    LS_ASSIGN_OR_RETURN(rate, MeasureRate(c, prober));
  }
  // One replay had passed before these.
  ++rate.runs;
  c.conditions.rate = rate;
  c.conditions.signature.insert(0, kFlaky);
  return c;
}

}  // namespace

absl::Status RecordElusive(const FindingKeeper& keeper, int64_t index, const BatchResult& batch,
                           const std::function<Case(int64_t)>& make, Shard& shard) {
  const double start = Now();
  Prober& prober = keeper.prober;
  Case alone = make(index);
  alone.conditions.signature = batch.failure.signature;
  Case together = alone;
  RestOfBatch& rest = together.conditions.batch;
  for (const int64_t other : batch.together) {
    if (other != index)
      (other < index ? rest.before : rest.after).push_back(PrintCase({make(other).graph}));
  }
  const auto group = [&](const char* kind) {
    return absl::StrCat(alone.conditions.oracle, ": ", kind, batch.failure.signature);
  };

  std::optional<Case> kept;
  Finding finding = keeper.Begin(index, batch.failure, shard);
  finding.groups = {group("in a batch: ")};
  LS_ASSIGN_OR_RETURN(const bool recurs_in_batch,
                      rest.others() > 0 ? Recurs(together, prober) : false);
  if (recurs_in_batch) {
    if (CountIfKnown(finding.groups[0], shard) != nullptr) return absl::OkStatus();
    LS_ASSIGN_OR_RETURN(kept, WithNeededBatch(alone, together, prober));
  }
  if (!kept) {
    finding.groups = {group(kFlaky)};
    if (CountIfKnown(finding.groups[0], shard) != nullptr) return absl::OkStatus();
    LS_ASSIGN_OR_RETURN(kept, WithRate(alone, together, prober));
  }
  const Conditions& conditions = kept->conditions;
  finding.oracle = conditions.oracle;
  finding.signature = conditions.signature;
  finding.batch = conditions.batch.others();
  finding.rate = conditions.rate;
  finding.flaky = conditions.rate.has_value();
  finding.nodes = kept->graph.CountOps();
  finding.ops = OpsIn(kept->graph);
  finding.file = FileFor(finding);
  finding.triage_seconds = Now() - start;
  LS_RETURN_IF_ERROR(keeper.Write(finding, *kept));
  shard.findings.push_back(std::move(finding));
  return absl::OkStatus();
}

}  // namespace lockstep
