// Lockstep kernels. Build without contraction: -ffp-contract=off, or --fmad=false.
#if defined(LS_HOST)
#define LS_BUILTIN(name) __builtin_##name
#elif defined(__CUDACC__) && !defined(__HIP__)
#if __CUDA_ARCH__ >= 800
#define LS_SM_80
#endif
// NVVM turns `x < 0 ? x : 0` into min(x, 0), which gives -0 for -0. It cannot see through these.
#define LS_SELP(bits) "{.reg .pred p; setp.ne.u32 p, %3, 0; selp." bits " %0, %1, %2, p;}"
static __device__ inline float Select(unsigned first, float a, float b) {
  asm(LS_SELP("b32") : "=f"(a) : "f"(a), "f"(b), "r"(first));
  return a;
}
static __device__ inline double Select(unsigned first, double a, double b) {
  asm(LS_SELP("b64") : "=d"(a) : "d"(a), "d"(b), "r"(first));
  return a;
}
#define LS_SELECT(first, a, b) Select(first, a, b)
#define LS_BOUNDS(threads, blocks) __launch_bounds__(threads, blocks)
#define LS_NOINLINE __noinline__
#define LS_BUILTIN(name) name
#define LS_SHUFFLE(word, lanes) __shfl_xor_sync(0xffffffffu, word, lanes)
#define LS_EXPORT(kernel)
#else
#if !defined(__HIPCC_RTC__)
#include <hip/hip_runtime.h>
#endif
#define LS_BUILTIN(name) __builtin_##name
#define LS_SHUFFLE(word, lanes) __shfl_xor(word, lanes)
#define LS_EXPORT(kernel)
#endif
#if !defined(LS_SELECT)
#define LS_SELECT(first, a, b) (first ? a : b)
#endif
#if !defined(LS_BOUNDS)
#define LS_BOUNDS(threads, blocks) __launch_bounds__(threads)
#endif
#if !defined(LS_NOINLINE)
#define LS_NOINLINE __attribute__((noinline))
#endif
#define LS_FN static __device__ inline
#define LS_TABLE static __device__ const

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
typedef u16 f16_bits;
typedef u16 bf16_bits;

template <typename T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
  T lane[N];
};

// One copy of a function for all its callers.
template <auto kFunction, typename... Operands>
static __device__ LS_NOINLINE auto Call(Operands... operands) {
  return kFunction(operands...);
}

template <typename T>
LS_FN T Shuffle(T value, int lanes) {
  int words[2] = {0, 0};
  LS_BUILTIN(memcpy)(words, &value, sizeof value);
  words[0] = LS_SHUFFLE(words[0], lanes);
  if (sizeof value > 4) words[1] = LS_SHUFFLE(words[1], lanes);
  LS_BUILTIN(memcpy)(&value, words, sizeof value);
  return value;
}
