#include "harness/oracles/open_graphs.h"

#include "compiler/base/names.h"

namespace lockstep {

bool TakesOpenGraphs(const Oracle& oracle) {
  return oracle.comparison != nullptr && oracle.comparison->expected && !oracle.transform;
}

absl::StatusOr<Verdict> CheckOpen(const Case& c, Target& target) {
  OpenGraphs* graphs = target.open_graphs();
  if (graphs == nullptr)
    return Unsupported(target.Describe().name, " has no op ", Join(c.open->Ops()));
  LS_ASSIGN_OR_RETURN(const Oracle oracle, OracleNamed(target, c.conditions.oracle));
  if (!TakesOpenGraphs(oracle))
    return Verdict::Skip(oracle.name + " needs a graph of Lockstep's ops");
  return graphs->Judge(c, *oracle.comparison);
}

}  // namespace lockstep
