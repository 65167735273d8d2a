#include "compiler/process/cores.h"

#include <sched.h>

#include <map>

#include "compiler/base/files.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

// The cores of a process in these groups, given the files under /sys/fs/cgroup.
int CoresIn(const std::string& groups, const std::map<std::string, std::string>& files = {}) {
  const TemporaryFolder root = TemporaryFolder::Create().value();
  EXPECT_TRUE(WriteFile(root.path() + "/proc/self/cgroup", groups).ok());
  for (const auto& [name, text] : files)
    EXPECT_TRUE(WriteFile(root.path() + "/sys/fs/cgroup/" + name, text).ok());
  return UsableCores(root.path());
}

TEST(Cores, AreThoseOfTheAffinityMask) {
  cpu_set_t all, one;
  ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
  EXPECT_EQ(CoresIn(""), CPU_COUNT(&all));
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(UsableCores(), 1);
  ASSERT_EQ(sched_setaffinity(0, sizeof all, &all), 0);
}

TEST(Cores, AreLimitedByTheQuotaOfAnyEnclosingGroup) {
  const int all = CoresIn("");
  if (all < 2) GTEST_SKIP() << "a quota shows only with two cores or more";
  EXPECT_EQ(CoresIn("0::/\n", {{"cpu.max", "50000 100000\n"}}), 1);
  EXPECT_EQ(CoresIn("0::/\n", {{"cpu.max", "150000 100000\n"}}), 2);
  EXPECT_EQ(CoresIn("0::/\n", {{"cpu.max", "max 100000\n"}}), all);
  EXPECT_EQ(CoresIn("0::/\n", {{"cpu.max", "100000000000 1000\n"}}), all);
  EXPECT_EQ(CoresIn("0::/pod/job\n",
                    {{"pod/cpu.max", "100000 100000\n"}, {"pod/job/cpu.max", "max 100000\n"}}),
            1);
  EXPECT_EQ(CoresIn("0::/mine\n", {{"other/cpu.max", "100000 100000\n"}}), all);

  // A container of version 1 sees its own group at the top, under the path that the host gave it.
  const auto in_container = [](const char* quota) {
    return CoresIn("4:cpuset:/docker/a\n3:cpu,cpuacct:/docker/a\n0::/\n",
                   {{"cpu/cpu.cfs_quota_us", quota}, {"cpu/cpu.cfs_period_us", "100000\n"}});
  };
  EXPECT_EQ(in_container("100000\n"), 1);
  EXPECT_EQ(in_container("-1\n"), all);
}

}  // namespace
}  // namespace lockstep
