// The matrix units whose arithmetic Lockstep knows. docs/matrix-units.md defines it.

#ifndef LOCKSTEP_COMPILER_IR_MATRIX_UNIT_H_
#define LOCKSTEP_COMPILER_IR_MATRIX_UNIT_H_

#include <cstdint>
#include <string>

namespace lockstep {

enum class MatrixUnit : uint8_t { kNone, kSm90, kCdna3 };

inline const char* NameOf(MatrixUnit unit) {
  return unit == MatrixUnit::kSm90 ? "sm90" : unit == MatrixUnit::kCdna3 ? "cdna3" : "none";
}

// Of a name that a setting or an attribute has accepted.
inline MatrixUnit MatrixUnitNamed(const std::string& name) {
  for (MatrixUnit unit : {MatrixUnit::kSm90, MatrixUnit::kCdna3}) {
    if (name == NameOf(unit)) return unit;
  }
  return MatrixUnit::kNone;
}

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_IR_MATRIX_UNIT_H_
