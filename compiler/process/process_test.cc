#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>

#include "compiler/base/files.h"
#include "compiler/process/memory.h"
#include "compiler/process/pool.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

absl::StatusOr<Child> StartMoody() {
  return Child::Fork([](int socket) {
    Serve(socket, [&](const std::string& request) {
      if (request == "crash") std::abort();
      if (request == "hang") pause();
      if (request == "garbage") std::ignore = write(socket, "oops", 4);
      if (request == "throw") throw std::bad_alloc();
      if (request == "reserve" || request == "touch in a child") {
        const Child child = Child::Fork([&](int) {
                              const int touch = request == "reserve" ? 0 : MAP_POPULATE;
                              std::ignore = mmap(nullptr, 128 << 20, PROT_READ | PROT_WRITE,
                                                 MAP_PRIVATE | MAP_ANONYMOUS | touch, -1, 0);
                              pause();
                            }).value();
        usleep(request == "reserve" ? 500'000 : 60'000'000);
      }
      return request + "!";
    });
  });
}

TEST(ProcessPool, ABadWorkerCostsOnlyItsOwnRequest) {
  ProcessPool pool(2, StartMoody);
  const std::string large(3 << 20, 'x');
  const auto answers = pool.Map({"a", "crash", "hang", large, "garbage", "b"}, 2);
  EXPECT_EQ(answers[0].value(), "a!");
  EXPECT_EQ(answers[1].status(), absl::AbortedError("SIGABRT"));
  EXPECT_TRUE(absl::IsDeadlineExceeded(answers[2].status()));
  EXPECT_TRUE(answers[3].value() == large + "!");
  EXPECT_TRUE(absl::IsDataLoss(answers[4].status()));
  EXPECT_EQ(answers[5].value(), "b!");
}

TEST(ProcessPool, LimitsWhatAWorkerAndItsChildrenTouch) {
  ProcessPool pool(1, StartMoody, 64 << 20);
  const auto answers = pool.Map({"reserve", "touch in a child", "throw", "a"}, 60);
  EXPECT_EQ(answers[0].value(), "reserve!");
  EXPECT_EQ(answers[1].status(), absl::ResourceExhaustedError("more than 64 MiB resident"));
  EXPECT_EQ(answers[2].status(), absl::AbortedError("SIGABRT"));
  EXPECT_EQ(answers[3].value(), "a!");
}

TEST(ProcessPool, WeighsAWorkerHoweverSoonItAnswers) {
  ProcessPool pool(1, StartMoody, 1);
  for (const auto& answer : pool.Map({"a", "b", "c"}, 60))
    EXPECT_TRUE(absl::IsResourceExhausted(answer.status()));
}

bool IsAlive(pid_t pid) {
  return ReadFile(absl::StrCat("/proc/", pid, "/stat")).value_or(") Z").find(") Z") ==
         std::string::npos;
}

bool EndsSoon(pid_t pid) {
  for (int i = 0; i < 1000 && IsAlive(pid); ++i) usleep(10'000);
  return !IsAlive(pid);
}

TEST(Child, TakesDescendantsInOtherGroupsWithIt) {
  Child child = Child::Fork([](int) {
                  if (fork() == 0 && setsid() > 0) fork();
                  pause();
                }).value();
  while (ProcessTree(child.pid()).size() < 3) usleep(1000);
  const std::vector<pid_t> tree = ProcessTree(child.pid());
  child.Stop();
  for (const pid_t pid : tree) EXPECT_TRUE(EndsSoon(pid));
}

TEST(Child, DiesWithItsParent) {
  Child parent = Child::Fork([](int socket) {
                   const Child child = Child::Fork([](int) { pause(); }).value();
                   const pid_t pid = child.pid();
                   std::ignore = write(socket, &pid, sizeof pid);
                   pause();
                 }).value();
  pollfd ready = {parent.socket(), POLLIN};
  pid_t pid = 0;
  ASSERT_EQ(poll(&ready, 1, -1), 1);
  ASSERT_EQ(read(parent.socket(), &pid, sizeof pid), sizeof pid);
  EXPECT_TRUE(IsAlive(pid));
  kill(parent.pid(), SIGKILL);
  EXPECT_TRUE(EndsSoon(pid));
}

TEST(RunCommand, GivesOutputAndHowItEnded) {
  const CommandResult result =
      RunCommand({"sh", "-c", "echo $A; echo b >&2; exit 3"}, {{"A", "a"}}, 60).value();
  EXPECT_EQ(result.output, "a\nb\n");
  EXPECT_EQ(result.exit_code, 3);
  EXPECT_EQ(RunCommand({"sh", "-c", "kill -SEGV $$"}, {}, 60)->exit_code, 128 + SIGSEGV);
  EXPECT_TRUE(RunCommand({"sh", "-c", "while :; do echo spam; done"}, {}, 0.1)->timed_out);
  EXPECT_FALSE(RunCommand({"no-such-program"}, {}, 60).ok());
}

}  // namespace
}  // namespace lockstep
