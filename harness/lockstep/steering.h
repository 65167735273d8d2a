// Checks the two ways in which users steer Lockstep's compiler: gate patterns and custom passes.
// `name` is the graph's in sites. A breach is an Internal error.

#ifndef LOCKSTEP_HARNESS_LOCKSTEP_STEERING_H_
#define LOCKSTEP_HARNESS_LOCKSTEP_STEERING_H_

#include <string>

#include "compiler/compiler.h"

namespace lockstep {

// Each pattern that a bisection could make of this compile must be accepted and obeyed. So must any
// glob that matches a site, and a misspelt one must be refused with the word that is wrong. A
// pass that is allowed a change must make one, and no two steps of a plan may share a name.
absl::Status CheckGateIsObeyed(const CompilerOptions& options, const Graph& graph,
                               const std::string& name);

// The same options, with a pass in each phase that changes the graph and none of its results.
CompilerOptions WithIdlePasses(CompilerOptions options);

// A custom pass that fails, or changes the graph without asking the gate, must end the compile.
absl::Status CheckPassesMustAsk(CompilerOptions options, const Graph& graph,
                                const std::string& name);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_LOCKSTEP_STEERING_H_
