#include "harness/adapters/keeper.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "compiler/base/files.h"
#include "compiler/process/memory.h"

namespace lockstep {
namespace {

constexpr timespec kMemoryPeriod = {.tv_nsec = 50'000'000};
// A process that is stuck in the kernel, or is another user's, is given up after this.
constexpr double kMostKillSeconds = 5;

// The keeper is a copy of Lockstep, and the pages that it keeps are not the program's.
int64_t OwnBytes() {
  const std::string text = ReadFile("/proc/self/smaps_rollup").value_or("");
  const size_t at = text.find("\nPss:");
  return at == text.npos ? 0 : std::strtoll(&text[at + 5], nullptr, 10) * 1024;
}

bool IsOver(int64_t memory_bytes) {
  return memory_bytes > 0 && TreeHoldsMoreThan(getpid(), memory_bytes) &&
         TreeHoldsMoreThan(getpid(), memory_bytes + OwnBytes());
}

// Until no child is left, since one may fork between the listing and the signal.
void KillDescendants() {
  for (const double deadline = Now() + kMostKillSeconds; Now() < deadline; poll(nullptr, 0, 1)) {
    for (const pid_t pid : ProcessTree(getpid())) {
      if (pid == getpid()) continue;
      kill(-pid, SIGKILL);
      kill(pid, SIGKILL);
    }
    pid_t reaped = 0;
    while ((reaped = waitpid(-1, nullptr, WNOHANG)) > 0) continue;
    if (reaped < 0) return;
  }
}

void Watch(pid_t program, const sigset_t& signals, int64_t memory_bytes, Keeper::End& end) {
  for (double looked = Now();;) {
    if (sigtimedwait(&signals, nullptr, memory_bytes > 0 ? &kMemoryPeriod : nullptr) == SIGTERM)
      return;
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (pid != program) continue;
      end.wait_status = status;
      return;
    }
    if (Now() - looked < kMemoryPeriod.tv_nsec * 1e-9) continue;
    looked = Now();
    end.over_memory = IsOver(memory_bytes);
    if (end.over_memory) return;
  }
}

void Keep(const std::function<void(int socket)>& main, int socket, int64_t memory_bytes,
          Keeper::End& end) {
  sigset_t signals, usual;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGTERM}) sigaddset(&signals, number);
  sigprocmask(SIG_BLOCK, &signals, &usual);
  std::signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // So that `killall -9 lockstep` leaves it to do its work.
  prctl(PR_SET_NAME, "adapter-keeper");
  const pid_t keeper = getpid(), program = fork();
  if (program < 0) return std::perror("lockstep: cannot start a process");
  if (program == 0) {
    // A signal to its whole group must not reach the keeper.
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &usual, nullptr);
    if (getppid() == keeper) main(socket);
    _exit(0);
  }
  CloseFrom(0);
  Watch(program, signals, memory_bytes, end);
  KillDescendants();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Keeper>> Keeper::Start(const std::function<void(int socket)>& main,
                                                      int64_t memory_bytes) {
  void* shared =
      mmap(nullptr, sizeof(End), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return Unavailable("cannot map memory: ", std::strerror(errno));
  End* end = new (shared) End{.wait_status = W_EXITCODE(0, SIGKILL)};
  absl::StatusOr<Child> child =
      Child::Fork([&](int socket) { Keep(main, socket, memory_bytes, *end); });
  if (child.ok()) return std::unique_ptr<Keeper>(new Keeper(*std::move(child), end));
  munmap(shared, sizeof(End));
  return child.status();
}

Keeper::~Keeper() {
  Stop();
  munmap(end_, sizeof(End));
}

Keeper::End Keeper::Stop() {
  if (child_.pid() == 0) return *end_;
  kill(child_.pid(), SIGTERM);
  for (const double deadline = Now() + kMostKillSeconds; !Ended() && Now() < deadline;)
    poll(nullptr, 0, 1);
  child_.Stop();
  return *end_;
}

}  // namespace lockstep
