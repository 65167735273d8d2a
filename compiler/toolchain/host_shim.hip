// Lets the host's C++ compiler build HIP kernels. compiler/runtime/fibers.h is the other side.
#define LS_HOST
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)

namespace shim {

struct Coordinate {
  int x;
};

struct Thread {
  Coordinate thread, block;
  // Returns when every thread of the block has called it. Null in a kernel that never waits.
  void (*wait)(Thread*);
  void* scheduler;
  int shuffles;
};

struct Export {
  void (*call)(Thread*, void** arguments);
  int parameters;
};

static Thread* self;

static inline void Wait() {
  Thread* const waiting = self;
  waiting->wait(waiting);
  self = waiting;
}

// A thread is at most one shuffle ahead of another, so two sets of slots are enough.
static inline int Shuffle(int word, int lanes) {
  static int slots[2][1024];
  int* const set = slots[self->shuffles++ & 1];
  set[self->thread.x] = word;
  Wait();
  return set[self->thread.x ^ lanes];
}



template <typename... All, typename... Done>
static void Unpack(void (*kernel)(All...), void** arguments, Done... done) {
  if constexpr (sizeof...(Done) == sizeof...(All)) {
    kernel(static_cast<All>(done)...);
  } else {
    Unpack(kernel, arguments + 1, done..., *static_cast<void**>(*arguments));
  }
}

template <typename... All>
constexpr int Count(void (*)(All...)) {
  return sizeof...(All);
}

}  // namespace shim

#define threadIdx (shim::self->thread)
#define blockIdx (shim::self->block)
#define __syncthreads() shim::Wait()
#define LS_SHUFFLE(word, lanes) shim::Shuffle(word, lanes)
#define LS_EXPORT(kernel)                                                                      \
  extern "C" __attribute__((visibility("default"))) const shim::Export kernel##_export = {     \
      [](shim::Thread* thread, void** arguments) {                                             \
        shim::self = thread;                                                                   \
        shim::Unpack(kernel, arguments);                                                       \
      },                                                                                       \
      shim::Count(kernel)};
