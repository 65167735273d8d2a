// How a check failed, without any name, shape or value of its case.

#ifndef LOCKSTEP_HARNESS_CASE_FAILURE_H_
#define LOCKSTEP_HARNESS_CASE_FAILURE_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace lockstep {

struct Failure {
  enum class Kind : uint8_t {
    kNone,
    kCrash,
    kOutOfMemory,
    kHang,
    kError,
    kWrongValue,  // Beyond what rounding explains.
    kWrongBits,   // Where they are promised.
    kWrongStage,
    kNotAsExpected,
    kWrongType,
    kWrongStrides,
    kWrongAliasing,
    kWrongResults,
    kOtherSettings,
    kOtherCode,
    kSignOfZero,
    kRounding,
  };

  Kind kind = Kind::kNone;
  // What tells it from others of its kind: the signal, the gist of the error, the stage.
  std::string what;
  bool flaky = false;  // Some replay has passed.

  // An error whose message begins with where it arose, as in "sim: race: thread 3 ...".
  static Failure OfError(absl::string_view message);
  // The inverse of signature(). Any text is some failure.
  static Failure Parse(absl::string_view signature);

  // As cases, runs and suppressions have it: "crash: SIGFPE", "flaky: wrong value".
  std::string signature() const;
  // The kind in the words of a report, which has fewer, and its place among those.
  const char* label() const;
  int rank() const;

  bool of_values() const {
    return kind == Kind::kWrongValue || kind == Kind::kSignOfZero || kind == Kind::kRounding;
  }
  explicit operator bool() const { return kind != Kind::kNone; }
  bool operator==(const Failure&) const = default;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(kind, what, flaky);
  }
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CASE_FAILURE_H_
