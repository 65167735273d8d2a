// The outside compilers that turn HIP text into machine code.

#ifndef LOCKSTEP_COMPILER_TOOLCHAIN_TOOLCHAIN_H_
#define LOCKSTEP_COMPILER_TOOLCHAIN_TOOLCHAIN_H_

#include <string>
#include <vector>

#include "compiler/base/status.h"

namespace lockstep {

// All that a worker needs to run one, so that it looks nothing up for itself.
struct Toolchain {
  enum class Kind : uint8_t { kSim, kHost, kHip, kCuda };

  Kind kind = Kind::kSim;
  std::string arch;                    // gfx942, sm_90, or a flag for the host's compiler.
  std::string program;                 // The library or the compiler.
  std::string version;                 // Changes when that file does.
  std::string search_path;             // Where the host's compiler finds its assembler and linker.
  std::vector<std::string> arguments;  // Go before all others.
  std::string chosen_by;               // For messages: how the user named the program, if they did.

  // The architecture without features such as ":xnack-".
  std::string processor() const;
  // 0 if the settings decide.
  int wave_size() const;
  // As the setting names it.
  std::string matrix_unit() const;
  // An error if its code cannot use the matrix unit of this name. sim and host emulate every unit.
  absl::Status CheckHasUnit(const std::string& unit) const;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(kind, arch, program, version, search_path, arguments, chosen_by);
  }
};

// $CXX if it is set, and otherwise the first of clang++-19, clang++, c++ and g++ on the PATH.
absl::StatusOr<Toolchain> FindHostToolchain();

// kHip or kCuda. A name of neither form is an error, as is an AMD one of unknown wave size.
absl::StatusOr<Toolchain::Kind> KindOfArch(const std::string& arch);

// hipRTC for gfx..., and NVRTC for sm_.... Needs no GPU. A `library` replaces the search.
// With the CUDA driver's version, the result is an NVRTC whose code that driver loads.
absl::StatusOr<Toolchain> FindGpuToolchain(const std::string& arch, const std::string& library = "",
                                           int driver_version = 0);

// A code object, a cubin or a shared library. Text that does not compile is an Internal error,
// unless the host's compiler can build nothing at all.
absl::StatusOr<std::string> BuildBinary(const Toolchain& toolchain, const std::string& source);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_TOOLCHAIN_TOOLCHAIN_H_
