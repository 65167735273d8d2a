// Child processes. Each leads a process group of its own, is killed with that group and its other
// descendants when its Child is destroyed, and dies with the thread that started it.

#ifndef LOCKSTEP_COMPILER_PROCESS_CHILD_H_
#define LOCKSTEP_COMPILER_PROCESS_CHILD_H_

#include <sys/types.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "compiler/base/status.h"

namespace lockstep {

using Environment = std::map<std::string, std::string>;

// This process's variables.
Environment CurrentEnvironment();

// The file that running `name` would start, or "".
std::string FindProgram(const std::string& name);

// Closes that file descriptor and all higher ones. It is safe after a fork.
void CloseFrom(int first);

// Seconds on a clock that never goes back.
double Now();

class Child {
 public:
  // Where a spawned program finds the socket to its parent.
  static constexpr int kSocket = 3;

  // Runs the file argv[0]. With `socket_is_output`, its stdout and stderr go to the socket instead.
  static absl::StatusOr<Child> Spawn(const std::vector<std::string>& argv,
                                     const Environment& environment, bool socket_is_output = false);
  // Runs `main` in a copy of this process, which keeps no file open but the socket and the standard
  // three. The caller must have a single thread.
  static absl::StatusOr<Child> Fork(const std::function<void(int socket)>& main);

  Child(Child&& other) noexcept;
  ~Child() { Stop(); }

  pid_t pid() const { return pid_; }
  // The parent's end, which never blocks.
  int socket() const { return socket_; }

  bool Ended() const;
  // Kills what is left, and returns the status that waitpid gave.
  int Stop();

 private:
  Child(pid_t pid, int socket) : pid_(pid), socket_(socket) {}

  pid_t pid_;
  int socket_;
};

// "exit code 3" or "SIGSEGV".
std::string DescribeEnd(int wait_status);

struct CommandResult {
  int exit_code = 0;  // 128 + N after signal N.
  bool timed_out = false;
  std::string output;  // The end of stdout and stderr.
};

// Gives up, as if at the timeout, when `should_stop` says so.
absl::StatusOr<CommandResult> RunCommand(std::vector<std::string> argv,
                                         const Environment& environment, double timeout_seconds,
                                         const std::function<bool()>& should_stop = nullptr);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_PROCESS_CHILD_H_
