// The oracles: each is a way to tell that a compiler is wrong about a case.

#ifndef LOCKSTEP_HARNESS_ORACLES_ORACLE_H_
#define LOCKSTEP_HARNESS_ORACLES_ORACLE_H_

#include <functional>
#include <string>
#include <vector>

#include "harness/oracles/trial.h"

namespace lockstep {

struct Oracle {
  std::string name, help;
  // Unless it is asked for by name, it checks one generated case in this many, or with 0 none.
  int period = 1;
  // The period for one graph, where some deserve more checks than others. May be null.
  std::function<int(const Graph&)> period_for;
  bool checks_models = true;  // Without being asked for.
  std::function<absl::StatusOr<Verdict>(Trial&)> check;
  Draw draw;  // May be null.
  // Gives the graph that it checks in place of the case's. May be null.
  std::function<absl::StatusOr<Graph>(const Graph&)> transform;
  const Comparison* comparison = nullptr;  // In the target's description, if it makes one.
  std::string carrier;                     // As in Comparison.
  bool leaves_rung = false;                // It chooses its backends itself.
  // Settings that it may not draw for a case whose results are stated.
  std::vector<std::string> not_with_expectations;

  bool once() const { return comparison != nullptr && comparison->once; }
};

// All that the target's description allows. They refer to the target.
std::vector<Oracle> AllOracles(const Target& target);
// No names mean those that check a model without being asked for.
absl::StatusOr<std::vector<Oracle>> OraclesNamed(const Target& target,
                                                 const std::vector<std::string>& names);
absl::StatusOr<Oracle> OracleNamed(const Target& target, const std::string& name);

// The conditions under which `oracle` checks case number `index` of a seed.
Conditions Prepare(const Oracle& oracle, const Case& c, uint64_t seed, uint64_t index);
// The same with the graph that it checks. A case that names the oracle stays as it is.
absl::StatusOr<Case> PrepareCase(const Oracle& oracle, const Case& c, uint64_t seed,
                                 uint64_t index);

// Runs the oracle in this process.
absl::StatusOr<Verdict> Check(Trial& trial, const Oracle& oracle, const Conditions& conditions);
// The one that the conditions name.
absl::StatusOr<Verdict> Check(Trial& trial, const Conditions& conditions);

// What a check of the target itself is made on.
Graph StandInGraph();

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_ORACLE_H_
