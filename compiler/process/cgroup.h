// The control groups that limit this process.

#ifndef LOCKSTEP_COMPILER_PROCESS_CGROUP_H_
#define LOCKSTEP_COMPILER_PROCESS_CGROUP_H_

#include <string>
#include <vector>

namespace lockstep {

// The folder of each group that holds the process under `controller`, such as "cpu", in version 1
// or 2. The enclosing groups are among them, since any may have a limit. `root` goes before /proc
// and /sys.
std::vector<std::string> ControlGroups(const std::string& controller, const std::string& root = "");

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_PROCESS_CGROUP_H_
