// Properties over generated graphs. A failure prints an RC_PARAMS line that replays it:
//
//   tools/bazel test //fuzz:properties_test --test_env=RC_PARAMS="reproduce=..."

// RapidCheck's adapter needs GoogleTest before it.
// clang-format off
#include "gtest/gtest.h"
#include <rapidcheck/gtest.h>
// clang-format on

#include <set>

#include "absl/strings/substitute.h"
#include "compiler/base/wire.h"
#include "compiler/ir/verifier.h"
#include "compiler/passes/passes.h"
#include "compiler/reference/evaluate.h"
#include "fuzz/cases.h"
#include "harness/oracles/oracle.h"
#include "harness/target/lockstep_target.h"
#include "harness/testing/expect.h"

namespace lockstep {
namespace {

// Shrinking runs a property many times, so the last failure is reduced and bisected only once.
class OracleProperty : public testing::Test {
 protected:
  void Holds(const char* name, Case c) {
    c.conditions = Prepare(OracleNamed(*target_, name).value(), c, 0, 0);
    if (const char* fault = std::getenv("LOCKSTEP_INJECT")) c.conditions.inject = fault;
    Trial trial(c, *target_);
    const Verdict verdict = Check(trial, c.conditions).value();
    if (!verdict.passed()) failure_ = c;
    RC_ASSERT(verdict.passed());
  }

  void ExpectProperty(const std::function<void()>& property) {
    if (rc::check([&] { property(); })) return;
    FAIL() << (failure_ ? PassesOracles(*failure_, {failure_->conditions.oracle}).message() : "");
  }

  void ExpectProperty(const char* oracle) {
    ExpectProperty([&] { Holds(oracle, {DrawGraph()}); });
  }

 private:
  std::unique_ptr<Target> target_ = MakeLockstepTarget();
  std::optional<Case> failure_;
};

TEST_F(OracleProperty, CompilingKeepsBits) { ExpectProperty("reference"); }
TEST_F(OracleProperty, ReorderKeepsBits) { ExpectProperty("reorder"); }
TEST_F(OracleProperty, PartitionKeepsBits) { ExpectProperty("partition"); }

// Few generated graphs reduce one tensor both ways.
TEST_F(OracleProperty, BandsKeepBits) {
  ExpectProperty([&] {
    Case c = ParseCase(absl::Substitute(R"(lockstep 1
      set large_elements=1
      set wave_size=$0
      input x: f32[$1,$2] grad
      input w: f32[$2] grad
      input dy: f32[$1,$2]
      y = layer_norm(x, w)
      backward(y, dy)
      return)",
                                        *rc::gen::element(32, 64), *rc::gen::element(2, 4, 12, 32),
                                        *rc::gen::element(3, 16, 70, 520)))
                 .value();
    const uint64_t seed = *rc::gen::arbitrary<uint64_t>();
    RC_ASSERT(FillMissingInputs(c.graph, seed).ok());
    Choices choices = Choices::FromSeed(seed, 0);
    c.graph = MutateGraph(c.graph, choices);
    Holds("reference", c);
  });
}

RC_GTEST_PROP(Reorder, YieldsAValidOrderOfTheSameNodes, ()) {
  const Graph graph = DrawGraph();
  const GatePattern pattern =
      GatePattern::Parse(*rc::gen::element<std::string>("", "chaos=1", "chaos=3")).value();
  Trace trace;
  const Config config;
  const OpRegistry ops;
  const Context context = {config, ops, pattern, {}, trace, "main"};
  Gate gate = context.GateOf("reorder_for_locality");
  Graph moved = graph;
  RC_ASSERT(ReorderForLocality(moved, gate, context).ok());
  RC_ASSERT(Verify(moved).ToString() == "OK");
  RC_ASSERT(std::ranges::is_permutation(graph.nodes, moved.nodes, {}, &Node::name, &Node::name));
  const auto name_in = [](const Graph& g) { return [&](int i) { return g.nodes[i].name(); }; };
  RC_ASSERT(std::ranges::equal(graph.Inputs(), moved.Inputs(), {}, name_in(graph), name_in(moved)));
}

// Every rule that fires on the graph is tried with all other sites refused.
TEST_F(OracleProperty, EachRuleAloneKeepsBits) {
  ExpectProperty([&] {
    const Graph graph = DrawGraph();
    Trace trace;
    RC_ASSERT(Compiler().MakePlans(graph, {.trace = &trace}).ok());
    std::set<std::string> patterns;
    for (const Decision& decision : trace.decisions.all()) {
      const SiteParts site = SplitSite(decision.site);
      patterns.insert(absl::StrCat("-*,+*/", site.pass, "/", site.rule, "@*"));
    }
    for (const std::string& pattern : patterns) Holds("reference", {graph, {.gate = pattern}});
  });
}

RC_GTEST_PROP(Memory, LiveBuffersNeverOverlap, ()) {
  Config config;
  config.gate = *rc::gen::element<std::string>("", "-*/fusion/*", "chaos=3");
  const PlannedProgram program = Compiler({config}).MakePlans(DrawGraph()).value();
  for (const Plan& plan : program.plans) {
    const std::vector<Lifetime> lives = Lifetimes(plan);
    for (size_t i = 0; i < lives.size(); ++i) {
      const Buffer& a = plan.buffers[i];
      if (!a.temporary() || lives[i].first < 0) continue;
      RC_ASSERT(a.offset + a.bytes() <= plan.arena_bytes);
      for (size_t k = 0; k < i; ++k) {
        const Buffer& b = plan.buffers[k];
        const bool together =
            b.temporary() && lives[k].first <= lives[i].last && lives[i].first <= lives[k].last;
        RC_ASSERT(!together || std::max(a.offset, b.offset) >=
                                   std::min(a.offset + a.bytes(), b.offset + b.bytes()));
      }
    }
  }
}

// Builds one random index twice: as a simplified term, and as its value at one point.
RC_GTEST_PROP(Indices, SimplifyingKeepsValueAndRange, ()) {
  Terms terms;
  TermMap point;
  std::vector<std::pair<TermId, int64_t>> made;
  for (int variable = 0; variable < 3; ++variable) {
    const int64_t extent = *rc::gen::element(2, 3, 4, 6, 12, 24, 64, 1000),
                  value = *rc::gen::resize(100, rc::gen::inRange<int64_t>(0, extent));
    made.emplace_back(terms.Var(variable, extent), value);
    point[made.back().first] = terms.Number(value);
  }
  for (int step = 0; step < 12; ++step) {
    const auto [x, a] = *rc::gen::elementOf(made);
    const auto [y, b] = *rc::gen::elementOf(made);
    const int64_t n = *rc::gen::element(1, 2, 3, 4, 6, 8, 12), floor = a / n - (a % n < 0);
    const std::pair<TermId, int64_t> options[] = {
        {terms.MulAdd(x, n, y), a * n + b},
        {terms.MulAdd(x, -1, terms.Number(n)), n - a},
        {terms.Quotient(x, n), floor},
        {terms.Remainder(x, n), a - floor * n},
        {terms.Clamp(x, 0, n), std::clamp<int64_t>(a, 0, n)},
        {terms.MulAdd(terms.Quotient(x, n), n, terms.Remainder(x, n)), a}};
    for (const auto& [term, value] : options) {
      RC_ASSERT(terms[term].low <= value && value <= terms[term].high);
      RC_ASSERT(terms.Substitute(term, point) == terms.Number(value));
    }
    made.push_back(options[*rc::gen::element(0, 0, 1, 2, 3, 4)]);
  }
}

RC_GTEST_PROP(Config, SurvivesTextAndTheWire, ()) {
  Config config, from_text;
  for (const Setting& setting : AllSettings()) {
    if (!setting.samples.empty() && *rc::gen::arbitrary<bool>())
      RC_ASSERT(config.Set(setting.name, *rc::gen::elementOf(setting.samples)).ok());
    RC_ASSERT(from_text.Set(setting.name, setting.get(config)).ok());
  }
  RC_ASSERT(from_text == config);
  RC_ASSERT(Decode<Config>(Encode(config)).value() == config);
}

RC_GTEST_PROP(Text, PrintedCasesReadBackWithTheSameResults, ()) {
  const Case c = {DrawGraph()};
  const Case again = ParseCase(PrintCase(c)).value();
  RC_ASSERT(PrintCase(again) == PrintCase(c));
  RC_ASSERT(std::ranges::equal(Flatten(Evaluate(c.graph, c.graph.InputData()).value()),
                               Flatten(Evaluate(again.graph, again.graph.InputData()).value()),
                               Identical));
}

}  // namespace
}  // namespace lockstep
