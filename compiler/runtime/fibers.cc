#include "compiler/runtime/fibers.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <boost/context/detail/fcontext.hpp>
#include <cstring>
#include <vector>

namespace lockstep {
namespace {

using boost::context::detail::fcontext_t;
using boost::context::detail::jump_fcontext;
using boost::context::detail::make_fcontext;
using boost::context::detail::transfer_t;

// Not a multiple of the page size, so that the stacks do not all fall in the same cache sets.
constexpr size_t kStackBytes = (1 << 17) + 320;

// Its frames hold nothing to destroy, so a fiber is simply abandoned when the grid is done.
struct Fiber {
  HostThread thread;
  const HostKernel* kernel = nullptr;
  void** arguments = nullptr;
  fcontext_t own = nullptr;
  bool waiting = false;
};

void Yield(HostThread* thread) {
  thread->scheduler = jump_fcontext(thread->scheduler, nullptr).fctx;
}

void Wait(HostThread* thread) {
  reinterpret_cast<Fiber*>(thread)->waiting = true;
  Yield(thread);
}

void RunBlocks(transfer_t from) {
  Fiber& fiber = *static_cast<Fiber*>(from.data);
  fiber.thread.scheduler = from.fctx;
  while (true) {
    fiber.kernel->call(&fiber.thread, fiber.arguments);
    Yield(&fiber.thread);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<HostLibrary>> HostLibrary::Load(absl::string_view binary) {
  std::unique_ptr<HostLibrary> library(new HostLibrary);
  // The file stays open, since the loader knows a library by its path.
  library->file_ = memfd_create("kernels", MFD_CLOEXEC);
  if (library->file_ < 0 ||
      write(library->file_, binary.data(), binary.size()) != std::ssize(binary))
    return Unavailable("cannot load kernels: ", std::strerror(errno));
  library->handle_ = dlopen(absl::StrCat("/proc/self/fd/", library->file_).c_str(), RTLD_NOW);
  if (library->handle_ == nullptr) return Unavailable("cannot load kernels: ", dlerror());
  return library;
}

HostLibrary::~HostLibrary() {
  if (handle_ != nullptr) dlclose(handle_);
  if (file_ >= 0) close(file_);
}

const HostKernel* HostLibrary::Find(const std::string& name) const {
  return static_cast<const HostKernel*>(dlsym(handle_, (name + "_export").c_str()));
}

void RunGrid(const HostKernel& kernel, int64_t blocks, int threads, void** arguments) {
  const std::unique_ptr<char[]> stacks(new char[threads * kStackBytes]);
  std::vector<Fiber> fibers(threads);
  const auto resume = [&](int t, int64_t block) {
    Fiber& fiber = fibers[t];
    if (fiber.own == nullptr)
      fiber = {{.thread = t, .wait = Wait},
               &kernel,
               arguments,
               make_fcontext(&stacks[(t + 1) * kStackBytes - 16], kStackBytes - 16, RunBlocks)};
    fiber.thread.block = static_cast<int>(block);
    fiber.waiting = false;
    fiber.own = jump_fcontext(fiber.own, &fiber).fctx;
  };
  // All threads take the same path, so the first shows whether any of them ever waits.
  resume(0, 0);
  const bool waits = fibers[0].waiting;
  for (int64_t block = 0, first = 1; block < blocks; ++block) {
    do {
      for (int t = static_cast<int>(std::exchange(first, 0)); t < threads; ++t) {
        if (waits) {
          resume(t, block);
        } else {
          HostThread thread = {t, static_cast<int>(block)};
          kernel.call(&thread, arguments);
        }
      }
    } while (fibers[0].waiting);
  }
}

}  // namespace lockstep
