// The GPU architectures, and how wide the waves of each are.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "compiler/base/names.h"
#include "compiler/toolchain/toolchain.h"

namespace lockstep {
namespace {

struct Family {
  int wave_size;
  const char* processors;
};

// RDNA also has a mode with 64 lanes, which HIP does not use.
constexpr Family kAmdFamilies[] = {
    {64, "gfx700 gfx701 gfx702 gfx703 gfx704 gfx705"},
    {64, "gfx801 gfx802 gfx803 gfx805 gfx810"},
    {64, "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c gfx9-generic"},
    {64, "gfx908 gfx90a gfx940 gfx941 gfx942 gfx950 gfx9-4-generic"},
    {32, "gfx1010 gfx1011 gfx1012 gfx1013 gfx10-1-generic"},
    {32, "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx10-3-generic"},
    {32, "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx11-generic"},
    {32, "gfx1200 gfx1201 gfx1250 gfx12-generic"},
};

// 0 for one that is not in the table.
int AmdWaveSize(const std::string& processor) {
  for (const Family& family : kAmdFamilies) {
    if (std::ranges::count(Split(family.processors, ' '), processor) > 0) return family.wave_size;
  }
  return 0;
}

}  // namespace

std::string Toolchain::processor() const { return arch.substr(0, arch.find(':')); }

int Toolchain::wave_size() const {
  if (kind == Kind::kHip) return AmdWaveSize(processor());
  return kind == Kind::kCuda ? 32 : 0;
}

std::string Toolchain::matrix_unit() const {
  const std::string name = processor();
  if (name == "sm_90" || name == "sm_90a") return "sm90";
  return name == "gfx940" || name == "gfx941" || name == "gfx942" ? "cdna3" : "none";
}

absl::Status Toolchain::CheckHasUnit(const std::string& unit) const {
  const std::string own = matrix_unit();
  if (kind == Kind::kSim || kind == Kind::kHost || unit == "none" || unit == own)
    return absl::OkStatus();
  return Invalid("matrix_unit=", unit, ": ", processor(),
                 " has no such unit. Set matrix_unit=", own,
                 ", or emulate this one with the backend sim or host");
}

absl::StatusOr<Toolchain::Kind> KindOfArch(const std::string& arch) {
  if (arch.starts_with("gfx")) {
    if (Toolchain{Toolchain::Kind::kHip, arch}.wave_size() != 0) return Toolchain::Kind::kHip;
    return Unsupported("Lockstep does not know the AMD architecture ", Quoted(arch));
  }
  if (arch.starts_with("sm_") && arch.size() >= 5 &&
      std::all_of(arch.begin() + 3, arch.end(), absl::ascii_isxdigit)) {
    return Toolchain::Kind::kCuda;
  }
  return Invalid("an architecture is named like gfx942 or sm_90, not ", Quoted(arch));
}

}  // namespace lockstep
