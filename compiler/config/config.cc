#include "compiler/config/config.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "compiler/base/names.h"

namespace lockstep {
namespace {

absl::Status Parse(absl::string_view text, bool& value) {
  const std::string word = absl::AsciiStrToLower(text);
  value = word == "1" || word == "true" || word == "on";
  if (value || word == "0" || word == "false" || word == "off") return absl::OkStatus();
  return Invalid("takes 1/0, true/false or on/off");
}

absl::Status Parse(absl::string_view text, int64_t& value) {
  return absl::SimpleAtoi(text, &value) ? absl::OkStatus() : Invalid("takes a whole number");
}

absl::Status Parse(absl::string_view text, std::string& value) {
  value = std::string(text);
  return absl::OkStatus();
}

// Also takes a list as Python or JSON writes it.
absl::Status Parse(absl::string_view text, NameList& value) {
  std::string plain(text);
  std::erase_if(plain, [](char c) { return c == '[' || c == ']' || c == '"' || c == '\''; });
  value = Split(plain);
  return absl::OkStatus();
}

std::string Format(bool value) { return value ? "true" : "false"; }
std::string Format(int64_t value) { return absl::StrCat(value); }
std::string Format(const std::string& value) { return value; }
std::string Format(const NameList& value) { return Join(value, ","); }

Setting::Type TypeOf(bool) { return Setting::Type::kBool; }
Setting::Type TypeOf(int64_t) { return Setting::Type::kInt; }
Setting::Type TypeOf(const std::string&) { return Setting::Type::kText; }
Setting::Type TypeOf(const NameList&) { return Setting::Type::kList; }

absl::Status CheckValue(const Setting& setting, const std::string& value) {
  if (setting.values.empty()) return absl::OkStatus();
  if (const size_t dots = setting.values.find(".."); dots != std::string::npos) {
    const int64_t low = std::stoll(setting.values),
                  high = std::stoll(setting.values.substr(dots + 2));
    const int64_t number = std::stoll(value);
    return number >= low && number <= high ? absl::OkStatus()
                                           : Invalid("takes a number from ", low, " to ", high);
  }
  const std::vector<std::string> choices = Split(setting.values, '|');
  if (std::find(choices.begin(), choices.end(), value) != choices.end()) return absl::OkStatus();
  return Invalid("takes one of ", Join(choices));
}

// Other tools may have LOCKSTEP_ variables of their own, so only a near miss is an error.
absl::Status CheckForMisspeltVariables() {
  std::vector<std::string> known;
  for (const Setting& setting : AllSettings()) known.push_back(absl::AsciiStrToUpper(setting.name));
  for (char** entry = environ; *entry != nullptr; ++entry) {
    absl::string_view name = *entry;
    name = name.substr(0, name.find('='));
    if (!absl::ConsumePrefix(&name, "LOCKSTEP_") || std::ranges::count(known, name) > 0) continue;
    const std::string suggestion = DidYouMean(absl::AsciiStrToUpper(name), known);
    if (!suggestion.empty()) return Invalid("LOCKSTEP_", name, " names no setting", suggestion);
  }
  return absl::OkStatus();
}

Setting WithSamples(Setting setting, const std::string& samples) {
  if (samples == "-") return setting;
  const std::string& all = setting.type == Setting::Type::kBool ? "true|false" : setting.values;
  setting.samples = Split(samples.empty() ? all : samples, '|');
  std::erase(setting.samples, setting.get(Config()));
  LS_CHECK(!setting.samples.empty() && setting.samples[0].find("..") == std::string::npos);
  return setting;
}

}  // namespace

const std::vector<Setting>& AllSettings() {
  using enum Setting::Scope;
  static const auto* const settings = new std::vector<Setting>{
#define LS_SETTING(type, name, fallback, scope, values, samples, help)                 \
  WithSamples({#name,                                                                  \
               TypeOf(Config().name),                                                  \
               scope,                                                                  \
               values,                                                                 \
               {},                                                                     \
               help,                                                                   \
               [](const Config& c) { return Format(c.name); },                         \
               [](absl::string_view text, Config& c) { return Parse(text, c.name); }}, \
              samples),
#include "compiler/config/settings.def"
#undef LS_SETTING
  };
  return *settings;
}

std::string Setting::variable() const { return "LOCKSTEP_" + absl::AsciiStrToUpper(name); }

absl::Status Config::Set(absl::string_view name, absl::string_view value) {
  for (const Setting& setting : AllSettings()) {
    if (setting.name != name) continue;
    Config changed = *this;
    absl::Status status = setting.parse(absl::StripAsciiWhitespace(value), changed);
    if (status.ok()) status = CheckValue(setting, setting.get(changed));
    if (!status.ok()) return Invalid(name, " ", status.message(), ", not ", Quoted(value));
    *this = std::move(changed);
    return status;
  }
  std::vector<std::string> known;
  for (const Setting& setting : AllSettings()) known.push_back(setting.name);
  const std::string guess = DidYouMean(absl::AsciiStrToLower(name), known);
  return Invalid("unknown setting ", Quoted(name),
                 guess.empty() ? "; `lockstep config` lists them" : guess);
}

Config CodeSettings(Config config) {
  using enum Setting::Scope;
#define LS_SETTING(type, name, fallback, scope, values, samples, help) \
  if (scope == kProcess) config.name = fallback;
#include "compiler/config/settings.def"
#undef LS_SETTING
  return config;
}

std::vector<const Setting*> Differences(const Config& a, const Config& b) {
  std::vector<const Setting*> different;
  if (a == b) return different;
  for (const Setting& setting : AllSettings()) {
    if (setting.get(a) != setting.get(b)) different.push_back(&setting);
  }
  return different;
}

std::map<std::string, std::string> SettingsInEnvironment() {
  std::map<std::string, std::string> found;
  for (const Setting& setting : AllSettings()) {
    // As in a shell, an empty variable is an unset one.
    const char* value = std::getenv(setting.variable().c_str());
    if (value != nullptr && *value != 0) found[setting.name] = value;
  }
  return found;
}

absl::StatusOr<Config> ConfigFromEnvironment() {
  LS_RETURN_IF_ERROR(CheckForMisspeltVariables());
  Config config;
  for (const auto& [name, value] : SettingsInEnvironment()) {
    LS_RETURN_IF_ERROR(
        Annotate(config.Set(name, value), "LOCKSTEP_" + absl::AsciiStrToUpper(name)));
  }
  return config;
}

}  // namespace lockstep
