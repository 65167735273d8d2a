#include "compiler/process/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <utility>

#include "compiler/base/files.h"
#include "compiler/base/names.h"
#include "compiler/process/memory.h"

namespace lockstep {
namespace {

constexpr size_t kKeptOutputBytes = 1 << 22;

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

bool IsProgram(const std::string& path) {
  return access(path.c_str(), X_OK) == 0 && !IsFolder(path);
}

}  // namespace

Environment CurrentEnvironment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const char* equals = std::strchr(*entry, '='))
      environment[std::string(*entry, equals - *entry)] = equals + 1;
  }
  return environment;
}

std::string FindProgram(const std::string& name) {
  if (name.find('/') != name.npos) return IsProgram(name) ? name : "";
  const char* path = std::getenv("PATH");
  for (const std::string& folder : Split(path != nullptr ? path : "/usr/bin:/bin", ':')) {
    if (IsProgram(folder + "/" + name)) return folder + "/" + name;
  }
  return "";
}

void CloseFrom(int first) {
  constexpr int kCloseRange = 436;  // Linux 5.9 has it, and glibc 2.28 has no name for it.
  if (syscall(kCloseRange, first, ~0U, 0) == 0) return;
  for (int file = first, end = std::min(getdtablesize(), 1 << 16); file < end; ++file) close(file);
}

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

absl::StatusOr<Child> Child::Fork(const std::function<void(int socket)>& main) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return Unavailable("cannot make a socket: ", std::strerror(errno));
  const pid_t parent = getpid();
  std::fflush(nullptr);
  const pid_t pid = fork();
  if (pid == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    dup2(ends[1], kSocket);
    fcntl(kSocket, F_SETFD, 0);
    CloseFrom(kSocket + 1);
    for (int number : {SIGINT, SIGTERM}) std::signal(number, SIG_DFL);
    // An exception must not unwind into the parent's code, which would clean up the parent's files.
    [&]() noexcept { main(kSocket); }();
    _exit(0);
  }
  const int error = errno;
  close(ends[1]);
  if (pid < 0) {
    close(ends[0]);
    return Unavailable("cannot start a process: ", std::strerror(error));
  }
  setpgid(pid, pid);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return Child(pid, ends[0]);
}

absl::StatusOr<Child> Child::Spawn(const std::vector<std::string>& argv,
                                   const Environment& environment, bool socket_is_output) {
  std::vector<std::string> variables;
  for (const auto& [name, value] : environment) variables.push_back(name + "=" + value);
  // Made before the fork, after which a process with threads may not allocate.
  const std::vector<char*> arguments = Pointers(argv), assignments = Pointers(variables);
  return Fork([&](int socket) {
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(socket_is_output ? socket : STDERR_FILENO, STDOUT_FILENO);
    if (socket_is_output) {
      dup2(socket, STDERR_FILENO);
      close(socket);
    }
    execve(arguments[0], arguments.data(), assignments.data());
    _exit(127);
  });
}

Child::Child(Child&& other) noexcept : pid_(std::exchange(other.pid_, 0)), socket_(other.socket_) {}

bool Child::Ended() const {
  siginfo_t info = {};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

int Child::Stop() {
  if (pid_ == 0) return 0;
  // A descendant may lead a group of its own, as an adapter does.
  for (const pid_t pid : ProcessTree(pid_)) {
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL);
  }
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  close(socket_);
  pid_ = 0;
  return status;
}

std::string DescribeEnd(int wait_status) {
  if (WIFEXITED(wait_status)) return absl::StrCat("exit code ", WEXITSTATUS(wait_status));
  const std::vector<std::string> names = Split(
      "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP "
      "TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH POLL PWR SYS",
      ' ');
  const int number = WTERMSIG(wait_status);
  return number >= 1 && number <= std::ssize(names) ? "SIG" + names[number - 1]
                                                    : absl::StrCat("signal ", number);
}

absl::StatusOr<CommandResult> RunCommand(std::vector<std::string> argv,
                                         const Environment& environment, double timeout_seconds,
                                         const std::function<bool()>& should_stop) {
  const std::string program = FindProgram(argv[0]);
  if (program.empty()) return Invalid("cannot find a program named ", Quoted(argv[0]));
  argv[0] = program;
  LS_ASSIGN_OR_RETURN(Child child, Child::Spawn(argv, environment, /*socket_is_output=*/true));
  CommandResult result;
  const double deadline = Now() + timeout_seconds;
  pollfd output = {child.socket(), POLLIN};
  for (bool ended = false; !ended && !result.timed_out;) {
    poll(&output, 1, output.fd < 0 ? 1 : 50);
    // Asked first, so that all that it wrote is read below.
    ended = child.Ended();
    char chunk[1 << 16];
    ssize_t count = 0;
    for (int reads = 0; reads < 16 && (count = read(child.socket(), chunk, sizeof chunk)) > 0;
         ++reads) {
      result.output.append(chunk, count);
    }
    result.output.erase(0, result.output.size() - std::min(result.output.size(), kKeptOutputBytes));
    if (count == 0) output.fd = -1;
    result.timed_out = !ended && (Now() > deadline || (should_stop && should_stop()));
  }
  const int status = child.Stop();
  result.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return result;
}

}  // namespace lockstep
