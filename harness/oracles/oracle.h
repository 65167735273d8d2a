// The oracles: each is a way to tell that a compiler is wrong about a case.

#ifndef LOCKSTEP_HARNESS_ORACLES_ORACLE_H_
#define LOCKSTEP_HARNESS_ORACLES_ORACLE_H_

#include <string>
#include <vector>

#include "harness/generator/choices.h"
#include "harness/oracles/trial.h"

namespace lockstep {

struct Oracle {
  const char* name;
  const char* help;
  // Unless it is asked for by name, it checks one generated case in this many.
  int period;
  // Writes the oracle's random choices into the conditions, so that a finding replays with no seed.
  // May be null.
  void (*prepare)(const Graph&, const Target&, Choices&, Conditions&);
  absl::StatusOr<Verdict> (*check)(Trial&);
};

const std::vector<Oracle>& AllOracles();

// No names mean all.
absl::StatusOr<std::vector<const Oracle*>> OraclesNamed(const std::vector<std::string>& names);

// The same for any target. Of an outside target's, only the name and help are filled in, and no
// names mean all that check a model without being asked for.
absl::StatusOr<std::vector<Oracle>> OraclesOf(const Target& target,
                                              const std::vector<std::string>& names);

// The conditions under which `oracle` checks case number `index` of a seed.
Conditions Prepare(const Oracle& oracle, const Case& c, const Target& target, uint64_t seed,
                   uint64_t index);

// Runs the oracle that the conditions name, in this process. The target's own errors become
// verdicts.
absl::StatusOr<Verdict> Check(Trial& trial, const Conditions& conditions);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_ORACLE_H_
