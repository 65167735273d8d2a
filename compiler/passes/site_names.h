// Whether the names in a gate pattern stand for anything. A term that can match no site would gate
// nothing, and the run would pass for one without that pass.

#ifndef LOCKSTEP_COMPILER_PASSES_SITE_NAMES_H_
#define LOCKSTEP_COMPILER_PASSES_SITE_NAMES_H_

#include <string>
#include <vector>

#include "compiler/passes/pipeline.h"

namespace lockstep {

// What sites may be named after, besides the built-in passes.
struct SiteNames {
  const std::vector<CustomPass>& passes;
  std::string graph;
  // Whether the pattern also steers other compiles. It may then start with any graph's name.
  bool one_of_many = false;
};

// Each glob must be able to match a site of some graph.
absl::Status CheckGateNames(absl::string_view pattern, const SiteNames& known);

// For a pattern that is meant for this graph alone: each glob's node must be one of its values, or
// be named after one.
absl::Status CheckGateNodes(absl::string_view pattern, const Graph& graph);

absl::Status CheckPassName(const std::string& name, const std::vector<CustomPass>& custom);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_PASSES_SITE_NAMES_H_
