#include "compiler/runtime/cpu_device.h"

#include <cstdlib>
#include <cstring>

namespace lockstep {

CpuDevice::CpuMemory::~CpuMemory() { std::free(reinterpret_cast<void*>(address)); }

absl::StatusOr<std::unique_ptr<Memory>> CpuDevice::Allocate(int64_t bytes) {
  LS_RETURN_IF_ERROR(CheckFitsInMemory(track_defined_ ? 2 * bytes : bytes));
  auto memory = std::make_unique<CpuMemory>();
  memory->address = reinterpret_cast<uint64_t>(std::aligned_alloc(128, bytes / 128 * 128 + 128));
  if (memory->address == 0)
    return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", bytes, " bytes"));
  if (track_defined_) memory->defined.resize(bytes + 1);
  return memory;
}

absl::Status CpuDevice::Upload(Span to, const void* from) {
  std::memcpy(Bytes(to), from, to.bytes);
  if (track_defined_) std::memset(Defined(to), 1, to.bytes);
  return absl::OkStatus();
}

absl::Status CpuDevice::Download(Span from, void* to) {
  if (track_defined_ && std::memchr(Defined(from), 0, from.bytes) != nullptr)
    return Internal("sim: uninitialised read: by the host");
  std::memcpy(to, Bytes(from), from.bytes);
  return absl::OkStatus();
}

absl::Status CpuDevice::Poison(Span span) {
  if (recording_) {
    recording_->push_back([this, span] { return Poison(span); });
    return absl::OkStatus();
  }
  std::memset(Bytes(span), 0xff, span.bytes);
  if (track_defined_) std::memset(Defined(span), 0, span.bytes);
  return absl::OkStatus();
}

absl::StatusOr<Action> CpuDevice::Capture(const Action& body) {
  recording_.emplace();
  const absl::Status status = body();
  std::vector<Action> recorded = *std::exchange(recording_, std::nullopt);
  LS_RETURN_IF_ERROR(status);
  return [recorded = std::move(recorded)] {
    for (const Action& action : recorded) LS_RETURN_IF_ERROR(action());
    return absl::OkStatus();
  };
}

Launcher CpuDevice::Capturable(Launcher launch) {
  return [this, launch = std::move(launch)](const std::vector<Span>& arguments) {
    if (!recording_) return launch(arguments);
    recording_->push_back(std::bind_front(launch, arguments));
    return absl::OkStatus();
  };
}

}  // namespace lockstep
