// A library with the part of HIP and hipRTC that Lockstep uses, for tests on machines with no AMD
// GPU. It is compiled against HIP's real headers, claims to be a gfx942, and runs kernels as the
// host backend does. It refuses what HIP refuses where that is cheap to see.

#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <vector>

#include "compiler/runtime/fibers.h"
#include "compiler/toolchain/toolchain.h"

namespace {

// An argument is passed alike if it has the same size and kind of register, and points to as much.
template <typename Ours, typename Theirs>
constexpr bool PassedAlike() {
  using A = std::remove_cv_t<std::remove_pointer_t<Ours>>;
  using B = std::remove_cv_t<std::remove_pointer_t<Theirs>>;
  if constexpr (std::is_pointer_v<Ours> && !std::is_void_v<A>) {
    return std::is_pointer_v<Theirs> && sizeof(A) == sizeof(B);
  } else {
    return sizeof(Ours) == sizeof(Theirs) && std::is_scalar_v<Theirs> &&
           !std::is_floating_point_v<Theirs>;
  }
}

template <typename... Ours>
struct Signature {
  template <typename Error, typename... Theirs>
  static constexpr bool Fits(Error (*)(Theirs...)) {
    return sizeof(Error) == sizeof(int) && (PassedAlike<Ours, Theirs>() && ...);
  }
};

// Some of HIP's functions also have template overloads.
constexpr hipError_t (*kMalloc)(void**, size_t) = hipMalloc;

#pragma clang diagnostic ignored "-Wdeprecated-declarations"
#define LS_UNPACK(...) __VA_ARGS__
#define LS_GPU(member, hip, cuda, parameters) \
  static_assert(Signature<LS_UNPACK parameters>::Fits(hip));
#define LS_RTC LS_GPU
#define hipMalloc kMalloc
#include "compiler/runtime/gpu_api.def"
#include "compiler/toolchain/rtc_api.def"
#undef hipMalloc

static_assert(hipStreamCaptureModeThreadLocal == 1 && hipErrorOutOfMemory == 2);
static_assert(hipErrorIllegalAddress == 700 && hipErrorLaunchFailure == 719);

using Work = std::vector<std::function<void()>>;

struct Stream {
  std::optional<Work> capture;
};

struct Program {
  std::string source, output;
};

struct Image {
  uint64_t size;
};

// HIP does not copy a module's image, and may read it until the module is unloaded.
struct Module {
  struct Function {
    const Module* module;
    const lockstep::HostKernel* kernel;
  };

  bool ImageIsIntact() const { return std::memcmp(code, copy.data(), copy.size()) == 0; }

  const char* code;
  std::string copy;
  std::unique_ptr<lockstep::HostLibrary> library;
  std::deque<Function> functions;
};

// comgr reads the variable once, at the first compile, which may be one of the runtime's own.
bool ComgrCaches() {
  static const char* const value = std::getenv("AMD_COMGR_CACHE");
  return value == nullptr || std::strcmp(value, "0") != 0;
}

hipError_t Enqueue(hipStream_t handle, std::function<void()> work) {
  if (handle == nullptr) return hipErrorInvalidHandle;
  auto& capture = reinterpret_cast<Stream*>(handle)->capture;
  capture ? capture->push_back(std::move(work)) : work();
  return hipSuccess;
}

template <typename Handle, typename T>
hipError_t Give(Handle* handle, T* object) {
  *handle = reinterpret_cast<Handle>(object);
  return object != nullptr ? hipSuccess : hipErrorInvalidValue;
}

template <typename T, typename Handle>
hipError_t Destroy(Handle handle) {
  delete reinterpret_cast<T*>(handle);
  return hipSuccess;
}

hipError_t Copy(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return hipSuccess;
}

Program& ProgramOf(hiprtcProgram handle) { return *reinterpret_cast<Program*>(handle); }

}  // namespace

const char* hipGetErrorName(hipError_t) { return "hipErrorFromTheStandIn"; }
hipError_t hipInit(unsigned flags) {
  std::ignore = ComgrCaches();
  return flags == 0 ? hipSuccess : hipErrorInvalidValue;
}
hipError_t hipDeviceGet(hipDevice_t* device, int ordinal) {
  return (*device = ordinal) == 0 ? hipSuccess : hipErrorInvalidDevice;
}
hipError_t hipDeviceGetName(char* name, int, hipDevice_t) { return Copy(name, "stand-in", 9); }
hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
  std::strcpy(properties->name, "not gfx000");
  return Copy(properties->gcnArchName, "gfx942:xnack-", 14);
}
hipError_t hipDevicePrimaryCtxRetain(hipCtx_t* context, hipDevice_t) {
  return Give(context, context);
}
hipError_t hipCtxSetCurrent(hipCtx_t) { return hipSuccess; }

hipError_t hipMalloc(void** memory, size_t bytes) {
  return Give(memory, std::aligned_alloc(256, (bytes + 255) / 256 * 256));
}
hipError_t hipFree(void* memory) {
  std::free(memory);
  return hipSuccess;
}
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, void* from, size_t bytes) {
  return Copy(to, from, bytes);
}
hipError_t hipMemcpyDtoH(void* to, hipDeviceptr_t from, size_t bytes) {
  return Copy(to, from, bytes);
}
hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char value, size_t bytes,
                            hipStream_t stream) {
  return Enqueue(stream, [=] { std::memset(to, value, bytes); });
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* data) {
  const auto* image = static_cast<const Image*>(data);
  const std::string code(reinterpret_cast<const char*>(image + 1), image->size);
  return Give(module, new Module{reinterpret_cast<const char*>(image + 1), code,
                                 lockstep::HostLibrary::Load(code).value()});
}
hipError_t hipModuleUnload(hipModule_t module) {
  LS_CHECK(reinterpret_cast<Module*>(module)->ImageIsIntact());
  return Destroy<Module>(module);
}
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t handle, const char* name) {
  Module& module = *reinterpret_cast<Module*>(handle);
  const lockstep::HostKernel* kernel = module.library->Find(name);
  if (kernel == nullptr) return hipErrorNotFound;
  module.functions.push_back({&module, kernel});
  return Give(function, &module.functions.back());
}
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned blocks, unsigned grid_y,
                                 unsigned grid_z, unsigned threads, unsigned block_y,
                                 unsigned block_z, unsigned, hipStream_t stream, void** parameters,
                                 void** extra) {
  if (blocks == 0 || threads > 1024 || threads % 64 != 0 ||
      grid_y * grid_z * block_y * block_z != 1 || extra != nullptr)
    return hipErrorInvalidConfiguration;
  const Module::Function& found = *reinterpret_cast<const Module::Function*>(function);
  if (!found.module->ImageIsIntact()) return hipErrorInvalidImage;
  const lockstep::HostKernel* kernel = found.kernel;
  std::vector<void*> values(kernel->parameters);
  for (void*& value : values) value = *static_cast<void**>(*parameters++);
  return Enqueue(stream, [=]() mutable {
    std::vector<void*> pointers;
    for (void*& value : values) pointers.push_back(&value);
    lockstep::RunGrid(*kernel, blocks, static_cast<int>(threads), pointers.data());
  });
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned) {
  return Give(stream, new Stream);
}
hipError_t hipStreamDestroy(hipStream_t stream) { return Destroy<Stream>(stream); }
hipError_t hipStreamSynchronize(hipStream_t stream) {
  return reinterpret_cast<Stream*>(stream)->capture ? hipErrorStreamCaptureUnsupported : hipSuccess;
}
hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode) {
  return std::exchange(reinterpret_cast<Stream*>(stream)->capture, Work()) ? hipErrorIllegalState
                                                                           : hipSuccess;
}
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  return Give(
      graph,
      new Work(std::exchange(reinterpret_cast<Stream*>(stream)->capture, std::nullopt).value()));
}
hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* instance, hipGraph_t graph,
                                        unsigned long long) {
  return Give(instance, new Work(*reinterpret_cast<Work*>(graph)));
}
hipError_t hipGraphLaunch(hipGraphExec_t instance, hipStream_t stream) {
  return Enqueue(stream, [=] {
    for (const auto& work : *reinterpret_cast<Work*>(instance)) work();
  });
}
hipError_t hipGraphDestroy(hipGraph_t graph) { return Destroy<Work>(graph); }
hipError_t hipGraphExecDestroy(hipGraphExec_t instance) { return Destroy<Work>(instance); }

hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* source, const char*, int,
                                 const char**, const char**) {
  *program = reinterpret_cast<hiprtcProgram>(new Program{source});
  return HIPRTC_SUCCESS;
}
hiprtcResult hiprtcCompileProgram(hiprtcProgram handle, int count, const char** options) {
  if (count == 0 || std::strcmp(options[0], "--offload-arch=gfx942:xnack-") != 0)
    return HIPRTC_ERROR_INVALID_OPTION;
  Program& program = ProgramOf(handle);
  if (ComgrCaches()) {
    program.output = "comgr's cache could have answered";
    return HIPRTC_ERROR_COMPILATION;
  }
  const auto binary = lockstep::BuildBinary(lockstep::FindHostToolchain().value(), program.source);
  const Image image = {binary.ok() ? binary->size() : 0};
  program.output = binary.ok()
                       ? std::string(reinterpret_cast<const char*>(&image), sizeof image) + *binary
                       : binary.status().ToString();
  return binary.ok() ? HIPRTC_SUCCESS : HIPRTC_ERROR_COMPILATION;
}
hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t* size) {
  *size = ProgramOf(program).output.size();
  return HIPRTC_SUCCESS;
}
hiprtcResult hiprtcGetCode(hiprtcProgram program, char* code) {
  ProgramOf(program).output.copy(code, std::string::npos);
  return HIPRTC_SUCCESS;
}
hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t* size) {
  return hiprtcGetCodeSize(program, size);
}
hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char* log) {
  return hiprtcGetCode(program, log);
}
hiprtcResult hiprtcDestroyProgram(hiprtcProgram* program) {
  delete &ProgramOf(*program);
  return HIPRTC_SUCCESS;
}
