// One class drives AMD and NVIDIA GPUs, through the two columns of compiler/runtime/gpu_api.def.

#include "compiler/runtime/device.h"
#include "compiler/runtime/launch_arguments.h"
#include "compiler/toolchain/rocm.h"

namespace lockstep {
namespace {

// These numbers are the same in both APIs.
constexpr int kCaptureModeThreadLocal = 1;
constexpr int kOutOfMemory = 2;
constexpr int kFirstKernelFault = 700, kLastKernelFault = 719;
// CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
constexpr int kMostDynamicShared = 8;

struct Api {
#define LS_GPU(member, hip, cuda, parameters) int(*member) parameters = nullptr;
#include "compiler/runtime/gpu_api.def"
#undef LS_GPU
  const char* (*hip_error_name)(int) = nullptr;
  int (*cuda_error_name)(int, const char**) = nullptr;
  int (*cuda_set_attribute)(void*, int, int) = nullptr;

  absl::Status Find(const Library& library, bool amd) {
#define LS_GPU(member, hip, cuda, parameters) \
  LS_RETURN_IF_ERROR(library.Find(amd ? #hip : #cuda, member));
#include "compiler/runtime/gpu_api.def"
#undef LS_GPU
    if (amd) return library.Find("hipGetErrorName", hip_error_name);
    LS_RETURN_IF_ERROR(library.Find("cuFuncSetAttribute", cuda_set_attribute));
    return library.Find("cuGetErrorName", cuda_error_name);
  }

  absl::Status Check(int error, const char* doing) const {
    if (error == 0) return absl::OkStatus();
    const char* name = hip_error_name != nullptr ? hip_error_name(error) : nullptr;
    if (cuda_error_name != nullptr) cuda_error_name(error, &name);
    const bool our_fault = error >= kFirstKernelFault && error <= kLastKernelFault;
    return {our_fault               ? absl::StatusCode::kInternal
            : error == kOutOfMemory ? absl::StatusCode::kResourceExhausted
                                    : absl::StatusCode::kUnavailable,
            absl::StrCat("gpu: ", name != nullptr ? name : "unknown error", ": while ", doing)};
  }
};

absl::StatusOr<std::string> AmdArch(const Library& library, int device) {
  int (*properties)(void*, int) = nullptr;
  LS_RETURN_IF_ERROR(library.Find("hipGetDeviceProperties", properties));
  // The layout of hipDeviceProp_t changes between releases. In each, gcnArchName is the only text
  // after the 256 bytes of the name.
  std::string bytes(8192, '\0');
  const size_t start = properties(bytes.data(), device) == 0 ? bytes.find("gfx", 256) : bytes.npos;
  if (start == bytes.npos) return Unavailable("HIP does not name the GPU's architecture");
  return std::string(bytes.c_str() + start);
}

absl::StatusOr<std::string> NvidiaArch(const Library& library, int device) {
  constexpr int kCapabilityMajor = 75, kCapabilityMinor = 76;
  int (*attribute)(int*, int, int) = nullptr;
  LS_RETURN_IF_ERROR(library.Find("cuDeviceGetAttribute", attribute));
  int major = 0, minor = 0;
  if (attribute(&major, kCapabilityMajor, device) != 0 ||
      attribute(&minor, kCapabilityMinor, device) != 0)
    return Unavailable("CUDA does not name the GPU's architecture");
  return absl::StrCat("sm_", major, minor);
}

absl::StatusOr<int> NvidiaDriverVersion(const Library& library) {
  int (*get)(int*) = nullptr;
  LS_RETURN_IF_ERROR(library.Find("cuDriverGetVersion", get));
  int version = 0;
  if (get(&version) != 0) return Unavailable("CUDA does not name the driver's version");
  return version;
}

class Gpu : public Device {
 public:
  Gpu(Toolchain toolchain, const Api& api, std::string name, void* context, void* stream)
      : Device(std::move(toolchain)),
        api_(api),
        name_(std::move(name)),
        context_(context),
        stream_(stream),
        anchor_(Gpu::Allocate(0).value_or(nullptr)) {}
  ~Gpu() override {
    anchor_.reset();
    loaded_.reset();
    Current().stream_destroy(stream_);
  }

  std::string Describe() const override { return absl::StrCat(name_, " (", toolchain().arch, ")"); }

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(int64_t bytes) override {
    auto memory = std::make_unique<GpuMemory>(*this);
    LS_RETURN_IF_ERROR(api_.Check(Current().allocate(&memory->address, bytes + 1), "allocating"));
    return memory;
  }

  // Copies wait for the stream, and the stream for them, because it is made without flags.
  absl::Status Upload(Span to, const void* from) override {
    return api_.Check(to.bytes == 0 ? 0 : Current().upload(to.address(), from, to.bytes),
                      "copying");
  }

  absl::Status Download(Span from, void* to) override {
    LS_RETURN_IF_ERROR(Synchronize());
    return api_.Check(from.bytes == 0 ? 0 : api_.download(to, from.address(), from.bytes),
                      "copying");
  }

  absl::Status Poison(Span span) override {
    return api_.Check(
        span.bytes == 0 ? 0 : Current().fill(span.address(), 0xff, span.bytes, stream_), "filling");
  }

  absl::StatusOr<std::vector<Launcher>> Load(Module module) override {
    if (loaded_ == nullptr || module.binary != loaded_->image) {
      auto next = std::make_shared<GpuModule>(*this, std::move(module.binary));
      void* handle = nullptr;
      LS_RETURN_IF_ERROR(
          api_.Check(Current().module_load(&handle, next->image.data()), "loading kernels"));
      next->handle = handle;
      loaded_ = std::move(next);
    }
    std::vector<Launcher> launchers;
    for (const Kernel& kernel : module.kernels) {
      if (toolchain().kind == Toolchain::Kind::kHip && kernel.blocks * kernel.threads > UINT32_MAX)
        return Unsupported("HIP cannot launch 2^32 threads");
      void* function = nullptr;
      LS_RETURN_IF_ERROR(
          api_.Check(Current().module_function(&function, loaded_->handle, kernel.name.c_str()),
                     "loading kernels"));
      // On NVIDIA's GPUs, a block of shared memory past 48 KiB has to be asked for.
      const bool asks = api_.cuda_set_attribute != nullptr && !kernel.products.empty();
      const int shared = asks ? static_cast<int>(kernel.SharedOffsets().back()) : 0;
      if (asks)
        LS_RETURN_IF_ERROR(api_.Check(api_.cuda_set_attribute(function, kMostDynamicShared, shared),
                                      "loading kernels"));
      launchers.push_back([this, loaded = loaded_, function, shared, blocks = kernel.blocks,
                           threads = kernel.threads](const std::vector<Span>& spans) {
        return api_.Check(Current().launch(function, blocks, 1, 1, threads, 1, 1, shared, stream_,
                                           LaunchArguments(spans).get(), nullptr),
                          "launching");
      });
    }
    return launchers;
  }

  absl::StatusOr<Action> Capture(const Action& body) override {
    LS_RETURN_IF_ERROR(
        api_.Check(Current().capture_begin(stream_, kCaptureModeThreadLocal), "capturing"));
    absl::Status status = body();
    void *graph = nullptr, *instance = nullptr;
    status.Update(api_.Check(api_.capture_end(stream_, &graph), "capturing"));
    if (status.ok()) status = api_.Check(api_.graph_instantiate(&instance, graph, 0), "capturing");
    if (graph != nullptr) api_.graph_destroy(graph);
    LS_RETURN_IF_ERROR(status);
    const std::shared_ptr<void> kept(instance,
                                     [this](void* h) { Current().graph_exec_destroy(h); });
    return [this, kept] {
      return api_.Check(Current().graph_launch(kept.get(), stream_), "replaying");
    };
  }

  absl::Status Synchronize() override {
    return api_.Check(Current().stream_wait(stream_), "running");
  }

 private:
  struct GpuMemory : Memory {
    explicit GpuMemory(Gpu& gpu) : gpu(gpu) {}
    ~GpuMemory() override { gpu.Current().free(address); }
    Gpu& gpu;
  };

  // HIP keeps a pointer into the image, and may read it for as long as the module is loaded.
  struct GpuModule {
    GpuModule(Gpu& gpu, std::string image) : gpu(gpu), image(std::move(image)) {}
    ~GpuModule() {
      if (handle != nullptr) gpu.Current().module_unload(handle);
    }
    Gpu& gpu;
    const std::string image;
    void* handle = nullptr;
  };

  // The context belongs to a thread, and the caller may be on any.
  const Api& Current() const {
    api_.context_set(context_);
    return api_;
  }

  const Api api_;
  const std::string name_;
  void* const context_;
  void* const stream_;
  // While this is held, the driver does not unmap and map its pool between two small programs.
  std::unique_ptr<Memory> anchor_;
  // The last module, whose binary the next may share.
  std::shared_ptr<GpuModule> loaded_;
};

const char* Absent(bool amd) {
  return amd ? "no AMD GPU (--backend host needs none)"
             : "no NVIDIA GPU (--backend host needs none)";
}

absl::StatusOr<Library> OpenRuntime(bool amd) {
  if (amd) return OpenRocm("libamdhip64", Absent(amd));
  const absl::StatusOr<Library> driver = Library::Open({"libcuda.so.1"});
  if (driver.ok()) return driver;
  return Unavailable(Absent(amd), ": ", driver.status().message(),
                     "; install NVIDIA's driver, or give the container access to it");
}

absl::StatusOr<std::unique_ptr<Device>> Start(const Library& runtime, bool amd,
                                              const std::string& library) {
  const char* const absent = Absent(amd);
  Api api;
  LS_RETURN_IF_ERROR(api.Find(runtime, amd));
  if (amd) SwitchOffComgrCache();
  int device = 0;
  LS_RETURN_IF_ERROR(Annotate(api.Check(api.init(0), "starting"), absent));
  LS_RETURN_IF_ERROR(Annotate(api.Check(api.device_get(&device, 0), "starting"), absent));
  LS_ASSIGN_OR_RETURN(const std::string arch,
                      amd ? AmdArch(runtime, device) : NvidiaArch(runtime, device));
  LS_ASSIGN_OR_RETURN(const int driver_version, amd ? 0 : NvidiaDriverVersion(runtime));
  LS_ASSIGN_OR_RETURN(Toolchain toolchain, FindGpuToolchain(arch, library, driver_version));
  char name[256] = {};
  void *context = nullptr, *stream = nullptr;
  LS_RETURN_IF_ERROR(api.Check(api.device_name(name, sizeof name - 1, device), "starting"));
  LS_RETURN_IF_ERROR(api.Check(api.context_retain(&context, device), "starting"));
  LS_RETURN_IF_ERROR(api.Check(api.context_set(context), "starting"));
  LS_RETURN_IF_ERROR(api.Check(api.stream_create(&stream, 0), "starting"));
  return std::make_unique<Gpu>(std::move(toolchain), api, name, context, stream);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenGpu(Toolchain::Kind kind, const std::string& library) {
  const bool amd = kind == Toolchain::Kind::kHip;
  LS_ASSIGN_OR_RETURN(const Library runtime,
                      library.empty() ? OpenRuntime(amd) : OpenGpuLibrary(library));
  absl::StatusOr<std::unique_ptr<Device>> gpu = Start(runtime, amd, library);
  const bool is_of_other_kind =
      !runtime.Has(amd ? "hipInit" : "cuInit") && runtime.Has(amd ? "cuInit" : "hipInit");
  if (gpu.ok() || library.empty() || is_of_other_kind) return gpu;
  return BrokenGpuLibrary(library, gpu.status());
}

}  // namespace lockstep
