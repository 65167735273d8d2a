// A case is data. A setting that can name a file, a program or code takes effect only if the user
// gives it too.

#ifndef LOCKSTEP_HARNESS_TARGET_CASE_SETTINGS_H_
#define LOCKSTEP_HARNESS_TARGET_CASE_SETTINGS_H_

#include "harness/target/outside.h"

namespace lockstep {

// Those of `settings` that a case cannot give by itself. `outside` is null for Lockstep's compiler.
// This opens no file, so it comes before Target::Normalize, which may.
Settings NeedingConsent(const Settings& settings, const OutsideTarget* outside);

// An error that names the flags to pass, if the case holds such settings and `given` does not.
// `overriding` are those that take the place of the case's own, which are then not used.
absl::Status CheckConsent(const Conditions& conditions, const Settings& given,
                          const Settings& overriding, const OutsideTarget* outside);

// The case without the places of this machine's log and cache, so that it replays on another.
Case WithoutLocalPaths(Case c);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_TARGET_CASE_SETTINGS_H_
