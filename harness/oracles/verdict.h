// What checking a case with one oracle gives.

#ifndef LOCKSTEP_HARNESS_ORACLES_VERDICT_H_
#define LOCKSTEP_HARNESS_ORACLES_VERDICT_H_

#include <string>
#include <vector>

#include "compiler/base/status.h"

namespace lockstep {

struct Verdict {
  enum class Kind : uint8_t { kPass, kFail, kSkip };

  Kind kind = Kind::kPass;
  // How it failed, or why it was skipped. It holds no name, shape or value of the case.
  std::string signature;
  std::string detail;  // For people.

  bool failed() const { return kind == Kind::kFail; }
  bool passed() const { return kind == Kind::kPass; }
  static Verdict Fail(std::string signature, std::string detail) {
    return {Kind::kFail, std::move(signature), std::move(detail)};
  }
  static Verdict Skip(std::string reason) { return {Kind::kSkip, std::move(reason)}; }

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(kind, signature, detail);
  }
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_VERDICT_H_
