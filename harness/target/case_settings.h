// A case is data. A setting that can name a file, a program or code takes effect only if the user
// gives it too.

#ifndef LOCKSTEP_HARNESS_TARGET_CASE_SETTINGS_H_
#define LOCKSTEP_HARNESS_TARGET_CASE_SETTINGS_H_

#include "harness/target/target.h"

namespace lockstep {

// Those of `settings` that a case cannot give by itself. This opens no file, so it comes before
// Target::Normalize, which may.
Settings NeedingConsent(const Settings& settings, const Target& target);

// An error that names the flags to pass, if the case holds such settings and `given` does not.
// `overriding` are those that take the place of the case's own, which are then not used.
absl::Status CheckConsent(const Conditions& conditions, const Settings& given,
                          const Settings& overriding, const Target& target);

// Without the places of this machine's logs and caches, so that a case replays on another.
Conditions WithoutLocalPaths(Conditions conditions, const Target& target);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_TARGET_CASE_SETTINGS_H_
