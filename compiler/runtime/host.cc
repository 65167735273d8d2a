#include "compiler/runtime/cpu_device.h"
#include "compiler/runtime/fibers.h"
#include "compiler/runtime/launch_arguments.h"

namespace lockstep {
namespace {

class Host : public CpuDevice {
 public:
  explicit Host(Toolchain toolchain) : CpuDevice(std::move(toolchain), /*track_defined=*/false) {}

  std::string Describe() const override { return "HIP text, built by " + toolchain().program; }

  absl::StatusOr<std::vector<Launcher>> Load(Module module) override {
    if (loaded_ == nullptr || module.binary != binary_) {
      LS_ASSIGN_OR_RETURN(loaded_, HostLibrary::Load(module.binary));
      binary_ = std::move(module.binary);
    }
    std::vector<Launcher> launchers;
    for (const Kernel& kernel : module.kernels) {
      const HostKernel* entry = loaded_->Find(kernel.name);
      if (entry == nullptr) return Internal("a kernel is missing from its library");
      launchers.push_back(Capturable([library = loaded_, entry, blocks = kernel.blocks,
                                      threads = kernel.threads](const std::vector<Span>& spans) {
        RunGrid(*entry, blocks, threads, LaunchArguments(spans).get());
        return absl::OkStatus();
      }));
    }
    return launchers;
  }

 private:
  // The last, which the next module may share.
  std::string binary_;
  std::shared_ptr<HostLibrary> loaded_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenHost() {
  LS_ASSIGN_OR_RETURN(Toolchain toolchain, FindHostToolchain());
  return std::make_unique<Host>(std::move(toolchain));
}

}  // namespace lockstep
