// The sites of Lockstep's own compiler, which its gate refuses.

#ifndef LOCKSTEP_HARNESS_LOCKSTEP_ANATOMY_H_
#define LOCKSTEP_HARNESS_LOCKSTEP_ANATOMY_H_

#include "harness/bisect/anatomy.h"

namespace lockstep {

class GateAnatomy : public Anatomy {
 public:
  std::string setting() const override { return "gate"; }
  bool subsystems_hide_each_other() const override { return false; }

  std::string Only(const std::string& given, const std::string& scope,
                   const std::vector<std::string>& sites) const override;
  std::string Without(const std::string& given, const Culprit& culprit) const override;
  absl::StatusOr<SiteFilter> Within(const std::string& given,
                                    const std::string& scope) const override;
  std::vector<std::string> InOrder(std::vector<std::string> sites) const override;
  Culprit CulpritAt(const std::string& site) const override;
  std::string Workaround(const Culprit& culprit) const override;
  std::string OnlyPassesOf(const std::vector<std::string>& sites) const override;

  // The last site that a failure needs is not always the wrong one. An earlier site may have broken
  // the program in a way that shows only under a later choice, or every site may be right and lead
  // mandatory code astray. So the sites are allowed one after another, and the culprit is the one
  // with which the program turns from right to wrong.
  absl::StatusOr<Attribution> Attribute(const Cause& cause, const Experiments& experiments,
                                        const FailsOtherwise& fails_otherwise) const override;

  static Environment VariablesFor(const std::string& folder);
  absl::StatusOr<Environment> Steer(const std::string& folder, const std::string& pattern,
                                    const Settings& changes, const Culprit* shown) const override;
  absl::Status CheckSteerable(const std::string& name, const std::string& value) const override;
  std::vector<LoggedIr> IrLeftIn(const std::string& folder) const override;
  std::string steering_advice() const override {
    return "it must take its config from ConfigFromEnvironment";
  }
  // Finds the first stop at which the test fails already, and blames that stage, or code generation
  // if there is none.
  absl::Status BlameMandatory(const Experiments& experiments, bool assume_deterministic,
                              const std::string& gate, Bisection& result) const override;
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_LOCKSTEP_ANATOMY_H_
