// Commands that are shown to the user, to be pasted.

#ifndef LOCKSTEP_COMPILER_BASE_SHELL_H_
#define LOCKSTEP_COMPILER_BASE_SHELL_H_

#include <string>

namespace lockstep {

// One word for a POSIX shell. It is printable, whatever bytes it stands for.
std::string ShellQuoted(const std::string& word);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_BASE_SHELL_H_
