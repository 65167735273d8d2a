// The compiler's settings, as a value. compiler/config/settings.def declares them.

#ifndef LOCKSTEP_COMPILER_CONFIG_CONFIG_H_
#define LOCKSTEP_COMPILER_CONFIG_CONFIG_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "compiler/base/status.h"

namespace lockstep {

using NameList = std::vector<std::string>;

struct Config {
#define LS_SETTING(type, name, fallback, scope, values, samples, help) type name = fallback;
#include "compiler/config/settings.def"
#undef LS_SETTING

  // From text as a user types it. Booleans are 1/0, true/false or on/off; lists have commas.
  absl::Status Set(absl::string_view name, absl::string_view value);

  bool operator==(const Config&) const = default;

  template <typename Archive>
  void Fields(Archive& archive) {
#define LS_SETTING(type, name, fallback, scope, values, samples, help) archive(name);
#include "compiler/config/settings.def"
#undef LS_SETTING
  }
};

struct Setting {
  enum class Type : uint8_t { kBool, kInt, kText, kList };
  enum class Scope : uint8_t { kCode, kProcess };

  std::string name;
  Type type;
  Scope scope;
  std::string values;
  // Values other than the default that any graph can be compiled under. Empty for a setting that
  // says where and how to compile, which its own oracle varies.
  std::vector<std::string> samples;
  std::string help;
  std::string (*get)(const Config&);
  absl::Status (*parse)(absl::string_view, Config&);

  std::string variable() const;
};

const std::vector<Setting>& AllSettings();

// The config with each kProcess setting at its default.
Config CodeSettings(Config config);

// The settings in which two configs differ.
std::vector<const Setting*> Differences(const Config& a, const Config& b);

// The text of each setting that has a LOCKSTEP_ variable in this process's environment.
std::map<std::string, std::string> SettingsInEnvironment();

// The defaults, overridden by those variables. This is the library's only look at them, and a
// program that starts from it can be bisected.
absl::StatusOr<Config> ConfigFromEnvironment();

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_CONFIG_CONFIG_H_
