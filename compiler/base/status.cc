#include "compiler/base/status.h"

#include <cstdio>
#include <cstdlib>

namespace lockstep {

void CheckFailed(const char* file, int line, const char* condition) {
  std::fprintf(stderr, "%s:%d: check failed: %s\n", file, line, condition);
  std::abort();
}

constexpr char kPastLimit[] = "lockstep/past_limit";

absl::Status PastLimit(absl::string_view message) {
  absl::Status status = Invalid(message);
  status.SetPayload(kPastLimit, {});
  return status;
}

bool IsPastLimit(const absl::Status& status) { return status.GetPayload(kPastLimit).has_value(); }

absl::Status Annotate(const absl::Status& status, absl::string_view context) {
  if (status.ok()) return status;
  absl::Status annotated(status.code(), absl::StrCat(context, ": ", status.message()));
  status.ForEachPayload(
      [&](absl::string_view key, const absl::Cord& value) { annotated.SetPayload(key, value); });
  return annotated;
}

}  // namespace lockstep
