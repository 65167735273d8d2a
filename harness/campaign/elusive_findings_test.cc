// Failures that come and go, on a target that works in Lockstep's own processes.
// tools/cli/vouching_test.sh has those behind an adapter.

#include <cstdlib>
#include <random>

#include "compiler/reference/evaluate.h"
#include "gtest/gtest.h"
#include "harness/campaign/campaign.h"
#include "harness/triage/recurrence.h"

namespace lockstep {
namespace {

enum class Fault : uint8_t { kNone, kWrongInModule, kCrashInModule, kWrongByChance };

// The reference, with a fault.
class FaultyTarget : public Target {
 public:
  absl::StatusOr<Observation> Run(const RunRequest& request) override {
    LS_ASSIGN_OR_RETURN(RunResult result, Evaluate(request.graph, request.calls[0]));
    graphs_in_module_ += rehearsing_;
    const bool shared = !rehearsing_ && graphs_in_module_ > 1;
    if (fault == Fault::kCrashInModule && shared) std::abort();
    if ((fault == Fault::kWrongInModule && shared) ||
        (fault == Fault::kWrongByChance && std::random_device()() % 10 == 0))
      result.outputs[0] = Tensor::Filled({DType::kU8, {7, 7, 7}}, 0);
    return Observation{{result}};
  }

  void Rehearse(const std::function<void()>& requests) override {
    graphs_in_module_ = 0;
    rehearsing_ = true;
    requests();
    rehearsing_ = false;
  }

  const std::vector<TargetSetting>& settings() const override { return settings_; }
  absl::StatusOr<Settings> Normalize(const Settings& given) const override { return given; }
  std::vector<std::string> Backends(const Settings&) override { return {}; }
  absl::StatusOr<std::optional<Culprit>> FirstWrongStage(const RunRequest&,
                                                         const RunResult&) override {
    return std::nullopt;
  }
  absl::StatusOr<std::string> Dump(const RunRequest&, const std::string&) override { return ""; }
  const OpRegistry& ops() const override { return ops_; }

  Fault fault = Fault::kNone;

 private:
  std::vector<TargetSetting> settings_;
  OpRegistry ops_;
  bool rehearsing_ = false;
  int graphs_in_module_ = 0;
};

class Elusive : public testing::Test {
 protected:
  std::vector<Finding> Find(Fault fault, int64_t cases) {
    target_.fault = fault;
    FuzzRun run = {{.nodes = 1,
                    .ops = {"neg"},
                    .oracles = {"reference"},
                    .settings = {{"backend", "host"}},
                    .triage = false},
                   {Shard()}};
    EXPECT_EQ(Fuzz(run, *RunFolder::Lock(folder_.path()).value(), prober_, {.cases = cases}),
              absl::OkStatus());
    return ReadRun(folder_.path()).value().shards[0].findings;
  }

  Verdict ReplayOf(const Finding& finding) {
    const Case c = ReadCase(folder_.path() + "/" + finding.file).value();
    return Replay(c, ReplaysFor(c.conditions).runs, prober_).value();
  }

  FaultyTarget target_;
  Prober prober_ = Prober::Create(target_).value();
  const TemporaryFolder folder_ = TemporaryFolder::Create(testing::TempDir()).value();
};

TEST_F(Elusive, AWrongResultInASharedModuleReplays) {
  const std::vector<Finding> findings = Find(Fault::kWrongInModule, 8);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].batch, 1);
  EXPECT_FALSE(findings[0].flaky);
  EXPECT_TRUE(ReplayOf(findings[0]).failed());
  target_.fault = Fault::kNone;
  EXPECT_TRUE(ReplayOf(findings[0]).passed());
}

TEST_F(Elusive, ACrashThatNoSingleCaseRepeatsIsKept) {
  const std::vector<Finding> findings = Find(Fault::kCrashInModule, 8);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].batch, 1);
  EXPECT_EQ(ReplayOf(findings[0]).signature, "crash: SIGABRT");
}

TEST_F(Elusive, AFailureByChanceGetsItsRate) {
  const std::vector<Finding> findings = Find(Fault::kWrongByChance, 400);
  const auto flaky = std::ranges::find(findings, true, &Finding::flaky);
  ASSERT_NE(flaky, findings.end());
  ASSERT_TRUE(flaky->rate.has_value());
  EXPECT_EQ(flaky->rate->failures, 5);
  EXPECT_GT(flaky->count, 5);
}

TEST(Replays, GrowAsTheRateFalls) {
  EXPECT_EQ(ReplaysFor({.rate = Rate{5, 9}}).runs, 22);
  EXPECT_EQ(ReplaysFor({.rate = Rate{5, 499}}).runs, 1082);
  EXPECT_TRUE(ReplaysFor({.rate = Rate{2, 499}}).conclusive);
  EXPECT_FALSE(ReplaysFor({.rate = Rate{1, 499}}).conclusive);
}

}  // namespace
}  // namespace lockstep
