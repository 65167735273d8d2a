// A case's `expect` lines, which hold under every oracle and on every target.

#ifndef LOCKSTEP_HARNESS_ORACLES_EXPECTATIONS_H_
#define LOCKSTEP_HARNESS_ORACLES_EXPECTATIONS_H_

#include <vector>

#include "compiler/text/parser.h"

namespace lockstep {

struct Exposed {
  Graph graph;  // With more outputs, where a line names a value that is none.
  // For each line, its place among outputs, mutated inputs and gradients.
  std::vector<int> results;
};

absl::StatusOr<Exposed> Expose(const Graph& graph, const std::vector<Expectation>& expectations);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_EXPECTATIONS_H_
