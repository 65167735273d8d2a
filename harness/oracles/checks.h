// The entries of the oracle table.

#ifndef LOCKSTEP_HARNESS_ORACLES_CHECKS_H_
#define LOCKSTEP_HARNESS_ORACLES_CHECKS_H_

#include "harness/oracles/oracle.h"

namespace lockstep {

// Holds the reference to the case's `expect` lines. It comes before every oracle.
absl::StatusOr<Verdict> CheckExpectations(Trial& trial);

absl::StatusOr<Verdict> CheckReference(Trial& trial);
absl::StatusOr<Verdict> CheckStages(Trial& trial);

absl::StatusOr<Verdict> CheckReorder(Trial& trial);
void PreparePartition(const Graph&, const Target&, Choices&, Conditions&);
absl::StatusOr<Verdict> CheckPartition(Trial& trial);
absl::StatusOr<Verdict> CheckBackends(Trial& trial);

absl::StatusOr<Verdict> CheckMetamorphic(Trial& trial);

void PrepareConfig(const Graph&, const Target&, Choices&, Conditions&);
void PrepareDeterminism(const Graph&, const Target&, Choices&, Conditions&);
absl::StatusOr<Verdict> CheckDeterminism(Trial& trial);
void PrepareSubprocess(const Graph&, const Target&, Choices&, Conditions&);
absl::StatusOr<Verdict> CheckSubprocess(Trial& trial);
void PrepareCache(const Graph&, const Target&, Choices&, Conditions&);
absl::StatusOr<Verdict> CheckCache(Trial& trial);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_CHECKS_H_
