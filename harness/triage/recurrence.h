// Failures that do not show each time: how often one recurs, which other graphs it needs, and how
// many passing replays say that it is gone.

#ifndef LOCKSTEP_HARNESS_TRIAGE_RECURRENCE_H_
#define LOCKSTEP_HARNESS_TRIAGE_RECURRENCE_H_

#include "harness/oracles/prober.h"

namespace lockstep {

// Each of these four takes a case with its failure.

// Whether one replay shows it.
absl::StatusOr<bool> Recurs(const Case& failing, Prober& prober);
// Whether a few replays in a row do.
absl::StatusOr<bool> AlwaysRecurs(const Case& failing, Prober& prober);
// Replays it until it has failed a few times, or that is hopeless.
absl::StatusOr<Rate> MeasureRate(const Case& failing, Prober& prober);
// A part of the case's batch, never none, with which it still fails.
absl::StatusOr<RestOfBatch> ShrinkBatch(Case failing, Prober& prober);

// What it takes to trust a pass of a finding.
struct Replays {
  int64_t runs = 0;
  // Whether, were the failure still there, all would pass in under 1 of 1,000 tries. It is false
  // if the failure has recurred too seldom to say.
  bool conclusive = false;
};
Replays ReplaysFor(const Conditions& recorded);

// The first verdict of so many that is not a pass, or else a pass.
absl::StatusOr<Verdict> Replay(const Case& c, int64_t runs, Prober& prober);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_TRIAGE_RECURRENCE_H_
