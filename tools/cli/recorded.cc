#include "tools/cli/recorded.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "compiler/base/files.h"
#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "harness/target/case_settings.h"
#include "harness/triage/recurrence.h"
#include "tools/cli/models.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

// An adapter is the same in another checkout, but not with other arguments.
std::vector<std::string> IdentityOf(const std::string& target) {
  if (target.empty()) return {kLockstepTarget};
  std::vector<std::string> words = Split(absl::StripPrefix(target, "cmd:"), ' ');
  std::ranges::transform(words, words.begin(), FileNameOf);
  return words;
}

// A file may have been moved, or mended.
bool IsSame(const Preload& a, const Preload& b) {
  return a.fingerprint == b.fingerprint || FileNameOf(a.path) == FileNameOf(b.path);
}

std::string InSettings(const Conditions& replayed, const Conditions& recorded,
                       const Target& target) {
  Settings now = SettingsOf(WithoutLocalPaths(replayed, target));
  Settings then = SettingsOf(WithoutLocalPaths(recorded, target));
  // Normalizing would open a file that the case names, even where a flag has replaced it.
  if (NeedingConsent(then, target).empty()) then = target.Normalize(then).value_or(then);
  // Taking every planted fault out stands for mending the compiler.
  if (replayed.inject.empty()) then.erase("inject");
  for (const TargetSetting& setting : target.Describe().settings) {
    for (Settings* side : {&now, &then}) side->emplace(setting.name, setting.fallback);
  }
  for (const auto& [name, value] : With(now, then)) {
    if (now[name] != then[name])
      return absl::StrCat("it was found with ", name, "=", Quoted(then[name]), ", not ",
                          Quoted(now[name]));
  }
  return "";
}

std::string InLimits(const Flags& flags, const Failure& failure, const FoundWith& run) {
  const auto lacks = [](const char* flag, const std::string& limit) {
    return limit.empty() ? absl::StrCat("it needs the ", flag, " that it was found with")
                         : absl::StrCat("it was found with ", flag, " ", limit);
  };
  if (failure.kind == Failure::Kind::kHang &&
      (flags.timeout.empty() ||
       ParseSeconds(flags.timeout, 0).value_or(0) > ParseSeconds(run.timeout, 1e18).value_or(0)))
    return lacks("--timeout", run.timeout);
  if (failure.kind == Failure::Kind::kOutOfMemory &&
      (flags.memory.empty() ||
       ParseBytes(flags.memory, 0).value_or(0) > ParseBytes(run.memory, INT64_MAX).value_or(0)))
    return lacks("--memory", run.memory);
  return "";
}

}  // namespace

std::optional<Tolerance> ToleranceIn(const Flags& flags, std::optional<Tolerance> held) {
  if (!flags.rtol && !flags.atol) return held;
  const Tolerance base = held.value_or(Tolerance());
  return Tolerance{flags.rtol.value_or(base.relative), flags.atol.value_or(base.absolute)};
}

absl::StatusOr<std::vector<Preload>> PreloadsIn(const Flags& flags) {
  std::vector<Preload> preloads;
  for (const std::string& path : flags.preloads) {
    LS_ASSIGN_OR_RETURN(const std::string content, ReadFile(path));
    preloads.push_back({AbsolutePath(path), Fingerprint(content)});
  }
  return preloads;
}

absl::Status RecordFlags(const Flags& flags, const Target& target, Conditions& conditions) {
  conditions.tolerance = ToleranceIn(flags, conditions.tolerance);
  if (conditions.tolerance && target.Describe().exact)
    return Invalid("a 'tolerance' line is", kNeedsNoTolerance);
  LS_ASSIGN_OR_RETURN(conditions.preloads, PreloadsIn(flags));
  return absl::OkStatus();
}

FoundWith WhatRunUsed(const FuzzRun& run) {
  const std::vector<std::string> words = Totals(run).replay_flags;
  const Flags limits = WithLimitsOfRun({}, words);
  FoundWith used = {.timeout = limits.timeout, .memory = limits.memory};
  for (const std::string& fingerprint : run.spec.preloaded)
    used.preloads.push_back({"FILE.py", fingerprint});
  for (size_t i = 0, next = 0; i + 1 < words.size() && next < used.preloads.size(); i += 2) {
    if (words[i] == "--preload") used.preloads[next++].path = words[i + 1];
  }
  return used;
}

Departure DepartureInPreloads(const std::vector<Preload>& given,
                              const std::vector<Preload>& needed) {
  if (std::ranges::is_permutation(given, needed, IsSame)) return {};
  if (needed.empty()) return {"it was found without --preload"};
  std::string what = "it was found with";
  for (const Preload& preload : needed) what += " --preload " + ShellQuoted(preload.path);
  return {what, given.size() < needed.size()};
}

Departure DepartureOf(const Conditions& replayed, const Flags& flags, const Target& target,
                      const Conditions& recorded, const FoundWith& run) {
  if (IdentityOf(replayed.target) != IdentityOf(recorded.target))
    return {"it was found with --target " +
            ShellQuoted(recorded.target.empty() ? kLockstepTarget : recorded.target)};
  if (Departure departure = DepartureInPreloads(
          replayed.preloads, recorded.preloads.empty() ? run.preloads : recorded.preloads);
      !departure.what.empty())
    return departure;
  if (!flags.oracles.empty() && std::ranges::count(flags.oracles, recorded.oracle) == 0)
    return {"it was found by the oracle " + recorded.oracle};
  if (!flags.inputs.empty()) return {"it was found with other inputs"};
  if (replayed.tolerance != recorded.tolerance)
    return {"it was found with " +
            (recorded.tolerance ? ToString(*recorded.tolerance) : "no --rtol or --atol")};
  if (std::string what = InSettings(replayed, recorded, target); !what.empty()) return {what};
  return {InLimits(flags, recorded.failure, run)};
}

}  // namespace lockstep
