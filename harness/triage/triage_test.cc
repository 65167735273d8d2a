// The harness against planted faults, from a generated case to a blamed and reduced one.

#include "harness/triage/triage.h"

#include <unistd.h>

#include "compiler/base/names.h"
#include "compiler/base/wire.h"
#include "compiler/passes/pattern.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "harness/campaign/cases.h"
#include "harness/target/lockstep_target.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::UnorderedElementsAre;
using enum Bisection::Verdict;

class Harness : public testing::Test {
 protected:
  void Use(CompilerOptions options, double timeout_seconds = 60) {
    target_ = MakeLockstepTarget(std::move(options));
    prober_.emplace(Prober::Create(*target_, {timeout_seconds}).value());
  }
  void SetUp() override { Use({}); }

  Case Failing(const Case& c, const std::string& oracle = "reference") {
    const Checked checked = CheckByName(c, {oracle}, *prober_).value();
    EXPECT_TRUE(checked.verdict.failed());
    return checked.c;
  }
  Case Failing(const std::string& text) {
    return Failing(ParseCase("lockstep 1\n" + text).value());
  }

  // Fuzzes with one oracle. The search runs in a child, so that this process never runs the target.
  Case FirstFailure(const std::string& fault, const std::vector<std::string>& oracles) {
    const CaseSource source =
        CaseSource::Create({.oracles = oracles, .settings = {{"inject", fault}}}, *target_).value();
    const auto search = [&]() -> absl::StatusOr<std::string> {
      for (int64_t index = 0; index < 5000; ++index) {
        if (const auto suspect = source.Check(index, 1, 1)->at(0).suspect) return Encode(*suspect);
      }
      return Invalid("no case fails");
    };
    const Suspect suspect = Decode<Suspect>(prober_->Isolated(search).value()).value();
    const Checked checked =
        CheckByName(source.Make(suspect.index, suspect.oracle).value(), {suspect.oracle}, *prober_)
            .value();
    EXPECT_TRUE(checked.verdict.failed()) << fault;
    return checked.c;
  }

  Bisection Bisect(const Case& c) { return BisectCase(c, *prober_).value(); }

  std::unique_ptr<Target> target_;
  std::optional<Prober> prober_;
};

TEST_F(Harness, EveryPlantedFaultIsFoundBlamedAndReduced) {
  for (const FaultInfo& fault : AllFaults()) {
    SCOPED_TRACE(fault.name);
    const Case c = FirstFailure(fault.name, {});
    const Triaged triaged =
        Triage(c, BisectCase(c, *prober_, {.assume_deterministic = true, .max_causes = 1}).value(),
               *prober_)
            .value();
    ASSERT_EQ(triaged.c.conditions.culprits.size(), 1);
    EXPECT_EQ(triaged.c.conditions.culprits[0].pass, fault.pass);
    EXPECT_LE(triaged.c.graph.CountOps(), 8);
    Case replayed = ParseCase(PrintCase(triaged.c)).value();
    EXPECT_EQ(prober_->Check(replayed)->failure, c.conditions.failure);
    replayed.conditions.inject.clear();
    EXPECT_TRUE(prober_->Check(replayed)->passed());
  }
}

TEST_F(Harness, EachOracleAloneCatchesAFault) {
  const std::map<std::string, std::string> faults = {{"reference", "add_zero"},
                                                     {"reorder", "reorder_past_write"},
                                                     {"partition", "capture_host_op"},
                                                     {"config", "matmul_tile_tail"},
                                                     {"metamorphic", "inline_contracts_fma"},
                                                     {"determinism", "tuner_keeps_inexact"},
                                                     {"stages", "cast_chain"},
                                                     {"steering", "add_zero"},
                                                     {"sizes", "block_too_large"},
                                                     {"subprocess", "worker_drops_deterministic"},
                                                     {"cache", "cache_key_omits_wave_size"},
                                                     {"gradients", "gradient_overwritten"},
                                                     {"emitted", "six_digit_literal"},
                                                     {"builds", "six_digit_literal"},
                                                     {"backends", "six_digit_literal"}};
  for (const Oracle& oracle : AllOracles(*target_)) {
    const std::string& fault = faults.at(oracle.name);
    const Case c = FirstFailure(fault, {oracle.name});
    EXPECT_EQ(Bisect(c).blames.at(0).culprit.pass,
              std::ranges::find(AllFaults(), fault, &FaultInfo::name)->pass)
        << oracle.name;
  }
}

TEST_F(Harness, ASiteThatOnlyLeadsToTheFaultIsNotBlamed) {
  const Case c = Failing(
      "inject pack_pitch_short\nset matrix_unit=sm90\nset tile_elements=1\ninput q: f16[2,1] = 0\n"
      "input k: f16[3,1] = 0\ninput v: f16[3,9] = 0\ny = attention(q, k, v)\nreturn y");
  EXPECT_EQ(Bisect(c).blames.at(0).culprit.pass, "pack_operands");
}

TEST_F(Harness, SteeringTakesAnyNames) {
  const Case c = ParseCase(
                     "lockstep 1\noracle steering\ninput \"/l1/Add (0)\": f32[2,3] = 1\n"
                     "yq = exp(\"/l1/Add (0)\")\ny = softmax(yq)\nreturn y")
                     .value();
  const Verdict verdict = prober_->Check(c).value();
  EXPECT_TRUE(verdict.passed()) << verdict.detail;
}

TEST_F(Harness, AMismatchSaysWhereAndByHowMuch) {
  const Case c = Failing(
      "inject add_zero\ninput x: f32[2,2] = [1, 2, -0, -0]\ns = add(x, 0)\ny = "
      "reciprocal(s)\nreturn y");
  EXPECT_EQ(prober_->Check(c, /*explain=*/true)->detail,
            "output 'y' differs in 2 of 4 elements, first at [1,0]: -inf (0xff800000) compiled, "
            "inf (0x7f800000) on the reference\nthe runs first part at 's' (add)");
  EXPECT_EQ(ShowChange(c, {}, Bisect(c).blames.at(0), *prober_).substr(0, 13), "- s: f32[2,2]");
}

TEST_F(Harness, TwoFaultsThatFailOnlyTogether) {
  // Each fault makes one side of the `and` true.
  const std::string text =
      "input x: f32[1] = -0\ninput n: f32[1] = nan\na = add(x, 0)\ni = reciprocal(a)\np = lt(i, "
      "0)\nb = mul(n, 0)\nq = eq(b, 0)\ny = and(p, q)\nreturn y";
  for (const char* alone : {"inject add_zero\n", "inject mul_zero\n"}) {
    EXPECT_TRUE(
        prober_
            ->Check(ParseCase(absl::StrCat("lockstep 1\noracle reference\n", alone, text)).value())
            ->passed());
  }
  const Bisection found = Bisect(Failing("inject add_zero,mul_zero\n" + text));
  ASSERT_EQ(found.blames.size(), 1);
  EXPECT_THAT(found.blames[0].with, ElementsAre(EndsWith("add_zero@a")));
  EXPECT_THAT(found.blames[0].culprit.site, EndsWith("mul_zero@b"));
}

TEST_F(Harness, TwoIndependentFaults) {
  const Bisection found =
      Bisect(Failing("inject add_zero,inline_contracts_fma\ninput x: f32[2] = [-0, 1.1]\na = "
                     "add(x, 0)\nm = mul(x, x)\nb = add(m, -1.21)\nreturn a, b"));
  ASSERT_EQ(found.blames.size(), 2);
  EXPECT_THAT((std::vector{found.blames[0].culprit.site, found.blames[1].culprit.site}),
              UnorderedElementsAre(EndsWith("add_zero@a"), EndsWith("inline@m")));
}

TEST_F(Harness, ASiteThatOnlyEnablesIsNotBlamed) {
  const Bisection found = Bisect(Failing(
      "inject add_zero\ninput x: f32[1] = -0\nzero = sub(1, 1)\ny = add(x, zero)\nreturn y"));
  EXPECT_THAT(found.blames.at(0).with, ElementsAre(EndsWith("fold@zero")));
  EXPECT_THAT(found.blames.at(0).culprit.site, EndsWith("add_zero@y"));
}

TEST_F(Harness, AWrongExpectationFailsOnTheReference) {
  EXPECT_EQ(Bisect(Failing("input x: f32[] = 1\ny = neg(x)\nreturn y\nexpect y = 1")).verdict,
            kFailsOnReference);
}

TEST_F(Harness, TheLadderGoesDownToSim) {
  EXPECT_EQ(
      Bisect(Failing("backend host\ninject add_zero\ninput x: f32[] = -0\ny = add(x, 0)\nreturn y"))
          .rung,
      "sim");
}

CompilerOptions WithRule(const Rule::Build& build) {
  return {
      .passes = {{"post_grad_passes", "mine",
                  std::bind_front(ApplyRules, std::vector<Rule>{{"trap", "sin(neg(x))", build}})}}};
}

constexpr char kTrapped[] =
    "input x: f32[3] = 1\na = exp(x)\nb = neg(a)\nc = sin(b)\nd = add(c, a)\nreturn d";

TEST_F(Harness, ACrashIsBisectedAndReduced) {
  Use(WithRule([](const Match&) -> Expr { CheckFailed("mine.cc", 1, "last words"); }));
  const Case c = Failing(kTrapped);
  const Triaged triaged = Triage(c, Bisect(c), *prober_).value();
  EXPECT_EQ(c.conditions.failure.signature(), "crash: SIGABRT");
  EXPECT_THAT(triaged.verdict.detail, HasSubstr("last words"));
  EXPECT_THAT(triaged.c.conditions.culprits.at(0).site, EndsWith("mine/trap@c"));
  EXPECT_EQ(triaged.c.graph.CountOps(), 2);
}

TEST_F(Harness, TriageThatRunsOutOfTimeKeepsTheFailure) {
  const Case c = FirstFailure("add_zero", {"reference"});
  const Triaged late = Triage(c, {}, *prober_, -1).value();
  EXPECT_EQ(late.bisection.verdict, kStopped);
  EXPECT_TRUE(late.verdict.failed());
  EXPECT_GT(late.c.CountOps(), Triage(c, {}, *prober_, 600)->c.CountOps());
}

TEST_F(Harness, AHangIsBisected) {
  Use(WithRule([](const Match& m) { return pause(), m["x"]; }), 1);
  const Case c = Failing(kTrapped);
  EXPECT_EQ(c.conditions.failure.signature(), "hang");
  EXPECT_THAT(BisectCase(c, *prober_, {.from = "mine", .assume_deterministic = true})
                  ->blames.at(0)
                  .culprit.site,
              EndsWith("mine/trap@c"));
}

}  // namespace
}  // namespace lockstep
