// Stand-ins for NVIDIA's libraries, as far as their releases differ. choice_test.sh builds each
// with one of -DDRIVER, -DNVRTC and -DLINKER, and with -DMAJOR and -DMINOR. They run no kernel: the
// PTX and the cubin hold only the major version that made them. The script adds the driver's other
// functions, which succeed and do nothing.

#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstring>

#if defined(MAJOR)

#define TEXT_OF(x) #x
#define TEXT(x) TEXT_OF(x)

namespace {

constexpr int kVersion = MAJOR * 1000 + MINOR * 10;

template <typename T, typename Value>
int Give(T* to, Value value) {
  *to = value;
  return 0;
}

[[maybe_unused]] bool Has(const char* option, int count, const char** options) {
  while (count-- > 0) {
    if (std::strcmp(options[count], option) == 0) return true;
  }
  return false;
}

}  // namespace

extern "C" {

#if defined(DRIVER)

int cuDriverGetVersion(int* version) { return Give(version, kVersion); }
int cuGetErrorName(int, const char** name) { return Give(name, "CUDA_ERROR_INVALID_IMAGE"); }
int cuFuncSetAttribute() { return 0; }
int cuDeviceGetAttribute(int* value, int attribute, int) {
  return Give(value, attribute == 75 ? CAPABILITY : 0);
}
int cuModuleLoadData(void** module, const char* cubin) {
  std::fprintf(stderr, "loading a cubin of CUDA %d\n", *cubin);
  return *cubin > MAJOR ? 200 : Give(module, module);
}

#elif defined(NVRTC)

int nvrtcVersion(int* major, int* minor) { return Give(major, MAJOR) + Give(minor, MINOR); }
// CUDA 13 dropped Volta.
int nvrtcGetNumSupportedArchs(int* count) { return Give(count, MAJOR < 13 ? 2 : 1); }
int nvrtcGetSupportedArchs(int* archs) {
  return Give(archs, 90) + (MAJOR < 13 ? Give(archs + 1, 70) : 0);
}
int nvrtcCreateProgram() { return 0; }
int nvrtcDestroyProgram() { return 0; }
int nvrtcCompileProgram(void*, int count, const char** options) {
  if (Has("--no-cache", count, options) != (kVersion >= 12090)) return 5;
  return dlopen("libnvrtc-builtins.so." TEXT(MAJOR) "." TEXT(MINOR), RTLD_NOW) != nullptr ? 0 : 7;
}
int nvrtcGetProgramLogSize(void*, size_t* size) { return Give(size, 0); }
int nvrtcGetProgramLog() { return 0; }
int nvrtcGetPTXSize(void*, size_t* size) { return Give(size, 1); }
int nvrtcGetPTX(void*, char* ptx) { return Give(ptx, MAJOR); }

#elif defined(LINKER)

#if MAJOR == 12 && MINOR < 3
#define NAME(name) __nvJitLink##name##_12_0
#else
#define NAME(name) nvJitLink##name
int nvJitLinkVersion(unsigned* major, unsigned* minor) {
  return Give(major, MAJOR) + Give(minor, MINOR);
}
#endif

// An old release refuses the option, and a new one must not be left to use its cache.
int NAME(Create)(void**, uint32_t count, const char** options) {
  return Has("-no-cache", count, options) == (kVersion >= 12050) ? 0 : 1;
}
int NAME(AddData)() { return 0; }
int NAME(Complete)() { return 0; }
int NAME(Destroy)() { return 0; }
int NAME(GetLinkedCubinSize)(void*, size_t* size) { return Give(size, 1); }
int NAME(GetLinkedCubin)(void*, char* cubin) { return Give(cubin, MAJOR); }

#endif
}

#endif  // defined(MAJOR)
