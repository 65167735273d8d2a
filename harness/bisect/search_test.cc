#include "harness/bisect/search.h"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>
#include <random>
#include <set>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Ids = std::set<int>;
using Names = std::vector<std::string>;
using enum SearchVerdict;

Names NamesOf(const Ids& ids) {
  Names names;
  for (int id : ids) names.push_back(std::to_string(id));
  return names;
}

// A stand-in for a compiler, which asks about the sites "0", "1", ... in turn.
struct Model {
  int sites = 64;
  std::vector<Ids> causes;       // It fails when it has acted on all sites of any one.
  std::map<int, int> needs;      // A site is asked about only if this other was acted on,
  std::map<int, int> hidden_by;  // or only if this other was not.
  std::function<bool(const Ids& acted)> skips;

  ProbeResult operator()(const AllowedSites& allowed) const {
    std::vector<bool> listed(sites, allowed.all);
    for (const std::string& name : allowed.sites) listed[std::stoi(name)] = true;
    ProbeResult result = {Outcome::kPass};
    Ids acted;
    for (int site = 0; site < sites; ++site) {
      if (needs.contains(site) && !acted.contains(needs.at(site))) continue;
      if (hidden_by.contains(site) && acted.contains(hidden_by.at(site))) continue;
      result.asked.push_back(std::to_string(site));
      if (listed[site]) acted.insert(acted.end(), site);
    }
    for (const Ids& cause : causes) {
      if (std::includes(acted.begin(), acted.end(), cause.begin(), cause.end()))
        result.outcome = Outcome::kFail;
    }
    if (skips && skips(acted)) result.outcome = Outcome::kOther;
    return result;
  }
};

std::set<Names> CausesOf(const SearchResult& result) {
  std::set<Names> causes;
  for (const Cause& cause : result.causes) causes.insert(cause.sites);
  return causes;
}

bool IsRight(const SearchResult& result, const Model& model) {
  std::set<Names> planted;
  for (const Ids& cause : model.causes) planted.insert(NamesOf(cause));
  return result.verdict == kFound && CausesOf(result) == planted;
}

void ExpectRightWithinBound(const Model& model) {
  const SearchResult result = SearchSites(model, {.max_causes = 100});
  double bound = 12;
  for (const Ids& cause : model.causes) bound += 2 * std::log2(model.sites) * cause.size();
  EXPECT_TRUE(IsRight(result, model)) << testing::PrintToString(model.causes);
  EXPECT_LE(result.probes, bound) << testing::PrintToString(model.causes);
  EXPECT_TRUE(result.no_other_cause);
}

TEST(SearchTest, FindsOneSiteAndTheRunsEitherSideOfIt) {
  const SearchResult result = SearchSites(Model{.causes = {{41}}});
  ASSERT_EQ(result.verdict, kFound);
  ASSERT_EQ(result.causes.size(), 1);
  EXPECT_THAT(result.causes[0].sites, ElementsAre("41"));
  EXPECT_EQ(result.causes[0].last_good, AllowedSites{});
  EXPECT_EQ(result.causes[0].first_bad, AllowedSites{.sites = {"41"}});
  EXPECT_EQ(result.sites, 64);
}

TEST(SearchTest, InteractingSitesAreNotEnablers) {
  const SearchResult result = SearchSites(Model{.causes = {{7, 30, 52}}});
  ASSERT_EQ(result.causes.size(), 1);
  EXPECT_THAT(result.causes[0].sites, ElementsAre("7", "30", "52"));
  EXPECT_THAT(result.causes[0].enablers, IsEmpty());
  EXPECT_THAT(result.causes[0].last_good.sites, ElementsAre("7", "30"));
}

TEST(SearchTest, TellsEnablersFromTheSiteThatGoesWrong) {
  const SearchResult result = SearchSites(Model{.causes = {{50}}, .needs = {{50, 20}, {20, 3}}});
  ASSERT_EQ(result.causes.size(), 1);
  EXPECT_THAT(result.causes[0].sites, ElementsAre("3", "20", "50"));
  EXPECT_THAT(result.causes[0].enablers, ElementsAre("3", "20"));
}

TEST(SearchTest, FindsTwoCausesBehindOneEnabler) {
  const Model model = {.causes = {{3, 10}, {3, 40}}, .needs = {{10, 3}, {40, 3}}};
  EXPECT_TRUE(IsRight(SearchSites(model), model));
}

TEST(SearchTest, FindsACauseThatAppearsOnlyOnceTheFirstIsRefused) {
  const Model model = {
      .causes = {{10}, {20, 30, 40}}, .needs = {{30, 20}, {40, 30}}, .hidden_by = {{20, 10}}};
  EXPECT_TRUE(IsRight(SearchSites(model), model));
}

TEST(SearchTest, StopsAtMaxCauses) {
  const SearchResult result = SearchSites(Model{.causes = {{5}, {6}, {7}}}, {.max_causes = 2});
  EXPECT_EQ(CausesOf(result), (std::set<Names>{{"5"}, {"6"}}));
  EXPECT_FALSE(result.no_other_cause);
}

TEST(SearchTest, SaysWhenThereIsNothingToFind) {
  for (int sites : {0, 64}) {
    const SearchResult passes = SearchSites(Model{.sites = sites});
    EXPECT_EQ(passes.verdict, kDoesNotFail);
    EXPECT_LE(passes.probes, 12);
    const SearchResult fails = SearchSites(Model{.sites = sites, .causes = {Ids{}}});
    EXPECT_EQ(fails.verdict, kFailsWithAllRefused);
    EXPECT_LE(fails.probes, 12);
  }
}

TEST(SearchTest, NeverRefusesOrBlamesAlwaysAllowedSites) {
  // Site 30 is not seen until site 20 is refused.
  const Model model = {.causes = {{2, 20, 50}, {30, 40}}, .hidden_by = {{30, 20}}};
  const SearchResult result = SearchSites(
      model, {.always_allowed = [](const std::string& s) { return s == "2" || s == "30"; }});
  EXPECT_EQ(CausesOf(result), (std::set<Names>{{"20", "50"}, {"40"}}));
  for (const Cause& cause : result.causes) {
    EXPECT_EQ(model(cause.first_bad).outcome, Outcome::kFail);
    EXPECT_EQ(model(cause.last_good).outcome, Outcome::kPass);
  }
}

TEST(SearchTest, KeepsTheBoundForEverySetOfAFewSites) {
  for (int sites = 1; sites <= 8; ++sites) {
    for (int mask = 1; mask < 1 << sites; ++mask) {
      Model together = {.sites = sites, .causes = {Ids{}}}, apart = {.sites = sites};
      for (int site = 0; site < sites; ++site) {
        if ((mask >> site & 1) == 0) continue;
        together.causes[0].insert(site);
        apart.causes.push_back({site});
      }
      ExpectRightWithinBound(together);
      ExpectRightWithinBound(apart);
    }
  }
}

TEST(SearchTest, KeepsTheBoundAmongManySitesThatComeAndGo) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 12; ++trial) {
    Model model = {.sites = 1000, .causes = {Ids{}}};
    for (int site = 1; site < model.sites; site += 3) model.needs[site] = random() % site;
    for (int i = 0; i <= trial % 3; ++i) {
      int site = random() % model.sites;
      for (; model.needs.contains(site); site = model.needs[site]) model.causes[0].insert(site);
      model.causes[0].insert(site);
    }
    ExpectRightWithinBound(model);
  }
}

TEST(SearchTest, FindsItsWayPastSkips) {
  for (int culprit : {5, 30, 60}) {
    const Model model = {.causes = {{culprit}}, .skips = [](const Ids& acted) {
                           return acted.contains(10) && !acted.contains(50);
                         }};
    EXPECT_TRUE(IsRight(SearchSites(model), model)) << culprit;
  }
}

TEST(SearchTest, UsesAnotherGoodRunWhenTheNearestIsSkipped) {
  const Model model = {.causes = {{30}}, .skips = [](const Ids& acted) { return acted.empty(); }};
  const SearchResult result = SearchSites(model);
  ASSERT_TRUE(IsRight(result, model));
  EXPECT_EQ(model(result.causes[0].last_good).outcome, Outcome::kPass);
}

TEST(SearchTest, IsInconclusiveWhenSkipsHideTheAnswer) {
  const SearchResult pair = SearchSites(Model{.causes = {{30}}, .skips = [](const Ids& acted) {
                                                return acted.contains(30) != acted.contains(31);
                                              }});
  EXPECT_EQ(pair.verdict, kInconclusive);
  EXPECT_THAT(pair.suspects, ElementsAre("30", "31"));

  const SearchResult most = SearchSites(Model{.causes = {{30}}, .skips = [](const Ids& acted) {
                                                return !acted.empty() && acted.size() < 64;
                                              }});
  EXPECT_EQ(most.verdict, kInconclusive);
  EXPECT_LT(most.probes, 100);
  EXPECT_EQ(SearchSites(Model{.skips = [](const Ids&) { return true; }}).verdict, kInconclusive);
}

TEST(SearchTest, ADifferentFailureShowsThatASiteIsNeeded) {
  const Model model = {.causes = {{30, 50}}, .skips = [](const Ids& acted) {
                         return acted.contains(30) && !acted.contains(50);
                       }};
  EXPECT_EQ(SearchSites(model).verdict, kInconclusive);
  const SearchResult result = SearchSites([&](const AllowedSites& allowed) {
    ProbeResult answer = model(allowed);
    answer.failed_otherwise = answer.outcome == Outcome::kOther;
    return answer;
  });
  EXPECT_TRUE(IsRight(result, model));
  EXPECT_LE(result.probes, 2 * 6 * 2 + 12);
}

// As when the links of a chain of nodes sink: the last alone changes their order, and so do all
// together, but not the last with some of the others.
TEST(SearchTest, KeepsTheBoundWhereNeighboursHideTheSite) {
  const Model model = {.sites = 1000};
  const SearchResult result = SearchSites(
      [&](const AllowedSites& allowed) {
        ProbeResult answer = model(allowed);
        const auto has = [&](int site) {
          return allowed.all || std::ranges::count(allowed.sites, std::to_string(site)) > 0;
        };
        const bool chain = has(76) && has(77) && has(78) && has(79) && has(80);
        if (has(75) && (chain || !has(74))) answer.outcome = Outcome::kFail;
        return answer;
      },
      {.max_causes = 1, .keep_to_budget = true});
  EXPECT_EQ(CausesOf(result), (std::set<Names>{{"75"}}));
  EXPECT_LE(result.probes, 2 * std::log2(1000) + 12);
}

TEST(SearchTest, TheCallersProbesComeOutOfTheBudget) {
  const SearchOptions options = {.before_repeats = [](const std::vector<Cause>&) { return 5; }};
  EXPECT_EQ(SearchSites(Model{.causes = {{41}}}, options).probes, 2 * 6 + 12 - 5);
  EXPECT_EQ(SearchSites(Model{.causes = {Ids{}}}, options).probes, 12 - 5);
}

// Lies one time in five, when the truth is a failure, a pass, or either.
SiteProbe Flaky(const Model& model, int seed) {
  return [&model, seed, random = std::mt19937(seed)](const AllowedSites& allowed) mutable {
    ProbeResult result = model(allowed);
    const bool fails = result.outcome == Outcome::kFail;
    if (random() % 5 == 0 && seed % 3 != (fails ? 0 : 1))
      result.outcome = fails ? Outcome::kPass : Outcome::kFail;
    return result;
  };
}

// The bound on probes limits the repeats, so a run of lies cannot be ruled out.
TEST(SearchTest, AFlakyTestGetsThatVerdictOrTheRightAnswer) {
  constexpr int kSeeds = 3000;
  for (const Model& model : {Model{.sites = 8, .causes = {{5}}}, Model{.causes = {{41}}},
                             Model{.causes = {{9, 50}}}, Model{.causes = {{9}, {50}}}}) {
    int right = 0, flaky = 0;
    for (int seed = 0; seed < kSeeds; ++seed) {
      const SearchResult result = SearchSites(Flaky(model, seed));
      right += IsRight(result, model);
      flaky += result.verdict == kFlaky && result.causes.empty();
    }
    std::cout << right << " right and " << flaky << " flaky of " << kSeeds << "\n";
    EXPECT_LE(kSeeds - right - flaky, model.sites == 8 ? kSeeds / 1000 : 0);
  }
}

TEST(SearchTest, BlamesNothingForFailuresAtRandom) {
  const Model model;
  for (int seed = 0; seed < 1000; ++seed)
    EXPECT_THAT(SearchSites(Flaky(model, seed)).verdict, testing::AnyOf(kFlaky, kDoesNotFail));
}

TEST(SearchTest, ReplaysRecordedAnswersOneStepAtATime) {
  const Model model = {.causes = {{3, 20}, {44}}, .needs = {{20, 3}}};
  std::vector<AllowedSites> questions;
  SearchResult result;
  for (size_t answered = 0; result.verdict == kStopped; ++answered) {
    size_t step = 0;
    const auto replay = [&](const AllowedSites& allowed) -> std::optional<ProbeResult> {
      if (step < answered) {
        EXPECT_EQ(allowed, questions[step++]);
        return model(allowed);
      }
      EXPECT_THAT(questions, testing::Not(testing::Contains(allowed)));
      questions.push_back(allowed);
      return std::nullopt;
    };
    result = SearchSites(replay, {.assume_deterministic = true});
    ASSERT_EQ(result.probes, answered);
  }
  EXPECT_TRUE(IsRight(result, model));
}

TEST(SearchTest, IgnoresTheProbeThatAnInterruptReached) {
  int probes = 0;
  const auto probe = [&](const AllowedSites& allowed) {
    ProbeResult result = Model{.causes = {{9}}}(allowed);
    if (++probes == 2) result.outcome = Outcome::kFail;
    return result;
  };
  EXPECT_EQ(SearchSites(probe, {.should_stop = [&] { return probes >= 2; }}).verdict, kStopped);
  EXPECT_EQ(probes, 2);
}

}  // namespace
}  // namespace lockstep
