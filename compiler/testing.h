// For the compiler's own tests, which write graphs as text.

#ifndef LOCKSTEP_COMPILER_TESTING_H_
#define LOCKSTEP_COMPILER_TESTING_H_

#include <string>
#include <vector>

#include "compiler/compiler.h"
#include "compiler/reference/evaluate.h"
#include "compiler/text/parser.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep {

// Inputs without a value get small, uneven numbers.
inline Graph TestGraph(const std::string& text, const OpRegistry& ops = {}) {
  Graph graph = ParseGraph(text, ops).value();
  for (int input : graph.Inputs()) {
    Node& node = graph.nodes[input];
    if (node.data.has_value()) continue;
    node.data = Tensor(node.type());
    for (int64_t i = 0; i < node.data.elements(); ++i)
      node.data.set_bits(i,
                         BitsFromDouble(node.type().dtype,
                                        static_cast<double>((i * 37 + input * 11) % 101 - 50) / 7));
  }
  return graph;
}

inline bool SameResults(const RunResult& a, const RunResult& b) {
  return std::ranges::equal(a.outputs, b.outputs, Identical) &&
         std::ranges::equal(a.mutated, b.mutated, Identical) &&
         std::ranges::equal(a.gradients, b.gradients, Identical);
}

// Whether the compiled graph gives the reference's bits, or why it could not run.
inline absl::StatusOr<bool> RunsExactly(Compiler& compiler, const Graph& graph,
                                        const CompileHooks& hooks = {}) {
  LS_ASSIGN_OR_RETURN(const auto program, compiler.Compile(graph, hooks));
  LS_ASSIGN_OR_RETURN(const RunResult actual, program->Run(graph.InputData()));
  const CompilerOptions& options = compiler.options();
  const OpRegistry ops = options.ops.On(MatrixUnitNamed(options.config.matrix_unit));
  return SameResults(actual, Evaluate(graph, graph.InputData(), ops).value());
}

// The allowed sites that contain `part`.
inline std::vector<std::string> Fired(const Trace& trace, const std::string& part) {
  std::vector<std::string> sites;
  for (const Decision& decision : trace.decisions.all()) {
    if (decision.allowed && decision.site.find(part) != std::string::npos)
      sites.push_back(decision.site);
  }
  return sites;
}

MATCHER_P(FailsWith, part, "") {
  *result_listener << arg.status();
  return arg.status().ToString().find(part) != std::string::npos;
}

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_TESTING_H_
