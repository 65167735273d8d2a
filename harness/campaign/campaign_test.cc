// Failures that come and go, on a target that works in Lockstep's own processes.
// tools/cli/vouching_test.sh has those behind an adapter.

#include "harness/campaign/campaign.h"

#include <cstdlib>
#include <random>

#include "compiler/reference/evaluate.h"
#include "gtest/gtest.h"
#include "harness/lockstep/anatomy.h"
#include "harness/triage/recurrence.h"

namespace lockstep {
namespace {

enum class Fault : uint8_t { kNone, kWrongInModule, kCrashInModule, kWrongByChance };

// The reference, with a fault.
class FaultyTarget : public Target {
 public:
  std::vector<absl::StatusOr<Observation>> RunAll(
      const std::vector<RunRequest>& requests) override {
    const bool shared = requests.size() > 1;
    if (fault == Fault::kCrashInModule && shared) std::abort();
    std::vector<absl::StatusOr<Observation>> seen;
    for (const RunRequest& request : requests) {
      RunResult result = Evaluate(request.graph, request.calls[0]).value();
      if ((fault == Fault::kWrongInModule && shared) ||
          (fault == Fault::kWrongByChance && std::random_device()() % 10 == 0))
        result.outputs[0] = Tensor::Filled({DType::kU8, {7, 7, 7}}, 0);
      seen.emplace_back(Observation{{result}});
    }
    return seen;
  }

  const Description& Describe() const override { return description_; }
  const Anatomy& anatomy() const override { return anatomy_; }
  absl::StatusOr<Settings> Normalize(const Settings& given) const override { return given; }
  bool NeedsConsent(const std::string&, const std::string&) const override { return false; }
  int BatchSize(const Settings&, int) const override { return 16; }
  absl::StatusOr<std::string> Dump(const RunRequest&, const Culprit&) override { return ""; }

  Fault fault = Fault::kNone;

 private:
  const Description description_ = {
      .exact = true, .comparisons = {{.name = "reference"}}, .ladder = {{"whole"}}};
  const GateAnatomy anatomy_{};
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
  EXPECT_FALSE(findings[0].failure.flaky);
  EXPECT_TRUE(ReplayOf(findings[0]).failed());
  target_.fault = Fault::kNone;
  EXPECT_TRUE(ReplayOf(findings[0]).passed());
}

TEST_F(Elusive, ACrashThatNoSingleCaseRepeatsIsKept) {
  const std::vector<Finding> findings = Find(Fault::kCrashInModule, 8);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].batch, 1);
  EXPECT_EQ(ReplayOf(findings[0]).summary(), "crash: SIGABRT");
}

TEST_F(Elusive, AFailureByChanceGetsItsRate) {
  const std::vector<Finding> findings = Find(Fault::kWrongByChance, 400);
  const auto flaky =
      std::ranges::find_if(findings, [](const Finding& f) { return f.failure.flaky; });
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
