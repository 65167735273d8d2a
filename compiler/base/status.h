// Errors. Bad input and a failing environment are a Status; a broken invariant is a failed check.
//
// The status code says whose fault it is, and decides the command's exit code:
//   InvalidArgument, Unimplemented    the input is bad or unsupported
//   Unavailable, ResourceExhausted    the machine cannot do it
//   Internal                          the compiler went wrong, which the harness reports as a
//   finding

#ifndef LOCKSTEP_COMPILER_BASE_STATUS_H_
#define LOCKSTEP_COMPILER_BASE_STATUS_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define LS_RETURN_IF_ERROR(expression)                                            \
  do {                                                                            \
    if (absl::Status ls_status = (expression); !ls_status.ok()) return ls_status; \
  } while (false)

#define LS_PASTE_TOKENS(a, b) a##b
#define LS_PASTE(a, b) LS_PASTE_TOKENS(a, b)
#define LS_ASSIGN_OR_RETURN(target, ...)                                                  \
  auto LS_PASTE(ls_result, __LINE__) = (__VA_ARGS__);                                     \
  if (!LS_PASTE(ls_result, __LINE__).ok()) return LS_PASTE(ls_result, __LINE__).status(); \
  target = *std::move(LS_PASTE(ls_result, __LINE__))

// Stays on in optimised builds.
#define LS_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::lockstep::CheckFailed(__FILE__, __LINE__, #condition))

namespace lockstep {

[[noreturn]] void CheckFailed(const char* file, int line, const char* condition);

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status Unsupported(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status Unavailable(const Parts&... parts) {
  return absl::UnavailableError(absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status Internal(const Parts&... parts) {
  return absl::InternalError(absl::StrCat(parts...));
}

// Invalid in a user's own graph. A pass may also reach a limit from a valid one, through no fault.
absl::Status PastLimit(absl::string_view message);
bool IsPastLimit(const absl::Status& status);

// Puts "context: " before the message of an error.
absl::Status Annotate(const absl::Status& status, absl::string_view context);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_BASE_STATUS_H_
