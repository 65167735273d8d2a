#include <elf.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"
#include "compiler/base/files.h"
#include "compiler/process/child.h"
#include "compiler/toolchain/nvrtc.h"
#include "compiler/toolchain/ptx.h"
#include "compiler/toolchain/rocm.h"
#include "compiler/toolchain/toolchain.h"

namespace lockstep {
namespace {

constexpr double kHostCompileSeconds = 3600;
constexpr size_t kMostLogBytes = 4000;
constexpr int kBuiltinsFailure = 7;  // NVRTC_ERROR_BUILTIN_OPERATION_FAILURE

constexpr absl::string_view kHostShim =
#include "compiler/toolchain/host_shim.inc"
    ;

constexpr absl::string_view kRejected = "the kernels do not compile: ";

absl::Status Rejected(const std::string& log) {
  return Internal(kRejected, log.substr(0, kMostLogBytes));
}

absl::StatusOr<std::string> RunHostCompiler(const Toolchain& toolchain, const std::string& source) {
  LS_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const std::string input = folder.path() + "/kernels.cc", output = folder.path() + "/kernels.so";
  LS_RETURN_IF_ERROR(WriteFile(input, absl::StrCat(kHostShim, source)));
  std::vector<std::string> command = {toolchain.program,
                                      "-std=c++17",
                                      "-O2",
                                      "-w",
                                      "-ffp-contract=off",
                                      "-fno-math-errno",
                                      "-fno-strict-aliasing",
                                      "-fno-exceptions",
                                      "-fvisibility=hidden",
                                      "-fPIC",
                                      "-shared",
                                      "-nostdlib",
                                      input,
                                      "-o",
                                      output,
                                      "-lm"};
  command.insert(command.begin() + 1, toolchain.arguments.begin(), toolchain.arguments.end());
  if (!toolchain.arch.empty()) command.push_back(toolchain.arch);
  LS_ASSIGN_OR_RETURN(
      const CommandResult result,
      RunCommand(command, {{"PATH", toolchain.search_path}, {"TMPDIR", folder.path()}},
                 kHostCompileSeconds));
  if (result.exit_code > 128 && result.output.empty())
    return Unavailable(toolchain.chosen_by.empty() ? toolchain.program : toolchain.chosen_by,
                       " was killed");
  if (result.exit_code != 0)
    return Rejected(absl::StrCat("exit code ", result.exit_code, "\n", result.output));
  std::string library = ReadFile(output).value_or("");
  if (!library.starts_with(ELFMAG)) return Rejected("it wrote no library\n" + result.output);
  return library;
}

// A compiler that fails with no kernel in its input says nothing about the kernels.
absl::StatusOr<std::string> BuildForHost(const Toolchain& toolchain, const std::string& source) {
  absl::StatusOr<std::string> library = RunHostCompiler(toolchain, source);
  if (!absl::IsInternal(library.status())) return library;
  const absl::Status bare = RunHostCompiler(toolchain, "").status();
  if (bare.ok()) return library;
  const absl::string_view why =
      absl::StripAsciiWhitespace(absl::StripPrefix(bare.message(), kRejected));
  return toolchain.chosen_by.empty() ? Unavailable(toolchain.program, " does not work: ", why)
                                     : BrokenChoice(toolchain.chosen_by, why);
}

absl::StatusOr<std::string> BuildForGpu(const Toolchain& toolchain, const std::string& source) {
  const bool amd = toolchain.kind == Toolchain::Kind::kHip;
  LS_ASSIGN_OR_RETURN(const Library library, Library::Open({toolchain.program}));
#define LS_RTC(member, hip, cuda, parameters) \
  int(*member) parameters = nullptr;          \
  LS_RETURN_IF_ERROR(library.Find(amd ? #hip : #cuda, member));
#include "compiler/toolchain/rtc_api.def"
#undef LS_RTC
  const std::string arch = amd ? "--offload-arch=" + toolchain.arch
                               : "--gpu-architecture=compute_" + toolchain.arch.substr(3);
  std::vector<const char*> options = {arch.c_str(), "-std=c++17"};
  CudaVersion version;
  if (amd) {
    SwitchOffComgrCache();
    // Without this, each compile makes up an id, and names a symbol __hip_cuid_ID after it.
    options.push_back("-cuid=lockstep");
    options.insert(options.end(),
                   {"-O3", "-w", "-ffp-contract=off", "-fno-gpu-flush-denormals-to-zero",
                    "-fhip-fp32-correctly-rounded-divide-sqrt"});
  } else {
    LS_ASSIGN_OR_RETURN(version, VersionOfNvrtc(library));
    LS_RETURN_IF_ERROR(LoadBuiltinsBeside(library, version));
    // From 12.9 on, NVRTC may answer from the driver's cache.
    if (version >= CudaVersion{12, 9}) options.push_back("--no-cache");
    options.insert(options.end(),
                   {"-w", "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true"});
  }
  void* program = nullptr;
  if (create(&program, source.c_str(), "kernels", 0, nullptr, nullptr) != 0)
    return Unavailable(toolchain.program, " cannot make a program");
  const absl::Cleanup cleanup = [&] { destroy(&program); };
  const int result = compile(program, static_cast<int>(options.size()), options.data());
  const bool compiled = result == 0;
  size_t size = 0;
  (compiled ? code_size : log_size)(program, &size);
  std::string bytes(size, '\0');
  if (size > 0) (compiled ? code : log)(program, bytes.data());
  if (compiled) return amd ? bytes : AssemblePtx(toolchain, version, bytes);
  if (bytes.find("--gpu-architecture") != bytes.npos)
    return Unsupported("NVRTC does not know ", toolchain.arch);
  if (result == kBuiltinsFailure && !amd)
    return Unavailable(toolchain.program, ": ", bytes.c_str());
  return Rejected(bytes);
}

}  // namespace

absl::StatusOr<std::string> BuildBinary(const Toolchain& toolchain, const std::string& source) {
  if (toolchain.kind == Toolchain::Kind::kHost) return BuildForHost(toolchain, source);
  Toolchain variant = toolchain;
  // The same GPUs run this variant, which adds wgmma.
  if (variant.arch == "sm_90") variant.arch = "sm_90a";
  return BuildForGpu(variant, source);
}

}  // namespace lockstep
