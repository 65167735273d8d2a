// Shared libraries that are loaded at run time, so that one binary runs with or without them.

#ifndef LOCKSTEP_COMPILER_TOOLCHAIN_LIBRARY_H_
#define LOCKSTEP_COMPILER_TOOLCHAIN_LIBRARY_H_

#include <string>
#include <vector>

#include "compiler/base/status.h"

namespace lockstep {

// Stays loaded for the life of the process: GPU runtimes do not survive being unloaded.
class Library {
 public:
  // The first of `names` that loads.
  static absl::StatusOr<Library> Open(const std::vector<std::string>& names);

  template <typename Function>
  absl::Status Find(const std::string& symbol, Function*& function) const {
    function = reinterpret_cast<Function*>(Address(symbol));
    return function != nullptr ? absl::OkStatus() : Unavailable(path(), " lacks ", symbol);
  }

  std::string path() const;

 private:
  explicit Library(void* handle) : handle_(handle) {}
  void* Address(const std::string& symbol) const;

  void* handle_;
};

// Where a library of ROCm may be: under ROCM_PATH or /opt/rocm, on the loader's path, or where
// tools/bazel put it.
std::vector<std::string> RocmPlaces(const std::string& stem);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_TOOLCHAIN_LIBRARY_H_
