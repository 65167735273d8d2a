// What a case records of the command line that found it, and whether a later one repeats that. A
// pass says that a finding is fixed only if it does.

#ifndef LOCKSTEP_TOOLS_CLI_RECORDED_H_
#define LOCKSTEP_TOOLS_CLI_RECORDED_H_

#include <optional>
#include <string>
#include <vector>

#include "harness/campaign/run.h"
#include "tools/cli/flags.h"

namespace lockstep {

// Ends an error that begins with what gave a tolerance.
inline constexpr char kNeedsNoTolerance[] =
    " for a target that promises no bits, such as --target inductor; Lockstep's own compiler is "
    "held to exact bits";

// --rtol and --atol, each on top of what a case holds.
std::optional<Tolerance> ToleranceIn(const Flags& flags, std::optional<Tolerance> held = {});

absl::StatusOr<std::vector<Preload>> PreloadsIn(const Flags& flags);

// Puts those two into a case that is about to be checked on `target`.
absl::Status RecordFlags(const Flags& flags, const Target& target, Conditions& conditions);

// What a run's findings were found with, and their cases may not hold.
struct FoundWith {
  std::vector<Preload> preloads;
  std::string timeout, memory;
};
FoundWith WhatRunUsed(const FuzzRun& run);

// How a replay differs from the check that gave a finding.
struct Departure {
  std::string what;  // Empty if it does not.
  // Whether the user left something out, and did not ask for something else in its place.
  bool omission = false;
};
Departure DepartureInPreloads(const std::vector<Preload>& given,
                              const std::vector<Preload>& needed);
Departure DepartureOf(const Conditions& replayed, const Flags& flags, const Target& target,
                      const Conditions& recorded, const FoundWith& run);

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_CLI_RECORDED_H_
