// Lockstep's own compiler as a target.

#ifndef LOCKSTEP_HARNESS_TARGET_LOCKSTEP_TARGET_H_
#define LOCKSTEP_HARNESS_TARGET_LOCKSTEP_TARGET_H_

#include <memory>

#include "compiler/compiler.h"
#include "harness/target/target.h"

namespace lockstep {

// `options` may add a program's own ops, passes and backend. Its config is not used: each run
// starts from the defaults, with the backend `sim`, poisoned memory and no cache unless it names a
// folder.
std::unique_ptr<Target> MakeLockstepTarget(CompilerOptions options = {});

// The target that a case or a run names, if it is built in, and otherwise null. No name is
// Lockstep.
std::unique_ptr<Target> BuiltInTarget(const std::string& name);

// The defaults with `settings` on top.
absl::StatusOr<Config> ConfigOf(const Settings& settings);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_TARGET_LOCKSTEP_TARGET_H_
