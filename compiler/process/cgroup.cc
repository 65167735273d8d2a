#include "compiler/process/cgroup.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "compiler/base/files.h"
#include "compiler/base/names.h"

namespace lockstep {

std::vector<std::string> ControlGroups(const std::string& controller, const std::string& root) {
  std::vector<std::string> folders;
  for (const std::string& line : Split(ReadFile(root + "/proc/self/cgroup").value_or(""), '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    // Version 2 names no controller, and version 1 may name several.
    if (fields.size() != 3 ||
        (!fields[1].empty() && std::ranges::count(Split(fields[1]), controller) == 0))
      continue;
    folders.push_back(absl::StrCat(root, "/sys/fs/cgroup/", fields[1].empty() ? "" : controller));
    for (const std::string& group : Split(fields[2], '/'))
      folders.push_back(absl::StrCat(folders.back(), "/", group));
  }
  return folders;
}

}  // namespace lockstep
