#include "harness/target/target.h"

namespace lockstep {

Settings SettingsOf(const Conditions& conditions) {
  Settings settings = conditions.settings;
  if (!conditions.backend.empty()) settings["backend"] = conditions.backend;
  if (!conditions.gate.empty()) settings["gate"] = conditions.gate;
  if (!conditions.inject.empty()) settings["inject"] = conditions.inject;
  return settings;
}

Settings With(Settings settings, const Settings& changes) {
  for (const auto& [name, value] : changes) settings[name] = value;
  return settings;
}

std::vector<Tensor> Flatten(const RunResult& result) {
  std::vector<Tensor> all = result.outputs;
  all.insert(all.end(), result.mutated.begin(), result.mutated.end());
  all.insert(all.end(), result.gradients.begin(), result.gradients.end());
  return all;
}

}  // namespace lockstep
