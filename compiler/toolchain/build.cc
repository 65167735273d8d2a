#include "absl/cleanup/cleanup.h"
#include "compiler/base/files.h"
#include "compiler/process/child.h"
#include "compiler/toolchain/library.h"
#include "compiler/toolchain/ptx.h"
#include "compiler/toolchain/toolchain.h"

namespace lockstep {
namespace {

constexpr double kHostCompileSeconds = 3600;
constexpr size_t kMostLogBytes = 4000;

constexpr absl::string_view kHostShim =
#include "compiler/toolchain/host_shim.inc"
    ;

absl::Status Rejected(const std::string& log) {
  return Internal("the kernels do not compile: ", log.substr(0, kMostLogBytes));
}

absl::StatusOr<std::string> BuildForHost(const Toolchain& toolchain, const std::string& source) {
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
  if (!toolchain.arch.empty()) command.push_back(toolchain.arch);
  LS_ASSIGN_OR_RETURN(
      const CommandResult result,
      RunCommand(command, {{"PATH", toolchain.search_path}, {"TMPDIR", folder.path()}},
                 kHostCompileSeconds));
  if (result.exit_code > 128 && result.output.empty())
    return Unavailable(toolchain.program, " was killed");
  return result.exit_code == 0 ? ReadFile(output) : Rejected(result.output);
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
  if (amd) {
    options.insert(options.end(),
                   {"-O3", "-w", "-ffp-contract=off", "-fno-gpu-flush-denormals-to-zero",
                    "-fhip-fp32-correctly-rounded-divide-sqrt"});
  } else {
    options.insert(options.end(),
                   {"-w", "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true"});
  }
  void* program = nullptr;
  if (create(&program, source.c_str(), "kernels", 0, nullptr, nullptr) != 0)
    return Unavailable(toolchain.program, " cannot make a program");
  const absl::Cleanup cleanup = [&] { destroy(&program); };
  const bool compiled = compile(program, static_cast<int>(options.size()), options.data()) == 0;
  size_t size = 0;
  (compiled ? code_size : log_size)(program, &size);
  std::string bytes(size, '\0');
  if (size > 0) (compiled ? code : log)(program, bytes.data());
  if (compiled) return amd ? bytes : AssemblePtx(toolchain, bytes);
  if (bytes.find("--gpu-architecture") != bytes.npos)
    return Unsupported("NVRTC does not know ", toolchain.arch);
  return Rejected(bytes);
}

}  // namespace

absl::StatusOr<std::string> BuildBinary(const Toolchain& toolchain, const std::string& source) {
  return toolchain.kind == Toolchain::Kind::kHost ? BuildForHost(toolchain, source)
                                                  : BuildForGpu(toolchain, source);
}

}  // namespace lockstep
