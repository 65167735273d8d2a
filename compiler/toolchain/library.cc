#include "compiler/toolchain/library.h"

#include <dlfcn.h>
#include <link.h>

#include "compiler/base/names.h"

namespace lockstep {
namespace {

constexpr char kChosen[] = "lockstep/chosen";

}  // namespace

absl::StatusOr<Library> Library::Open(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return Library(handle);
  }
  if (names.size() == 1) return Unavailable(dlerror());
  return Unavailable("none of these loads: ", Join(names));
}

void* Library::Address(const std::string& symbol) const { return dlsym(handle_, symbol.c_str()); }

std::string Library::path() const {
  link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

absl::Status BrokenChoice(absl::string_view choice, absl::string_view why) {
  absl::Status status = Unavailable(choice, " does not work: ", why);
  status.SetPayload(kChosen, {});
  return status;
}

bool IsBrokenChoice(const absl::Status& status) { return status.GetPayload(kChosen).has_value(); }

absl::StatusOr<Library> OpenGpuLibrary(const std::string& path) {
  const absl::StatusOr<Library> library = Library::Open({path});
  return library.ok() ? library : BrokenGpuLibrary(path, library.status());
}

absl::Status BrokenGpuLibrary(const std::string& path, const absl::Status& why) {
  return IsBrokenChoice(why) ? why : BrokenChoice("gpu_library=" + Quoted(path), why.message());
}

}  // namespace lockstep
