#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "compiler/base/names.h"
#include "compiler/process/child.h"
#include "compiler/toolchain/library.h"
#include "compiler/toolchain/toolchain.h"

namespace lockstep {
namespace {

std::string VersionOf(const std::string& path) {
  struct stat info = {};
  stat(path.c_str(), &info);
  return absl::StrCat(info.st_size, "-", info.st_mtime);
}

std::string BaseArch(const std::string& arch) { return arch.substr(0, arch.find(':')); }

std::vector<std::string> NvrtcPlaces() {
  std::vector<std::string> places;
  for (const char* folder : {"", "/usr/local/cuda/lib64/", "/usr/local/cuda/lib/"}) {
    for (const char* version : {"13", "12"})
      places.push_back(absl::StrCat(folder, "libnvrtc.so.", version));
  }
  return places;
}

}  // namespace

int Toolchain::wave_size() const {
  if (kind == Kind::kHip) return BaseArch(arch).size() == 6 ? 64 : 32;
  return kind == Kind::kCuda ? 32 : 0;
}

bool IsKnownArch(const std::string& arch) {
  const std::vector<std::string> known = Split(
      "gfx900,gfx906,gfx908,gfx90a,gfx940,gfx941,gfx942,gfx1010,gfx1030,gfx1031,gfx1032,gfx1100,"
      "gfx1101,gfx1102,gfx1103,gfx1150,gfx1151,gfx1200,gfx1201");
  return std::ranges::count(known, BaseArch(arch)) > 0;
}

absl::StatusOr<Toolchain> FindHostToolchain() {
  const char *chosen = std::getenv("CXX"), *path = std::getenv("PATH");
  Toolchain toolchain = {.kind = Toolchain::Kind::kHost,
                         .search_path = path != nullptr ? path : "/usr/bin:/bin"};
  for (const char* name : {chosen, "clang++-19", "clang++", "c++", "g++"}) {
    if (name != nullptr && toolchain.program.empty()) toolchain.program = FindProgram(name);
  }
  if (toolchain.program.empty())
    return Unavailable("the host backend needs a C++ compiler; install clang++ or g++, or set CXX");
  toolchain.version = VersionOf(toolchain.program);
#if defined(__x86_64__)
  if (__builtin_cpu_supports("fma") && __builtin_cpu_supports("avx2"))
    toolchain.arch = "-march=haswell";
#endif
  return toolchain;
}

absl::StatusOr<Toolchain::Kind> KindOfArch(const std::string& arch) {
  const bool amd = arch.starts_with("gfx");
  const std::string number = BaseArch(arch).substr(std::min<size_t>(BaseArch(arch).size(), 3));
  if (!(amd || arch.starts_with("sm_")) || number.size() < 2 ||
      !std::ranges::all_of(number, absl::ascii_isxdigit)) {
    return Invalid("an architecture is named like gfx942 or sm_90, not ", Quoted(arch));
  }
  return amd ? Toolchain::Kind::kHip : Toolchain::Kind::kCuda;
}

absl::StatusOr<Toolchain> FindGpuToolchain(const std::string& arch, const std::string& library) {
  LS_ASSIGN_OR_RETURN(const Toolchain::Kind kind, KindOfArch(arch));
  const bool amd = kind == Toolchain::Kind::kHip;
  const absl::StatusOr<Library> found = Library::Open(!library.empty() ? std::vector{library}
                                                      : amd            ? RocmPlaces("libhiprtc")
                                                                       : NvrtcPlaces());
  if (!found.ok()) return Annotate(found.status(), amd ? "hipRTC is missing" : "NVRTC is missing");
  return Toolchain{kind, arch, found->path(), VersionOf(found->path())};
}

}  // namespace lockstep
