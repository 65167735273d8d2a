#include "compiler/toolchain/ptx.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/strings/substitute.h"
#include "compiler/base/files.h"

namespace lockstep {
namespace {

constexpr int kInputIsPtx = 2;

// It comes with NVRTC, and has its major version.
absl::StatusOr<Library> OpenLinker(const std::string& nvrtc, int major) {
  if (!FileNameOf(nvrtc).starts_with("libnvrtc")) return Library::Open({nvrtc});
  const std::string file = absl::StrCat("libnvJitLink.so.", major);
  return Library::Open({FolderOf(nvrtc) + "/" + file, file});
}

// nvJitLink has a cache from 12.5 on, and before that refuses the option that switches it off. It
// says its version from 12.3 on.
bool HasCache(const Library& linker) {
  int (*get)(unsigned*, unsigned*) = nullptr;
  unsigned major = 0, minor = 0;
  return linker.Find("nvJitLinkVersion", get).ok() && get(&major, &minor) == 0 &&
         std::pair(major, minor) >= std::pair(12U, 5U);
}

// What must follow a line such as "min.s32 d, a, b;" to keep it apart from the users of d.
std::string FenceAfter(absl::string_view line) {
  line = absl::StripLeadingAsciiWhitespace(line);
  if (!absl::ConsumePrefix(&line, "min.") && !absl::ConsumePrefix(&line, "max.")) return "";
  const auto [type, result] = std::pair<absl::string_view, absl::string_view>(
      absl::StrSplit(line, absl::ByAnyChar(" \t,"), absl::SkipEmpty()));
  if (type == "s32" || type == "u32")
    return absl::Substitute(" prmt.b32 $0, $0, 0, 0x3210;", result);
  if (type != "s16" && type != "u16") return "";
  return absl::Substitute(
      " {.reg .b32 w; cvt.u32.u16 w, $0; prmt.b32 w, w, 0, 0x3210; cvt.u16.u32 $0, w;}", result);
}

std::string Mend(const std::string& ptx) {
  const std::string untyped =
      absl::StrReplaceAll(ptx, {{"selp.f32", "selp.b32"}, {"mov.f32", "mov.b32"}});
  std::string mended;
  for (const absl::string_view line : absl::StrSplit(untyped, '\n'))
    absl::StrAppend(&mended, line, FenceAfter(line), "\n");
  return mended;
}

}  // namespace

absl::StatusOr<std::string> AssemblePtx(const Toolchain& toolchain, CudaVersion nvrtc_version,
                                        const std::string& ptx) {
  LS_ASSIGN_OR_RETURN(const Library library, OpenLinker(toolchain.program, nvrtc_version.major));
  // Every release has the names of the first of its major version. 12.0 to 12.2 lack the plain
  // ones.
  const auto find = [&](const std::string& name, auto& function) {
    const std::string versioned = absl::StrCat("__", name, "_", nvrtc_version.major, "_0");
    return library.Find(library.Has(name) ? name : versioned, function);
  };
  int (*create)(void**, uint32_t, const char**) = nullptr;
  int (*add)(void*, int, const void*, size_t, const char*) = nullptr;
  int (*complete)(void*) = nullptr;
  int (*destroy)(void**) = nullptr;
  LS_RETURN_IF_ERROR(find("nvJitLinkCreate", create));
  LS_RETURN_IF_ERROR(find("nvJitLinkAddData", add));
  LS_RETURN_IF_ERROR(find("nvJitLinkComplete", complete));
  LS_RETURN_IF_ERROR(find("nvJitLinkDestroy", destroy));
  const std::string arch = "-arch=" + toolchain.arch;
  std::vector<const char*> options = {arch.c_str(), "-fma=0"};
  if (HasCache(library)) options.push_back("-no-cache");
  void* linker = nullptr;
  if (create(&linker, options.size(), options.data()) != 0)
    return Unsupported("nvJitLink does not know ", toolchain.arch);
  const absl::Cleanup cleanup = [&] { destroy(&linker); };
  const std::string mended = Mend(ptx);
  const bool linked = add(linker, kInputIsPtx, mended.data(), mended.size(), "kernels") == 0 &&
                      complete(linker) == 0;
  const std::string getter = linked ? "nvJitLinkGetLinkedCubin" : "nvJitLinkGetErrorLog";
  int (*get_size)(void*, size_t*) = nullptr;
  int (*get)(void*, void*) = nullptr;
  LS_RETURN_IF_ERROR(find(getter + "Size", get_size));
  LS_RETURN_IF_ERROR(find(getter, get));
  size_t size = 0;
  get_size(linker, &size);
  std::string bytes(size, '\0');
  if (size > 0) get(linker, bytes.data());
  if (!linked) return Internal("the PTX does not assemble: ", bytes);
  return bytes;
}

}  // namespace lockstep
