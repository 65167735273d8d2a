#include "compiler/toolchain/library.h"

#include <dlfcn.h>
#include <link.h>
#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

#include "compiler/base/names.h"

namespace lockstep {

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

std::vector<std::string> RocmPlaces(const std::string& stem) {
  const auto variable = [](const char* name, const std::string& fallback) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != 0 ? value : fallback;
  };
  const passwd* user = getpwuid(getuid());
  const std::string data = variable(
      "XDG_DATA_HOME", variable("HOME", user != nullptr ? user->pw_dir : "") + "/.local/share");
  return {variable("ROCM_PATH", "/opt/rocm") + "/lib/" + stem + ".so", stem + ".so.7",
          stem + ".so.6", data + "/lockstep/hiprtc-6.3.3/lib/" + stem + ".so.6"};
}

}  // namespace lockstep
