// Draws a graph with Graphviz's `dot`.

#ifndef LOCKSTEP_HARNESS_REPORT_PICTURE_H_
#define LOCKSTEP_HARNESS_REPORT_PICTURE_H_

#include <map>
#include <string>

#include "compiler/ir/graph.h"

namespace lockstep {

struct PictureOptions {
  std::map<int, std::string> classes;  // CSS classes, by node. They must be plain words.
  std::string id = "graph";            // Starts every id, so that a page can hold many pictures.
  double timeout_seconds = 600;
};

// An SVG file. Unavailable if `dot` is missing or fails.
absl::StatusOr<std::string> DrawGraph(const Graph& graph, const PictureOptions& options = {});

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REPORT_PICTURE_H_
