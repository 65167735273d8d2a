#include "compiler/toolchain/nvrtc.h"

#include <algorithm>
#include <cstdlib>

#include "compiler/base/files.h"
#include "compiler/base/names.h"

namespace lockstep {
namespace {

bool Knows(const Library& nvrtc, const std::string& arch) {
  int (*get_count)(int*) = nullptr;
  int (*get)(int*) = nullptr;
  int count = 0;
  if (!nvrtc.Find("nvrtcGetNumSupportedArchs", get_count).ok() ||
      !nvrtc.Find("nvrtcGetSupportedArchs", get).ok() || get_count(&count) != 0)
    return false;
  std::vector<int> known(count);
  // A letter after the number, as in sm_90a, names a variant.
  return get(known.data()) == 0 &&
         std::ranges::count(known, std::strtol(arch.c_str() + 3, nullptr, 10)) > 0;
}

}  // namespace

absl::StatusOr<Library> FindNvrtc(const std::string& arch, int driver_version) {
  std::vector<std::string> missing;
  absl::Status unfit;
  for (const char* folder : {"", "/usr/local/cuda/lib64/", "/usr/local/cuda/lib/"}) {
    for (const int major : {13, 12}) {
      const std::string place = absl::StrCat(folder, "libnvrtc.so.", major);
      const absl::StatusOr<Library> nvrtc = Library::Open({place});
      if (!nvrtc.ok()) {
        missing.push_back(place);
      } else if (driver_version != 0 && major > driver_version / 1000) {
        unfit.Update(Unavailable(nvrtc->path(), " builds for CUDA ", major,
                                 ", and the driver supports only CUDA ", driver_version / 1000, ".",
                                 driver_version % 1000 / 10,
                                 "; install the NVRTC of that CUDA, or a newer driver"));
      } else if (!Knows(*nvrtc, arch)) {
        unfit.Update(Unsupported("NVRTC does not know ", arch, ": ", nvrtc->path()));
      } else {
        return nvrtc;
      }
    }
  }
  if (!unfit.ok()) return unfit;
  return Unavailable("NVRTC is missing: none of these loads: ", Join(missing),
                     "; install the CUDA toolkit 12 or 13, or pip's nvidia-cuda-nvrtc, and add the "
                     "folder of libnvrtc.so to LD_LIBRARY_PATH");
}

absl::StatusOr<CudaVersion> VersionOfNvrtc(const Library& nvrtc) {
  int (*get)(int*, int*) = nullptr;
  LS_RETURN_IF_ERROR(nvrtc.Find("nvrtcVersion", get));
  CudaVersion version;
  if (get(&version.major, &version.minor) != 0)
    return Unavailable(nvrtc.path(), " does not say its version");
  return version;
}

absl::Status LoadBuiltinsBeside(const Library& nvrtc, CudaVersion version) {
  const std::string path = absl::StrCat(FolderOf(nvrtc.path()), "/libnvrtc-builtins.so.",
                                        version.major, ".", version.minor);
  return FileExists(path) ? Library::Open({path}).status() : absl::OkStatus();
}

}  // namespace lockstep
