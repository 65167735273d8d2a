// Planted faults: small, realistic slips in the compiler, each switched on by `--inject NAME`. They
// measure the harness, which must find, blame and reduce them without knowing which one is on.
// compiler/faults/catalogue.def lists them.

#ifndef LOCKSTEP_COMPILER_FAULTS_FAULT_H_
#define LOCKSTEP_COMPILER_FAULTS_FAULT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/base/status.h"

namespace lockstep {

enum class Fault : uint8_t {
  kNone,
#define LS_FAULT(Enumerator, name, subsystem, pass, description) k##Enumerator,
#include "compiler/faults/catalogue.def"
#undef LS_FAULT
};

struct FaultInfo {
  Fault fault;
  const char* name;
  // Where a right bisection points.
  const char* subsystem;
  const char* pass;
  const char* description;
};

const std::vector<FaultInfo>& AllFaults();

// "" and "none" mean no fault.
absl::StatusOr<Fault> FaultNamed(absl::string_view name);

// The faults that are switched on.
class Faults {
 public:
  Faults() = default;
  explicit Faults(Fault fault) { Add(fault); }
  // From names with commas between them.
  static absl::StatusOr<Faults> Parse(absl::string_view names);

  void Add(Fault fault) { bits_ |= fault == Fault::kNone ? 0 : Bit(fault); }
  bool operator()(Fault fault) const { return (bits_ & Bit(fault)) != 0; }

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(bits_);
  }

 private:
  static uint64_t Bit(Fault fault) { return uint64_t{1} << static_cast<int>(fault); }

  uint64_t bits_ = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_FAULTS_FAULT_H_
