// The subsystems and passes that gate sites belong to. A Gate cannot be opened for any other, so no
// decision is out of a bisection's reach.

#ifndef LOCKSTEP_COMPILER_GATE_PASSES_H_
#define LOCKSTEP_COMPILER_GATE_PASSES_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace lockstep {

struct PassInfo {
  std::string subsystem;
  std::string name;
  std::string help;
  // The decisions that it asks about. Empty for mandatory code.
  std::vector<std::string> rules;
  // The assignment that turns it off, if there is a setting for that.
  std::string off;
};

// In the order in which they run. The rules of a pattern pass are listed with its patterns.
const std::vector<PassInfo>& BuiltinPasses();

// Null if there is none.
const PassInfo* FindPass(absl::string_view name);

// The pass whose IR shows what this one decided.
std::string ShownBy(const std::string& pass);

// In the order in which they first run.
std::vector<std::string> Subsystems();

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_GATE_PASSES_H_
