// Compares a device's matrix unit with Lockstep's model of it, sum by sum and in f32.

#ifndef LOCKSTEP_COMPILER_UNIT_PROBE_H_
#define LOCKSTEP_COMPILER_UNIT_PROBE_H_

#include <string>
#include <vector>

#include "compiler/compiler.h"

namespace lockstep {

struct UnitProbe {
  std::string name;  // The dtype, and the kind of numbers.
  int64_t sums = 0, differing = 0;
  std::string first;  // The operands and both results of the first sum that differs.
};

// Runs the unit that the compiler's settings name, and holds it to `model`. The first kind of
// numbers has exact sums, so a difference there lies in the kernel and not in the rounding.
absl::StatusOr<std::vector<UnitProbe>> ProbeMatrixUnit(Compiler& compiler, MatrixUnit model);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_UNIT_PROBE_H_
