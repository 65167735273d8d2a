// Which of the sites that a failure needs is blamed, and the check of that against planted faults.

#include <algorithm>

#include "compiler/gate/pattern.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "harness/bisect/bisect_case.h"
#include "harness/bisect/bisect_sites.h"
#include "harness/lockstep/anatomy.h"
#include "harness/lockstep/struck_sites.h"
#include "harness/target/lockstep_target.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::EndsWith;

constexpr char kFold[] = "g/joint_graph_passes/constant_folding/fold@a",
               kInline[] = "g/fusion/inline/inline@a",
               kVectorize[] = "g/codegen/vectorize/vectorize@b",
               kNarrow[] = "g/codegen/narrow_indices/narrow@b",
               kPick[] = "g/settings/autotune/pick@b";

// A stand-in for a compiler, which fails on a device when all its sites are allowed.
struct Model {
  std::vector<std::string> sites;
  std::string wrong_when_interpreted;  // With this site allowed,
  std::string fails_otherwise;         // or on a device with this one.
  bool fails_in_small_blocks = false;  // Whichever sites are allowed.
  std::string picked = "kernel b: rows";

  ProbeResult Run(const std::string& pattern, const Settings& settings) const {
    const GatePattern gate = GatePattern::Parse(pattern).value();
    const auto on = [&](const std::string& site) { return !site.empty() && gate.Allows(site); };
    const bool small = settings.contains("block_size") && settings.at("block_size") == "64";
    if (gate.stop() ? on(wrong_when_interpreted)
                    : std::ranges::all_of(sites, on) || (small && fails_in_small_blocks))
      return {Outcome::kFail, sites};
    return on(fails_otherwise) && !gate.stop() ? ProbeResult{Outcome::kOther, sites, true}
                                               : ProbeResult{Outcome::kPass, sites};
  }

  Blame Bisect() const {
    int probes = 0;
    const Experiments experiments = {
        .run = [&](const std::string& pattern,
                   const Settings& settings) { return ++probes, Run(pattern, settings); },
        .last_ir =
            [&] {
              return std::vector<LoggedIr>{{"g", "generate", {"kernel b: columns"}},
                                           {"g", "autotune", {picked}}};
            },
        .blame_mandatory =
            [](const std::string&, Bisection& result) {
              result.blames.push_back({{"codegen", "generate"}});
              return absl::OkStatus();
            },
        .probes = [&] { return probes; }};
    return BisectSites(GateAnatomy(), experiments, "", {}).value().blames.at(0);
  }
};

TEST(Blame, GoesToTheSiteThatBreaksThePlanAndNotToTheChoiceThatShowsIt) {
  const Model model = {.sites = {kFold, kInline, kVectorize}, .wrong_when_interpreted = kInline};
  const Blame blame = model.Bisect();
  EXPECT_EQ(blame.culprit.site, kInline);
  EXPECT_THAT(blame.with, ElementsAre(kFold, kVectorize));
  EXPECT_EQ(blame.last_good, OnlySites({kFold, kVectorize}));
  EXPECT_EQ(blame.first_bad, OnlySites(model.sites));
}

TEST(Blame, GoesToTheSiteWithWhichItFirstFailsInAnyWay) {
  const Blame blame = Model{.sites = {kVectorize, kNarrow}, .fails_otherwise = kVectorize}.Bisect();
  EXPECT_EQ(blame.culprit.site, kVectorize);
  EXPECT_FALSE(blame.last_good_fails_otherwise);
}

TEST(Blame, GoesToTheAutotunerOnlyForWhatItMayNotPick) {
  EXPECT_EQ((Model{.sites = {kNarrow, kPick}}.Bisect().culprit.site), kNarrow);
  EXPECT_EQ(Model{.sites = {kPick}}.Bisect().culprit, (Culprit{"codegen", "generate"}));
  for (const char* picked : {"kernel b: rows, inexact", "kernel b: columns"})
    EXPECT_EQ((Model{.sites = {kNarrow, kPick}, .picked = picked}.Bisect().culprit.site), kPick)
        << picked;
}

TEST(Blame, LeavesAVectorChoiceThatAnotherLaunchCanStandInFor) {
  EXPECT_EQ(Model{.sites = {kVectorize}}.Bisect().culprit.site, kVectorize);
  const Blame blame = Model{.sites = {kVectorize}, .fails_in_small_blocks = true}.Bisect();
  EXPECT_EQ(blame.culprit, (Culprit{"codegen", "generate"}));
  EXPECT_THAT(blame.with, ElementsAre(kVectorize));
}

TEST(Blame, LeavesARewriteWhoseResultIsRight) {
  EXPECT_EQ((Model{.sites = {kFold}, .wrong_when_interpreted = kFold}.Bisect().culprit.site),
            kFold);
  EXPECT_EQ(Model{.sites = {kFold}}.Bisect().culprit, (Culprit{"codegen", "generate"}));
}

class Planted : public testing::Test {
 protected:
  void Plant(const std::string& name, const std::string& graph) {
    fault_ = &*std::ranges::find(AllFaults(), name, &FaultInfo::name);
    case_ =
        ParseCase(absl::StrCat("lockstep 1\noracle reference\ninject ", name, "\n", graph)).value();
    case_.conditions.failure = prober_.Check(case_).value().failure;
  }
  Blame Bisect() { return BisectCase(case_, prober_).value().blames.at(0); }
  bool IsRight(const Blame& blame) { return NamesSite(*fault_, case_, blame, prober_).value(); }

  const std::unique_ptr<Target> target_ = MakeLockstepTarget();
  Prober prober_ = Prober::Create(*target_).value();
  const FaultInfo* fault_ = nullptr;
  Case case_;
};

TEST_F(Planted, AnotherSiteOfTheSamePassIsNotTheRightOne) {
  Plant("add_zero", "input x: f32[1] = -0\nn = neg(x)\nsame = neg(n)\ny = add(same, 0)\nreturn y");
  Blame blame = Bisect();
  EXPECT_THAT(blame.culprit.site, EndsWith("add_zero@y"));
  EXPECT_TRUE(IsRight(blame));
  blame.first_bad = "-*,+*/simplify/*";
  EXPECT_TRUE(IsRight(blame));
  const std::string innocent = "main/joint_graph_passes/simplify/neg_neg@same";
  ASSERT_THAT(prober_.CheckWithSites(case_)->sites, testing::Contains(innocent));
  for (const std::string& site : {innocent, std::string()}) {
    blame.culprit.site = site;
    EXPECT_TRUE(NamesPass(*fault_, blame));
    EXPECT_FALSE(IsRight(blame)) << site;
  }
}

TEST_F(Planted, ASiteThatTheSoundCompilerAsksAboutTooCanBeTheRightOne) {
  Plant("inline_contracts_fma",
        "input x: f32[1] = 1.1\nn = abs(x)\nm = mul(n, x)\ny = add(m, -1.21)\nreturn y");
  Blame blame = Bisect();
  blame.first_bad = "-*,+*/inline/*";
  EXPECT_TRUE(IsRight(blame));
  blame.culprit.site = "main/fusion/inline/inline@n";
  EXPECT_FALSE(IsRight(blame));
}

}  // namespace

}  // namespace lockstep
