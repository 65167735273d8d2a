// Compiles a graph for a device, and times it there.

#ifndef LOCKSTEP_TOOLS_BENCH_TIMING_H_
#define LOCKSTEP_TOOLS_BENCH_TIMING_H_

#include <string>
#include <utility>
#include <vector>

#include "compiler/compiler.h"

namespace lockstep {

struct Timed {
  double compile_seconds = 0;
  double microseconds = 0;  // The median over nine rounds of back-to-back launches.
  size_t kernels = 0;
  RunResult result;
  std::vector<std::pair<std::string, double>> profile;  // Each step's name and microseconds.
};

// Starts the compile workers and has each load its toolchain, as in a process that has compiled
// before.
absl::Status WarmUp(Compiler& compiler);

// The graph's inputs must have values. A round has `launches` launches.
absl::StatusOr<Timed> Time(Compiler& compiler, const Graph& graph, int launches, bool profile);

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_BENCH_TIMING_H_
