#include "harness/target/outside.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "compiler/base/names.h"

namespace lockstep {

const Comparison* OutsideTarget::FindComparison(const std::string& name) const {
  const std::vector<Comparison>& all = capabilities().comparisons;
  const auto found = std::ranges::find(all, name, &Comparison::name);
  return found == all.end() ? nullptr : &*found;
}

std::string OutsideTarget::ValueOf(const Settings& given, const std::string& name) const {
  if (given.contains(name)) return given.at(name);
  const auto known = std::ranges::find(settings(), name, &TargetSetting::name);
  return known == settings().end() ? "" : known->fallback;
}

std::string OutsideTarget::Unmet(const Comparison& comparison, const Settings& given) const {
  for (const auto& [name, value] : comparison.only_with) {
    if (ValueOf(given, name) != value) return absl::StrCat(name, "=", value);
  }
  return "";
}

absl::StatusOr<Settings> OutsideTarget::Normalize(const Settings& given) const {
  Settings normal = given;
  for (auto& [name, value] : normal) {
    if (name == kDisable) continue;
    const auto setting = std::ranges::find(settings(), name, &TargetSetting::name);
    if (setting == settings().end()) {
      std::vector<std::string> names = {kDisable};
      for (const TargetSetting& known : settings()) names.push_back(known.name);
      return Invalid(capabilities().name, " has no setting ", Quoted(name),
                     DidYouMean(name, names));
    }
    const std::vector<std::string>& allowed = setting->samples;
    if (allowed.empty() || std::ranges::count(allowed, value) > 0) continue;
    if (std::ranges::count(allowed, absl::AsciiStrToLower(value)) == 0)
      return Invalid("in ", capabilities().name, ", ", name, " is one of ", Join(allowed), ", not ",
                     Quoted(value));
    absl::AsciiStrToLower(&value);
  }
  return normal;
}

}  // namespace lockstep
