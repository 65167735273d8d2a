#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "compiler/base/files.h"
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
  const auto alive = [&] {
    return ReadFile(absl::StrCat("/proc/", pid, "/stat")).value_or(") Z").find(") Z") ==
           std::string::npos;
  };
  EXPECT_TRUE(alive());
  kill(parent.pid(), SIGKILL);
  for (int i = 0; i < 1000 && alive(); ++i) usleep(10'000);
  EXPECT_FALSE(alive());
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
