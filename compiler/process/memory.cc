#include "compiler/process/memory.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "absl/strings/numbers.h"
#include "compiler/base/files.h"
#include "compiler/base/names.h"
#include "compiler/process/cgroup.h"

namespace lockstep {
namespace {

// Adds up a line such as "Pss:  302 kB" of each process's `file`.
int64_t SumBytes(const std::vector<pid_t>& pids, const char* file, const std::string& field) {
  int64_t kib = 0;
  for (const pid_t pid : pids) {
    const std::string text = ReadFile(absl::StrCat("/proc/", pid, "/", file)).value_or("");
    if (const size_t at = text.find("\n" + field); at != std::string::npos)
      kib += std::strtoll(&text[at + 1 + field.size()], nullptr, 10);
  }
  return kib * 1024;
}

}  // namespace

std::vector<pid_t> ProcessTree(pid_t root) {
  std::vector<pid_t> tree = {root};
  for (size_t i = 0; i < tree.size(); ++i) {
    for (const std::string& thread : ListFolder(absl::StrCat("/proc/", tree[i], "/task"))) {
      for (const std::string& word : Split(ReadFile(thread + "/children").value_or(""), ' ')) {
        if (pid_t child = 0; absl::SimpleAtoi(word, &child)) tree.push_back(child);
      }
    }
  }
  return tree;
}

bool TreeHoldsMoreThan(pid_t root, int64_t limit_bytes) {
  const std::vector<pid_t> tree = ProcessTree(root);
  // The first sum counts shared pages again for each fork. The second walks the page tables.
  return SumBytes(tree, "status", "VmRSS:") > limit_bytes &&
         SumBytes(tree, "smaps_rollup", "Pss:") > limit_bytes;
}

int64_t UsableMemoryBytes() {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const std::string& group : ControlGroups("memory")) {
    for (const char* file : {"/memory.max", "/memory.limit_in_bytes"}) {
      if (int64_t limit = 0; absl::SimpleAtoi(ReadFile(group + file).value_or(""), &limit))
        bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

}  // namespace lockstep
