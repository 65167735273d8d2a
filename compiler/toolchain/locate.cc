#include <sys/stat.h>

#include <cstdlib>

#include "compiler/base/names.h"
#include "compiler/process/child.h"
#include "compiler/toolchain/nvrtc.h"
#include "compiler/toolchain/rocm.h"
#include "compiler/toolchain/toolchain.h"

namespace lockstep {
namespace {

std::string VersionOf(const std::string& path) {
  struct stat info = {};
  stat(path.c_str(), &info);
  return absl::StrCat(info.st_size, "-", info.st_mtime);
}

// As in make, it may be a command of several words, such as "ccache g++".
absl::StatusOr<Toolchain> ChosenCompiler(const std::string& command) {
  const std::vector<std::string> words =
      FindProgram(command).empty() ? Split(command, ' ') : std::vector{command};
  Toolchain toolchain = {.program = words.empty() ? "" : FindProgram(words[0]),
                         .chosen_by = "CXX=" + Quoted(command)};
  if (toolchain.program.empty())
    return BrokenChoice(toolchain.chosen_by, "there is no such program");
  toolchain.arguments.assign(words.begin() + 1, words.end());
  return toolchain;
}

absl::StatusOr<Toolchain> DefaultCompiler() {
  for (const char* name : {"clang++-19", "clang++", "c++", "g++"}) {
    if (const std::string program = FindProgram(name); !program.empty())
      return Toolchain{.program = program};
  }
  return Unavailable("the host backend needs a C++ compiler; install clang++ or g++, or set CXX");
}

absl::StatusOr<Library> FindRtc(const Toolchain& wanted, const std::string& library,
                                int driver_version) {
  if (!library.empty()) return OpenGpuLibrary(library);
  return wanted.kind == Toolchain::Kind::kHip ? OpenRocm("libhiprtc", "hipRTC is missing")
                                              : FindNvrtc(wanted.arch, driver_version);
}

}  // namespace

absl::StatusOr<Toolchain> FindHostToolchain() {
  const char *chosen = std::getenv("CXX"), *path = std::getenv("PATH");
  LS_ASSIGN_OR_RETURN(Toolchain toolchain, chosen != nullptr && *chosen != 0
                                               ? ChosenCompiler(chosen)
                                               : DefaultCompiler());
  toolchain.kind = Toolchain::Kind::kHost;
  toolchain.search_path = path != nullptr ? path : "/usr/bin:/bin";
  toolchain.version = VersionOf(toolchain.program);
  for (const std::string& word : toolchain.arguments)
    absl::StrAppend(&toolchain.version, " ", VersionOf(FindProgram(word)));
#if defined(__x86_64__)
  if (__builtin_cpu_supports("fma") && __builtin_cpu_supports("avx2"))
    toolchain.arch = "-march=haswell";
#endif
  return toolchain;
}

absl::StatusOr<Toolchain> FindGpuToolchain(const std::string& arch, const std::string& library,
                                           int driver_version) {
  LS_ASSIGN_OR_RETURN(const Toolchain::Kind kind, KindOfArch(arch));
  Toolchain toolchain = {kind, arch};
  LS_ASSIGN_OR_RETURN(const Library rtc, FindRtc(toolchain, library, driver_version));
  toolchain.program = rtc.path();
  toolchain.version = VersionOf(rtc.path());
  if (kind == Toolchain::Kind::kHip)
    LS_RETURN_IF_ERROR(CheckHipRtcKnows(rtc, toolchain.processor()));
  return toolchain;
}

}  // namespace lockstep
