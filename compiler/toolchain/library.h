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

  bool Has(const std::string& symbol) const { return Address(symbol) != nullptr; }
  std::string path() const;

 private:
  explicit Library(void* handle) : handle_(handle) {}
  void* Address(const std::string& symbol) const;

  void* handle_;
};

// The error for a tool that the user chose, by a variable or a setting, and that does not work.
// Where a missing tool makes way for another, this one does not. Annotate drops the mark.
absl::Status BrokenChoice(absl::string_view choice, absl::string_view why);
bool IsBrokenChoice(const absl::Status& status);

// For the library that the setting gpu_library names.
absl::StatusOr<Library> OpenGpuLibrary(const std::string& path);
absl::Status BrokenGpuLibrary(const std::string& path, const absl::Status& why);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_TOOLCHAIN_LIBRARY_H_
