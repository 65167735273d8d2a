#include "harness/target/description.h"

#include <algorithm>

namespace lockstep {

const TargetSetting* Description::FindSetting(const std::string& name) const {
  const auto found = std::ranges::find(settings, name, &TargetSetting::name);
  return found == settings.end() ? nullptr : &*found;
}

std::string Description::ValueOf(const Settings& given, const std::string& name) const {
  if (const auto found = given.find(name); found != given.end()) return found->second;
  const TargetSetting* setting = FindSetting(name);
  return setting == nullptr ? "" : setting->fallback;
}

std::string Description::Unmet(const Settings& needed, const Settings& given) const {
  for (const auto& [setting, value] : needed) {
    if (ValueOf(given, setting) != value) return absl::StrCat(setting, "=", value);
  }
  return "";
}

const Comparison& Description::Primary() const {
  return *std::ranges::min_element(comparisons, {}, [](const Comparison& c) {
    return std::tuple(c.once, !c.actual.settings.empty(), c.bitwise, c.period != 1);
  });
}

bool Description::Takes(const OpDef& op) const {
  if (op.kind == OpKind::kForeign) return takes_onnx;
  return op.is_leaf() || ops.empty() ||
         std::ranges::any_of(ops, [&](const std::string& name) { return NamesOp(name, op); });
}

Settings RandomSettings(const std::vector<TargetSetting>& settings, Choices& choices, int one_in) {
  Settings drawn;
  for (const TargetSetting& setting : settings) {
    if (!setting.samples.empty() && choices.OneIn(one_in))
      drawn[setting.name] = choices.Pick(setting.samples);
  }
  return drawn;
}

Settings Except(Settings settings, const Settings& given) {
  for (const auto& [name, value] : given) settings.erase(name);
  return settings;
}

}  // namespace lockstep
