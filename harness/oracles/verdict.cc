#include "harness/oracles/verdict.h"

#include "absl/strings/ascii.h"
#include "compiler/base/names.h"

namespace lockstep {
namespace {

constexpr size_t kMostReasonBytes = 80;

// The reasons are counted, so there must be few.
Verdict SkipFor(const char* prefix, absl::string_view message) {
  std::string reason(
      message.substr(0, std::min(message.find_first_of("\n'\"([{"), kMostReasonBytes)));
  std::erase_if(reason, absl::ascii_isdigit);
  return Verdict::Skip(prefix + Join(Split(reason, ' '), " "), std::string(message));
}

}  // namespace

Verdict Verdict::Unsupported(absl::string_view message) {
  return SkipFor("unsupported: ", message);
}

Verdict Verdict::NoEffect(absl::string_view why) {
  Verdict verdict = SkipFor("no effect: ", why);
  verdict.no_effect = true;
  return verdict;
}

}  // namespace lockstep
