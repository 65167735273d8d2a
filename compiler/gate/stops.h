// The points short of machine code at which a compile can be stopped, with the gate term
// `stop=NAME`. What the passes have made by then is interpreted, so a program's own test can tell
// at which stage its results go wrong.

#ifndef LOCKSTEP_COMPILER_GATE_STOPS_H_
#define LOCKSTEP_COMPILER_GATE_STOPS_H_

#include <string>
#include <vector>

#include "compiler/gate/passes.h"

namespace lockstep {

// The stop before any pass.
inline constexpr char kSourceStop[] = "source";

struct Stop {
  // A built-in pass, or a phase, which ends with its custom passes.
  std::string name;
  std::string subsystem;
};

// In the order of the pipeline.
const std::vector<Stop>& Stops();

// The position in Stops() of the first at which this pass has run, or their count if there is none.
int StopAfter(absl::string_view subsystem, absl::string_view pass);

// -1 if there is none.
int StopNamed(absl::string_view name);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_GATE_STOPS_H_
