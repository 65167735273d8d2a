// What sim and host share: memory in this process, and capture as a list of things to do.

#ifndef LOCKSTEP_COMPILER_RUNTIME_CPU_DEVICE_H_
#define LOCKSTEP_COMPILER_RUNTIME_CPU_DEVICE_H_

#include <optional>
#include <vector>

#include "compiler/runtime/device.h"

namespace lockstep {

class CpuDevice : public Device {
 public:
  struct CpuMemory : Memory {
    ~CpuMemory() override;
    std::vector<uint8_t> defined;  // For each byte, if the device tracks that.
  };

  CpuDevice(Toolchain toolchain, bool track_defined)
      : Device(std::move(toolchain)), track_defined_(track_defined) {}

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(int64_t bytes) override;
  absl::Status Upload(Span to, const void* from) override;
  absl::Status Download(Span from, void* to) override;
  absl::Status Poison(Span span) override;
  absl::StatusOr<Action> Capture(const Action& body) override;
  absl::Status Synchronize() override { return absl::OkStatus(); }

  static char* Bytes(Span span) { return reinterpret_cast<char*>(span.address()); }
  static uint8_t* Defined(Span span) {
    return static_cast<CpuMemory*>(span.memory)->defined.data() + span.offset;
  }

 protected:
  // A launcher that waits for the replay when it is called during a capture.
  Launcher Capturable(Launcher launch);

 private:
  const bool track_defined_;
  std::optional<std::vector<Action>> recording_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_RUNTIME_CPU_DEVICE_H_
