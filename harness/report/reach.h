// What a run's cases reached, and what they did not.

#ifndef LOCKSTEP_HARNESS_REPORT_REACH_H_
#define LOCKSTEP_HARNESS_REPORT_REACH_H_

#include <map>
#include <string>
#include <vector>

#include "harness/campaign/run.h"

namespace lockstep {

struct Reach {
  // Each counts cases.
  Counters oracles, skips, notes, features, rules;
  std::map<std::string, Counters> ops;  // By dtype.

  std::vector<std::string> unreached_ops;
  std::vector<std::string> unfired_rules, idle_oracles;  // Only for a built-in target.
};

// An empty `target` is Lockstep's own compiler.
Reach ReachOf(const Shard& total, const std::string& target);

// The largest count first.
std::vector<std::pair<std::string, int64_t>> ByCount(const Counters& counters);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REPORT_REACH_H_
