// The command's temporary files. They all lie in one folder, which goes away however the command
// ends: a second process waits for the end, and so outlives even a crash or SIGKILL.

#ifndef LOCKSTEP_TOOLS_CLI_SCRATCH_H_
#define LOCKSTEP_TOOLS_CLI_SCRATCH_H_

#include <optional>

#include "compiler/base/files.h"
#include "compiler/process/child.h"

namespace lockstep {

// While it lives, TMPDIR is the folder, for this process and what it starts. There is one, in main.
class Scratch {
 public:
  // Where no folder can be made it does nothing, and a command that needs one says why.
  Scratch();
  Scratch(const Scratch&) = delete;
  ~Scratch();

 private:
  std::optional<TemporaryFolder> folder_;
  std::optional<Child> sweeper_;
};

// For a program of the user's, which may keep files under their own TMPDIR. Only Lockstep's library
// within it uses the folder.
Environment UsersEnvironment();

// A signal handler. It ends the children, removes the folder, and lets the signal end the process.
void EndBySignal(int number);

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_CLI_SCRATCH_H_
