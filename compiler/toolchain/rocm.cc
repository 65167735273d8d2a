#include "compiler/toolchain/rocm.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

#include "compiler/base/files.h"
#include "compiler/base/names.h"

namespace lockstep {
namespace {

std::string Variable(const char* name, const std::string& fallback = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != 0 ? value : fallback;
}

// The name without a version comes only with the development packages.
std::vector<std::string> PlacesUnder(const std::string& root, const std::string& stem) {
  std::vector<std::string> places;
  for (const char* folder : {"/lib/", "/lib64/"}) {
    for (const char* version : {"", ".7", ".6"})
      places.push_back(absl::StrCat(root, folder, stem, ".so", version));
  }
  return places;
}

// hipRTC may not have loaded it yet.
absl::StatusOr<Library> ComgrOf(const Library& hiprtc) {
  if (hiprtc.Has("amd_comgr_get_isa_count")) return hiprtc;
  const std::string stem = FolderOf(hiprtc.path()) + "/libamd_comgr.so";
  return Library::Open({stem, stem + ".3", stem + ".2"});
}

}  // namespace

absl::StatusOr<Library> OpenRocm(const std::string& stem, absl::string_view if_missing) {
  if (const std::string root = Variable("ROCM_PATH"); !root.empty()) {
    std::vector<std::string> places = PlacesUnder(root, stem);
    std::erase_if(places, [](const std::string& place) { return !FileExists(place); });
    const std::string choice = "ROCM_PATH=" + Quoted(root);
    if (places.empty()) return BrokenChoice(choice, "it holds no lib/" + stem + ".so");
    const absl::StatusOr<Library> library = Library::Open({places[0]});
    return library.ok() ? library : BrokenChoice(choice, library.status().message());
  }
  const passwd* user = getpwuid(getuid());
  const std::string data = Variable(
      "XDG_DATA_HOME", Variable("HOME", user != nullptr ? user->pw_dir : "") + "/.local/share");
  const absl::StatusOr<Library> library =
      Library::Open({"/opt/rocm/lib/" + stem + ".so", stem + ".so.7", stem + ".so.6",
                     data + "/lockstep/hiprtc-6.3.3/lib/" + stem + ".so.6"});
  if (library.ok()) return library;
  return Unavailable(
      if_missing, ": ", stem,
      " does not load; install ROCm 6 or 7, and set ROCM_PATH unless it is in /opt/rocm");
}

void SwitchOffComgrCache() {
  if (Variable("AMD_COMGR_CACHE") != "0") setenv("AMD_COMGR_CACHE", "0", /*overwrite=*/1);
}

absl::Status CheckHipRtcKnows(const Library& hiprtc, const std::string& processor) {
  const absl::StatusOr<Library> comgr = ComgrOf(hiprtc);
  // The setting gpu_library may name a compiler that is not built on comgr.
  if (!comgr.ok()) return absl::OkStatus();
  int (*isa_count)(size_t*) = nullptr;
  int (*isa_name)(size_t, const char**) = nullptr;
  LS_RETURN_IF_ERROR(comgr->Find("amd_comgr_get_isa_count", isa_count));
  LS_RETURN_IF_ERROR(comgr->Find("amd_comgr_get_isa_name", isa_name));
  size_t count = 0;
  isa_count(&count);
  for (size_t i = 0; i < count; ++i) {
    const char* name = nullptr;
    if (isa_name(i, &name) == 0 && name == "amdgcn-amd-amdhsa--" + processor)
      return absl::OkStatus();
  }
  return Unsupported("this hipRTC does not know ", processor, ": ", hiprtc.path(),
                     "; set ROCM_PATH to a ROCm that does");
}

}  // namespace lockstep
