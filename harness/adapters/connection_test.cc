#include "harness/adapters/connection.h"

#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

using absl::StatusCode;
using nlohmann::json;

constexpr int64_t kMib = 1 << 20;

class ConnectionTest : public testing::Test {
 protected:
  Connection Connect(int64_t memory_bytes = 0) const {
    return Connection({{"python3", "harness/adapters/testdata/greedy_adapter.py"}}, folder_.path(),
                      nullptr, memory_bytes);
  }

  static json Doing(const std::string& steps) { return {{"do", json::parse("[" + steps + "]")}}; }

  // Also checks that the next request gets a new adapter.
  static void ExpectEnd(Connection& connection, const json& request, StatusCode code,
                        const std::string& said, double seconds = 60) {
    const absl::Status status = connection.Ask(request, seconds).status();
    EXPECT_EQ(status.code(), code) << status;
    EXPECT_TRUE(absl::StrContains(status.message(), said)) << status;
    EXPECT_FALSE(connection.running());
    EXPECT_LE(connection.LastWords().size(), 2000);
    EXPECT_TRUE(connection.Ask(Doing(""), 60).ok());
  }

  std::string PidFile() const { return folder_.path() + "/daemon"; }
  std::string Daemon(int mib = 0) const {
    unlink(PidFile().c_str());
    return json::array({"daemon", PidFile(), mib}).dump();
  }
  bool DaemonLives() const { return kill(std::stoi(*ReadFile(PidFile())), 0) == 0; }

  const TemporaryFolder folder_ = *TemporaryFolder::Create();
};

TEST_F(ConnectionTest, AFloodEndsTheAdapter) {
  Connection connection = Connect();
  ExpectEnd(connection, Doing(R"(["write", 1, "{chatter\n", 500])"), StatusCode::kDataLoss,
            "flooded stdout: over 32 MiB");
  ExpectEnd(connection, Doing(R"(["write", 1, "x", 500])"), StatusCode::kDataLoss,
            "a line of over 32 MiB");
  ExpectEnd(connection, Doing(R"(["write", 2, "x", 500])"), StatusCode::kDataLoss,
            "flooded stderr");
}

TEST_F(ConnectionTest, EachRequestHasAnAllowanceOfItsOwn) {
  Connection connection = Connect();
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(
        connection.Ask(Doing(R"(["write", 1, "some chatter\n", 10], ["write", 2, "x", 10])"), 60)
            .ok());
  }
}

TEST_F(ConnectionTest, ALargeReplyPassesOnlyIfItIsExpected) {
  Connection connection = Connect();
  json request = Doing("");
  request["mib"] = 36;
  const absl::StatusOr<json> reply = connection.Ask(request, 120, 27 * kMib);
  ASSERT_TRUE(reply.ok()) << reply.status();
  EXPECT_EQ(reply->at("data").get<std::string>().size(), 36 * kMib);
  ExpectEnd(connection, request, StatusCode::kDataLoss, "too long for the reply");
}

TEST_F(ConnectionTest, ALineThatNestsWithoutEndIsNoReply) {
  Connection connection = Connect();
  json request = Doing("");
  request["depth"] = 50;
  EXPECT_TRUE(connection.Ask(request, 60).ok());
  request["depth"] = 100'000;
  ExpectEnd(connection, request, StatusCode::kDeadlineExceeded, "no answer", 1);
}

TEST_F(ConnectionTest, LastWordsAreTheEndOfOneRequest) {
  Connection connection = Connect();
  ASSERT_TRUE(connection.Ask(Doing(R"(["write", 2, "x", 5], ["say", "end"])"), 60).ok());
  EXPECT_EQ(connection.LastWords(), std::string(1997, 'x') + "end");
  EXPECT_EQ(connection.Ask(Doing(R"(["say", "bye"], ["exit", 7])"), 60).status(),
            absl::AbortedError("exit code 7"));
  EXPECT_EQ(connection.LastWords(), "bye");
  EXPECT_TRUE(ListFolder(folder_.path()).empty());
}

TEST_F(ConnectionTest, MemoryCountsForTheAdapterAndItsDaemons) {
  // Lockstep's own memory does not count, though the keeper is a copy of it.
  const std::string ours(300 * kMib, 'x');
  Connection connection = Connect(100 * kMib);
  EXPECT_TRUE(connection.Ask(Doing(R"(["hold", 50], ["sleep", 0.3])"), 60).ok());
  ExpectEnd(connection, Doing(R"(["hold", 60], ["sleep", 100])"), StatusCode::kResourceExhausted,
            "more than 100 MiB");
  ExpectEnd(connection, Doing(Daemon(120) + R"(, ["sleep", 100])"), StatusCode::kResourceExhausted,
            "more than 100 MiB");
  EXPECT_FALSE(DaemonLives());
  EXPECT_EQ(ours.find('y'), ours.npos);
}

TEST_F(ConnectionTest, ADaemonEndsHoweverItsAdapterDoes) {
  Connection connection = Connect();
  for (const auto& [step, code, said] :
       {std::tuple(R"(["exit", 0])", StatusCode::kAborted, "exit code 0"),
        std::tuple(R"(["kill_group"])", StatusCode::kAborted, "SIGKILL"),
        std::tuple(R"(["sleep", 100])", StatusCode::kDeadlineExceeded, "no answer in 1 s")}) {
    ASSERT_TRUE(connection.Ask(Doing(Daemon()), 60).ok());
    EXPECT_TRUE(DaemonLives());
    ExpectEnd(connection, Doing(step), code, said, code == StatusCode::kAborted ? 60 : 1);
    EXPECT_FALSE(DaemonLives());
  }
  ASSERT_TRUE(connection.Ask(Doing(Daemon()), 60).ok());
  connection.Stop();
  EXPECT_FALSE(DaemonLives());
}

TEST_F(ConnectionTest, ADaemonEndsWhenLockstepIsKilled) {
  const json request = Doing(Daemon() + R"(, ["sleep", 100])");
  const absl::StatusOr<Child> lockstep =
      Child::Fork([&](int) { std::ignore = Connect().Ask(request, 100); });
  ASSERT_TRUE(lockstep.ok());
  const double deadline = Now() + 30;
  while (!FileExists(PidFile()) && Now() < deadline) poll(nullptr, 0, 10);
  ASSERT_TRUE(FileExists(PidFile()) && DaemonLives());
  kill(-lockstep->pid(), SIGKILL);
  while (DaemonLives() && Now() < deadline) poll(nullptr, 0, 10);
  EXPECT_FALSE(DaemonLives());
}

TEST_F(ConnectionTest, AForkLeavesItsParentsAdapterAlone) {
  Connection connection = Connect();
  ASSERT_TRUE(connection.Ask(Doing(Daemon()), 60).ok());
  absl::StatusOr<Child> fork = Child::Fork([&](int) {
    const bool answered = connection.Ask(Doing(""), 60).ok();
    connection.Stop();
    _exit(answered ? 0 : 1);
  });
  ASSERT_TRUE(fork.ok());
  while (!fork->Ended()) poll(nullptr, 0, 10);
  EXPECT_EQ(fork->Stop(), 0);
  EXPECT_TRUE(connection.Ask(Doing(R"(["say", "here"])"), 60).ok());
  EXPECT_EQ(connection.LastWords(), "here");
  EXPECT_TRUE(DaemonLives());
}

}  // namespace
}  // namespace lockstep
