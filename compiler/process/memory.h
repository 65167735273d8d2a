// How much memory a tree of processes holds, and how much the machine has for it.
//
// Memory is watched, not limited by RLIMIT_AS: PyTorch, CUDA and the sanitizers reserve far more
// addresses than they touch.

#ifndef LOCKSTEP_COMPILER_PROCESS_MEMORY_H_
#define LOCKSTEP_COMPILER_PROCESS_MEMORY_H_

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace lockstep {

// The process and its living descendants, each after its parent.
std::vector<pid_t> ProcessTree(pid_t root);

// Whether the tree's resident memory is above the limit. A page that n processes share counts as
// 1/n for each.
bool TreeHoldsMoreThan(pid_t root, int64_t limit_bytes);

// The machine's memory, or less if a control group says so.
int64_t UsableMemoryBytes();

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_PROCESS_MEMORY_H_
