#include "compiler/process/cores.h"

#include <sched.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "compiler/base/files.h"
#include "compiler/base/names.h"
#include "compiler/process/cgroup.h"

namespace lockstep {
namespace {

int CoresInAffinity() {
  // The call fails if the mask is shorter than the kernel's, and one cpu_set_t holds only 1,024.
  cpu_set_t allowed[16];
  return sched_getaffinity(0, sizeof allowed, allowed) == 0 ? CPU_COUNT_S(sizeof allowed, allowed)
                                                            : 1;
}

// Without a quota, version 2 of control groups says "max" and version 1 says -1.
int64_t CoresInQuota(const std::string& group) {
  const auto read = [&](const char* file) { return ReadFile(group + file).value_or("") + " "; };
  const std::vector<std::string> words =
      Split(read("/cpu.max") + read("/cpu.cfs_quota_us") + read("/cpu.cfs_period_us"), ' ');
  int64_t quota = 0, period = 0;
  const bool limited = words.size() == 2 && absl::SimpleAtoi(words[0], &quota) &&
                       absl::SimpleAtoi(words[1], &period) && quota > 0 && period > 0;
  return limited ? (quota - 1) / period + 1 : INT64_MAX;
}

}  // namespace

int UsableCores(const std::string& root) {
  int64_t cores = CoresInAffinity();
  for (const std::string& group : ControlGroups("cpu", root))
    cores = std::min(cores, CoresInQuota(group));
  return static_cast<int>(cores);
}

}  // namespace lockstep
