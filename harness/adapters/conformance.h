// Checks that an adapter keeps to the protocol, for those who write one.

#ifndef LOCKSTEP_HARNESS_ADAPTERS_CONFORMANCE_H_
#define LOCKSTEP_HARNESS_ADAPTERS_CONFORMANCE_H_

#include <string>
#include <vector>

#include "harness/oracles/verdict.h"
#include "harness/target/target.h"

namespace lockstep {

struct ConformanceCheck {
  std::string name;
  Verdict verdict;  // A skip if the adapter does not take what the check needs.
};

absl::StatusOr<std::vector<ConformanceCheck>> CheckConformance(Target& target,
                                                               const Settings& settings);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ADAPTERS_CONFORMANCE_H_
