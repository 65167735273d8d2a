// What the oracles of oracle.cc do.

#ifndef LOCKSTEP_HARNESS_ORACLES_CHECKS_H_
#define LOCKSTEP_HARNESS_ORACLES_CHECKS_H_

#include "harness/oracles/oracle.h"

namespace lockstep {

// The oracle's check, and the case's `expect` lines, which hold under every oracle and on every
// target.
absl::StatusOr<Verdict> WithExpectations(Trial& trial, const Oracle& oracle);

absl::StatusOr<Verdict> CheckComparison(const Comparison& comparison, Trial& trial);
absl::StatusOr<Verdict> CheckStages(Trial& trial);
absl::StatusOr<Verdict> CheckSteering(Trial& trial);
absl::StatusOr<Verdict> CheckBackends(Trial& trial);
absl::StatusOr<Verdict> CheckBuilds(Trial& trial);
absl::StatusOr<Verdict> CheckSizes(Trial& trial);

// Whether finite differences can show the gradients of the graph.
bool HasDifferences(const Graph& graph);
absl::StatusOr<Verdict> CheckGradients(Trial& trial);

void DrawConfig(const Description& description, const Graph&, Choices&, Conditions&);
void DrawOneSetting(const Description& description, const Graph&, Choices&, Conditions&);
absl::StatusOr<Verdict> CheckCache(Trial& trial);

// The graph with more outputs and with dead code, of ops that the target takes.
absl::StatusOr<Graph> VariantOf(const Graph& graph, const Target& target);
absl::StatusOr<Verdict> CheckMetamorphic(Trial& trial);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_CHECKS_H_
