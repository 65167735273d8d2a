#include "harness/report/reach.h"

#include <algorithm>

#include "harness/oracles/oracle.h"
#include "harness/target/lockstep_target.h"

namespace lockstep {
namespace {

// The counters under a prefix, without it.
Counters Under(const Shard& total, const std::string& prefix) {
  Counters found;
  for (const auto& [name, count] : total.reached) {
    if (name.starts_with(prefix) && count > 0) found[name.substr(prefix.size())] = count;
  }
  return found;
}

}  // namespace

Reach ReachOf(const Shard& total, const std::string& target) {
  Reach reach = {Under(total, "oracle/"), Under(total, "skip/"), Under(total, "note/"),
                 Under(total, "feature/")};
  for (const auto& [name, count] : Under(total, "op/")) {
    const size_t slash = name.rfind('/');
    reach.ops[name.substr(0, slash)][name.substr(slash + 1)] = count;
  }
  for (const OpDef& op : BuiltinOps()) {
    if (!op.is_leaf() && op.kind != OpKind::kForeign && !reach.ops.contains(op.name))
      reach.unreached_ops.push_back(op.name);
  }
  std::ranges::sort(reach.unreached_ops);
  // A report starts no compiler.
  const std::unique_ptr<Target> known = BuiltInTarget(target);
  if (known == nullptr) return reach;
  reach.rules = Under(total, "rule/");
  for (const Oracle& oracle : AllOracles(*known)) {
    if (!reach.oracles.contains(oracle.name)) reach.idle_oracles.push_back(oracle.name);
  }
  for (const TargetPass& pass : known->Describe().passes) {
    for (const std::string& rule : pass.rules) {
      if (!reach.rules.contains(rule)) reach.unfired_rules.push_back(rule);
    }
  }
  return reach;
}

std::vector<std::pair<std::string, int64_t>> ByCount(const Counters& counters) {
  std::vector<std::pair<std::string, int64_t>> sorted(counters.begin(), counters.end());
  std::ranges::sort(sorted, {}, [](const auto& c) { return std::pair(-c.second, c.first); });
  return sorted;
}

}  // namespace lockstep
