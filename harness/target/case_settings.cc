#include "harness/target/case_settings.h"

#include "compiler/base/names.h"
#include "compiler/base/shell.h"

namespace lockstep {

Settings NeedingConsent(const Settings& settings, const Target& target) {
  Settings needing = settings;
  std::erase_if(needing, [&](const auto& s) { return !target.NeedsConsent(s.first, s.second); });
  return needing;
}

absl::Status CheckConsent(const Conditions& conditions, const Settings& given,
                          const Settings& overriding, const Target& target) {
  Settings used = SettingsOf(conditions);
  for (const auto& [name, value] : overriding) used.erase(name);
  std::vector<std::string> flags;
  for (const Settings& settings : {used, conditions.vary}) {
    for (const auto& [name, value] : NeedingConsent(settings, target)) {
      if (!given.contains(name) || given.at(name) != value)
        flags.push_back("--set " + ShellQuoted(name + "=" + value));
    }
  }
  if (flags.empty()) return absl::OkStatus();
  return Invalid("a case cannot choose a file, a program or code by itself. To allow it, say ",
                 Join(flags, " "));
}

Conditions WithoutLocalPaths(Conditions conditions, const Target& target) {
  for (const TargetSetting& setting : target.Describe().settings) {
    if (setting.local) conditions.settings.erase(setting.name);
  }
  return conditions;
}

}  // namespace lockstep
