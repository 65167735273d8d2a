// How many cores there are for this process. Whatever starts one thing a core asks here.

#ifndef LOCKSTEP_COMPILER_PROCESS_CORES_H_
#define LOCKSTEP_COMPILER_PROCESS_CORES_H_

#include <string>

namespace lockstep {

// The cores in the affinity mask, or fewer if a control group grants less time than they have. A
// part of a core counts as one. `root` goes before /proc and /sys.
int UsableCores(const std::string& root = "");

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_PROCESS_CORES_H_
