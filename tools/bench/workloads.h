// The graphs whose kernels are timed. tools/bench/versus_torch.py has each kind in PyTorch.

#ifndef LOCKSTEP_TOOLS_BENCH_WORKLOADS_H_
#define LOCKSTEP_TOOLS_BENCH_WORKLOADS_H_

#include <string>
#include <vector>

namespace lockstep {

struct Workload {
  std::string name;
  // "memory" and "awkward" are bound by memory: the first at round sizes, and the second at odd
  // ones and with short and long rows. "compute" is bound by arithmetic.
  std::string set;
  std::string kind;  // What it computes, whatever the sizes.
  std::string graph;
};

std::vector<Workload> Workloads();

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_BENCH_WORKLOADS_H_
