#include "tools/cli/scratch.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "compiler/process/memory.h"

namespace lockstep {
namespace {

// TemporaryFolder prefers it to TMPDIR.
constexpr char kFolderVariable[] = "LOCKSTEP_TEMPORARY_FOLDER";
constexpr int kEndingSignals[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU};

// What a signal handler needs. Forks inherit it, and are not the owner.
struct {
  pid_t owner = 0, sweeper = 0;
  int socket = -1;
  const char *folder = nullptr, *users_tmpdir = nullptr;
} current;

// Runs in the sweeper. The socket closes when the command ends, or asks for this.
void AwaitEndAndStopChildren(pid_t command, int socket) {
  for (const int number : kEndingSignals) std::signal(number, SIG_IGN);
  prctl(PR_SET_PDEATHSIG, 0);
  // Whoever reads the command's output should not wait for this process.
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(fd);
  for (char byte = 0; read(socket, &byte, 1) < 0 && errno == EINTR;) continue;
  if (getppid() != command) return;
  for (const pid_t pid : ProcessTree(command)) {
    if (pid != command && pid != getpid()) kill(pid, SIGKILL);
  }
}

}  // namespace

Scratch::Scratch() {
  // Were one of the standard three closed, the socket would take its place.
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  absl::StatusOr<TemporaryFolder> folder = TemporaryFolder::Create();
  if (!folder.ok()) return;
  folder_.emplace(*std::move(folder));
  absl::StatusOr<Child> sweeper = Child::Fork([this, command = getpid()](int socket) {
    AwaitEndAndStopChildren(command, socket);
    folder_.reset();
  });
  if (!sweeper.ok()) return;
  sweeper_.emplace(*std::move(sweeper));
  current = {getpid(), sweeper_->pid(), sweeper_->socket(), folder_->path().c_str(),
             std::getenv("TMPDIR")};
  setenv("TMPDIR", current.folder, 1);
  unsetenv(kFolderVariable);
  for (const int number : kEndingSignals) {
    // As under nohup.
    if (std::signal(number, EndBySignal) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

Scratch::~Scratch() {
  // The sweeper stays until there is nothing left for it to do.
  folder_.reset();
  current = {};
}

Environment UsersEnvironment() {
  Environment environment = CurrentEnvironment();
  if (current.folder == nullptr) return environment;
  environment[kFolderVariable] = current.folder;
  environment.erase("TMPDIR");
  if (current.users_tmpdir != nullptr) environment["TMPDIR"] = current.users_tmpdir;
  return environment;
}

void EndBySignal(int number) {
  if (getpid() == current.owner) {
    shutdown(current.socket, SHUT_WR);
    while (waitpid(current.sweeper, nullptr, 0) < 0 && errno == EINTR) continue;
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace lockstep
