// Reads a case whose graph is open. docs/case-format.md describes the file.

#ifndef LOCKSTEP_HARNESS_CASE_OPEN_PARSER_H_
#define LOCKSTEP_HARNESS_CASE_OPEN_PARSER_H_

#include <vector>

#include "compiler/text/parser.h"
#include "harness/case/open_graph.h"

namespace lockstep {

struct OpenProgram {
  OpenGraph graph;
  std::vector<Directive> directives;
};

// Whether its ops all have the form NAMESPACE::NAME, and one is not among `ops`.
bool HasOpenGraph(absl::string_view text, const OpRegistry& ops);

absl::StatusOr<OpenProgram> ParseOpenProgram(absl::string_view text, const ParseOptions& options);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CASE_OPEN_PARSER_H_
