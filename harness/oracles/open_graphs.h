// What a target does with open graphs. Their values may be far too large to leave its process, so
// it compares the results itself.

#ifndef LOCKSTEP_HARNESS_ORACLES_OPEN_GRAPHS_H_
#define LOCKSTEP_HARNESS_ORACLES_OPEN_GRAPHS_H_

#include <string>
#include <vector>

#include "harness/oracles/oracle.h"

namespace lockstep {

// Each Case here has an open graph, unless the target judges any graph.
class OpenGraphs {
 public:
  virtual ~OpenGraphs() = default;

  // Whether it also judges graphs of Lockstep's ops, in its own translation and by its own rules.
  virtual bool judges_any_graph() const = 0;

  // It writes to Target::site_log as any run does.
  virtual absl::StatusOr<Verdict> Judge(const Case& c, const Comparison& comparison) = 0;
  // For each call, these values as they are where they are defined, uncompiled. Empty if the graph
  // does not run, or if one of them cannot be an input.
  virtual absl::StatusOr<std::vector<OpenCall>> Evaluate(const Case& c,
                                                         const std::vector<std::string>& names) = 0;
  // The target's own edits, which may need to know its ops: how many it has, and the graph after
  // the one with this number.
  virtual absl::StatusOr<std::pair<int, std::optional<OpenGraph>>> Simplify(const Case& c,
                                                                            int number) = 0;
  // A file with one of the extensions in Description::reads. Each of `dims` is NAME=N.
  virtual absl::StatusOr<Case> Read(const std::string& path,
                                    const std::vector<std::string>& dims) = 0;
  // The text of such a file, with the case's inputs in their order.
  virtual absl::StatusOr<std::string> Write(const Case& c) = 0;

  // As Target's.
  virtual absl::StatusOr<std::string> Dump(const Case& c, const Comparison& comparison,
                                           const Culprit& pass) = 0;
  virtual absl::StatusOr<Script> WriteScript(const Case& c, const Comparison& comparison) = 0;
};

bool TakesOpenGraphs(const Oracle& oracle);

// Under the oracle that the case names.
absl::StatusOr<Verdict> CheckOpen(const Case& c, Target& target);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_OPEN_GRAPHS_H_
