// What passes between a compiler and its workers: frames, jobs and modules.

#include "compiler/base/wire.h"
#include "compiler/process/frame.h"
#include "compiler/workers/job.h"

namespace lockstep {
namespace {

template <typename T>
void CheckRoundTrip(const absl::StatusOr<T>& decoded) {
  if (!decoded.ok()) return;
  const std::string bytes = Encode(*decoded);
  const absl::StatusOr<T> again = Decode<T>(bytes);
  LS_CHECK(again.ok() && Encode(*again) == bytes);
}

void CheckFraming(const std::string& bytes) {
  std::string foreign = bytes;
  TakeFrame(foreign).IgnoreError();
  std::string whole = Frame(bytes), torn = whole.substr(0, whole.size() - 1), damaged = whole;
  damaged[bytes.empty() ? 0 : static_cast<unsigned char>(bytes[0]) % damaged.size()] ^= 1;
  LS_CHECK(TakeFrame(whole).value() == bytes && whole.empty());
  LS_CHECK(!TakeFrame(torn).value().has_value());
  LS_CHECK(!TakeFrame(damaged).value_or(std::nullopt).has_value());
}

}  // namespace
}  // namespace lockstep

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  lockstep::CheckFraming({data, size});
  lockstep::CheckRoundTrip(lockstep::Decode<lockstep::Job>({data, size}));
  lockstep::CheckRoundTrip(lockstep::DecodeResult<lockstep::Module>({data, size}));
  return 0;
}
