// The graphs whose kernels are timed. tools/bench/torch_workloads.py has each kind in PyTorch.

#ifndef LOCKSTEP_TOOLS_BENCH_WORKLOADS_H_
#define LOCKSTEP_TOOLS_BENCH_WORKLOADS_H_

#include <string>
#include <vector>

namespace lockstep {

struct Workload {
  std::string name;
  // "memory" and "awkward" are bound by memory: the first at round sizes, and the second at odd
  // ones and with short and long rows. "compute" is bound by arithmetic. "layers" are taken from
  // real models, "training" has some with their gradients, and "models" are larger parts.
  std::string set;
  std::string kind;  // What it computes, whatever the sizes.
  std::string graph;

  // Whether it runs on the device's matrix unit.
  bool on_unit() const { return set == "layers" || set == "training" || set == "models"; }
};

std::vector<Workload> Workloads();
// The last three sets alone.
std::vector<Workload> ModelWorkloads();

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_BENCH_WORKLOADS_H_
