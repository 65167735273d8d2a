#include "harness/target/case_settings.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "compiler/base/names.h"
#include "compiler/base/shell.h"

namespace lockstep {
namespace {

bool OwnNeedsConsent(const std::string& name, const std::string& value) {
  if (name == "gate")
    return std::ranges::any_of(Split(value), [](const std::string& t) { return t[0] == '@'; });
  return !value.empty() && (name == "gpu_library" || name == "site_log" || name == "cache_dir");
}

bool IsNumberOrFlag(const std::string& value) {
  const std::string word = absl::AsciiStrToLower(value);
  double number = 0;
  return word == "true" || word == "false" || word == "none" || absl::SimpleAtod(word, &number);
}

bool OutsideNeedsConsent(const std::string& name, const std::string& value,
                         const OutsideTarget& target) {
  const auto setting = std::ranges::find(target.settings(), name, &TargetSetting::name);
  // Normalize refuses a name that is not known, and a value that is not among the choices.
  if (setting == target.settings().end() || value == setting->fallback) return false;
  const auto& declared = target.capabilities().case_values;
  if (const auto values = declared.find(name); values != declared.end())
    return !values->second.any && std::ranges::count(values->second.listed, value) == 0;
  return setting->samples.empty() && !(IsNumberOrFlag(setting->fallback) && IsNumberOrFlag(value));
}

}  // namespace

Settings NeedingConsent(const Settings& settings, const OutsideTarget* outside) {
  Settings needing;
  for (const auto& [name, value] : settings) {
    if (outside != nullptr ? OutsideNeedsConsent(name, value, *outside)
                           : OwnNeedsConsent(name, value))
      needing[name] = value;
  }
  return needing;
}

absl::Status CheckConsent(const Conditions& conditions, const Settings& given,
                          const Settings& overriding, const OutsideTarget* outside) {
  Settings used = SettingsOf(conditions);
  for (const auto& [name, value] : overriding) used.erase(name);
  std::vector<std::string> flags;
  for (const Settings& settings : {used, conditions.vary}) {
    for (const auto& [name, value] : NeedingConsent(settings, outside)) {
      if (!given.contains(name) || given.at(name) != value)
        flags.push_back("--set " + ShellQuoted(name + "=" + value));
    }
  }
  if (flags.empty()) return absl::OkStatus();
  return Invalid("a case cannot choose a file, a program or code by itself. To allow it, say ",
                 Join(flags, " "));
}

Case WithoutLocalPaths(Case c) {
  if (!c.conditions.target.empty() && c.conditions.target != "lockstep") return c;
  for (const char* name : {"site_log", "cache_dir"}) c.conditions.settings.erase(name);
  return c;
}

}  // namespace lockstep
