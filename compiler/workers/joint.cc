#include "compiler/workers/joint.h"

#include "compiler/base/wire.h"
#include "compiler/codegen/hip_text.h"

namespace lockstep {

void JointBuild::Add(const Job& job) {
  const std::string key = CacheKey(job);
  if (auto earlier = built_.extract(key)) added_.insert(std::move(earlier));
  if (added_.contains(key)) return;
  absl::StatusOr<Module> module = GenerateModule(job);
  if (!module.ok()) return;
  std::shared_ptr<Binary>& binary = unbuilt_[Encode(job.toolchain)];
  if (binary == nullptr) binary = std::make_shared<Binary>(Binary{job.toolchain});
  for (Kernel& kernel : module->kernels) {
    kernel.name.clear();
    const auto [named, is_new] =
        binary->names.emplace(Encode(kernel), absl::StrCat("k", binary->kernels.size()));
    kernel.name = named->second;
    if (is_new) binary->kernels.push_back(kernel);
    kernel.code = {};
  }
  added_[key] = {*std::move(module), binary};
}

void JointBuild::Build() {
  for (const auto& [key, binary] : std::exchange(unbuilt_, {})) {
    *binary = {.bytes = BuildBinary(binary->toolchain, HipSource(binary->kernels)).value_or("")};
  }
  built_ = std::exchange(added_, {});
}

std::optional<Module> JointBuild::Find(const Job& job) const {
  const auto entry = built_.empty() ? built_.end() : built_.find(CacheKey(job));
  if (entry == built_.end() || entry->second.binary->bytes.empty()) return std::nullopt;
  Module module = entry->second.module;
  module.binary = entry->second.binary->bytes;
  return module;
}

}  // namespace lockstep
