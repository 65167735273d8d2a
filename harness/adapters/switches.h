// The switches of a compiler behind an adapter, as sites. Each is "subsystem/pass".

#ifndef LOCKSTEP_HARNESS_ADAPTERS_SWITCHES_H_
#define LOCKSTEP_HARNESS_ADAPTERS_SWITCHES_H_

#include "harness/bisect/anatomy.h"
#include "harness/target/description.h"

namespace lockstep {

// The setting that turns switches off: "subsystem/pass" or "subsystem/*", with commas between them.
// A later "+subsystem/pass" turns one on again.
inline constexpr char kDisable[] = "disable";

class SwitchAnatomy : public Anatomy {
 public:
  std::vector<std::string> subsystems;  // In the order in which to suspect them, if that is known.
  Environment program_environment;      // What makes a program answer the switches.
  // The rungs that variables can put a program on, from one that compiles nothing. May be empty.
  std::vector<Rung> program_ladder;

  std::string setting() const override { return kDisable; }
  bool subsystems_hide_each_other() const override { return true; }

  std::string Only(const std::string& given, const std::string& scope,
                   const std::vector<std::string>& sites) const override;
  std::string Without(const std::string& given, const Culprit& culprit) const override;
  absl::StatusOr<SiteFilter> Within(const std::string& given,
                                    const std::string& scope) const override;
  std::vector<std::string> InOrder(std::vector<std::string> sites) const override;
  Culprit CulpritAt(const std::string& site) const override;
  std::string OnlyPassesOf(const std::vector<std::string>& sites) const override;

  absl::StatusOr<Environment> Steer(const std::string& folder, const std::string& pattern,
                                    const Settings& changes, const Culprit* shown) const override;
  absl::Status CheckSteerable(const std::string& name, const std::string& value) const override;
  std::vector<LoggedIr> IrLeftIn(const std::string& folder) const override;
  std::string steering_advice() const override;
  absl::Status BlameMandatory(const Experiments& experiments, bool assume_deterministic,
                              const std::string& pattern, Bisection& result) const override;
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ADAPTERS_SWITCHES_H_
