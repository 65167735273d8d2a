#include "harness/oracles/oracle.h"

#include <algorithm>
#include <climits>
#include <set>

#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "compiler/ir/expr.h"
#include "harness/oracles/checks.h"

namespace lockstep {
namespace {

Oracle OracleOf(const Comparison& comparison) {
  Oracle oracle = {.name = comparison.name,
                   .help = comparison.help,
                   .period = comparison.period,
                   .checks_models = comparison.period > 0 && !comparison.once,
                   .check = std::bind_front(CheckComparison, std::cref(comparison)),
                   .draw = comparison.draw,
                   .comparison = &comparison,
                   .carrier = comparison.carrier};
  if (comparison.once) oracle.transform = [](const Graph&) { return StandInGraph(); };
  return oracle;
}

void Favour(const std::function<bool(const Graph&)>& deserves, int times, Oracle& oracle) {
  if (!deserves || oracle.period == 0) return;
  oracle.period_for = [deserves, times, usual = oracle.period,
                       before = oracle.period_for](const Graph& graph) {
    return deserves(graph) ? std::max(usual / times, 1) : before ? before(graph) : usual;
  };
}

// Where they may, bits change above all when sums are fused in another way.
bool HasSeveralSums(const Graph& graph) {
  return std::ranges::count_if(graph.nodes, [](const Node& node) {
           return IsFloat(node.type().dtype) &&
                  (node.is("sum") || node.is("mean") || node.is("var"));
         }) > 1;
}

// Backends differ in how each spells an op, which shows best where no later op hides the result.
bool ReturnsManyOps(const Graph& graph) {
  std::set<const OpDef*> ops;
  for (Value output : graph.outputs) {
    if (graph.producer(output).kind() == OpKind::kPointwise) ops.insert(graph.producer(output).op);
  }
  return ops.size() >= 10;
}

Oracle UnderRandomSettings(const Description& can, Oracle oracle) {
  oracle.draw = std::bind_front(DrawConfig, std::cref(can));
  for (const TargetSetting& setting : can.settings) {
    if (setting.changes_results) oracle.not_with_expectations.push_back(setting.name);
  }
  Favour(can.needs_settings, 16, oracle);
  return oracle;
}

// Drawn settings are there to reach with small cases what real sizes reach without them.
Oracle MostlyUnderDefaults(const Description& can, Oracle oracle) {
  oracle = UnderRandomSettings(can, std::move(oracle));
  oracle.draw = [draw = oracle.draw, kept = oracle.not_with_expectations](
                    const Graph& graph, Choices& choices, Conditions& conditions) {
    Conditions drawn = conditions;
    draw(graph, choices, drawn);
    if (choices.OneIn(3)) conditions = drawn;
    for (const std::string& name : kept) {
      if (drawn.settings.contains(name)) conditions.settings[name] = drawn.settings[name];
    }
  };
  return oracle;
}

// The target's first comparison again, on other cases. A user's model is checked so only where that
// is cheap and any change is a fault.
Oracle LikePrimary(const Description& description, const char* name, const std::string& help,
                   int period) {
  Oracle oracle = OracleOf(description.Primary());
  std::tie(oracle.name, oracle.help, oracle.period) = std::tie(name, help, period);
  oracle.checks_models = description.exact;
  return oracle;
}

}  // namespace

std::vector<Oracle> AllOracles(const Target& target) {
  const Description& can = target.Describe();
  std::vector<Oracle> all;
  for (const Comparison& comparison : can.comparisons) {
    Oracle& oracle = all.emplace_back(OracleOf(comparison));
    if (!can.exact && comparison.bitwise) Favour(HasSeveralSums, 8, oracle);
  }
  const auto add = [&](Oracle oracle) {
    if (std::ranges::count(all, oracle.name, &Oracle::name) == 0) all.push_back(std::move(oracle));
  };
  if (std::ranges::any_of(can.settings, [](const auto& s) { return !s.samples.empty(); }))
    add(UnderRandomSettings(
        can, LikePrimary(can, "config", "under random settings, " + can.Primary().help,
                         can.config_period)));
  Oracle metamorphic =
      LikePrimary(can, "metamorphic", "with extra outputs, dead code and a row alone", 8);
  if (can.exact) {
    metamorphic.check = CheckMetamorphic;
    metamorphic.comparison = nullptr;
  } else {
    // More outputs may change the roundings, so the variant is judged as a graph of its own.
    metamorphic.transform = [&target](const Graph& graph) { return VariantOf(graph, target); };
    metamorphic.period = 64;
  }
  add(std::move(metamorphic));
  if (!can.cache_switch.empty())
    add({.name = "cache",
         .help = "a warm cache against none, with one thing changed",
         .period = 16,
         .check = CheckCache,
         .draw = std::bind_front(DrawOneSetting, std::cref(can)),
         .carrier = can.cache_switch + "=false"});
  if (can.has_stages) {
    add({.name = "stages",
         .help = "the value after each pass against the reference",
         .period = 32,
         .check = CheckStages});
    add(UnderRandomSettings(
        can, {.name = "steering",
              .help = "custom passes and gate patterns are obeyed, and the printed plan is true",
              .period = 128,
              .checks_models = false,
              .check = CheckSteering}));
    add(MostlyUnderDefaults(can, {.name = "sizes",
                                  .help = "also at real sizes, a GPU could launch every kernel",
                                  .period = 32,
                                  .checks_models = false,
                                  .check = CheckSizes}));
  }
  if (can.exact)
    add({.name = "gradients",
         .help = "gradients in f64 against finite differences",
         .period = 32,
         .period_for = [](const Graph& graph) { return HasDifferences(graph) ? 1 : 0; },
         .checks_models = false,
         .check = CheckGradients});
  if (can.has_backends) {
    Oracle backends = {.name = "backends",
                       .help = "all backends that work here against each other",
                       .period = 1024,
                       .check = CheckBackends,
                       .leaves_rung = true};
    Favour(ReturnsManyOps, backends.period, backends);
    add(std::move(backends));
    add(UnderRandomSettings(can, {.name = "emitted",
                                  .help = "under random settings, all backends against each other",
                                  .period = 1024,
                                  .checks_models = false,
                                  .check = CheckBackends,
                                  .leaves_rung = true}));
    Oracle builds = UnderRandomSettings(can, {.name = "builds",
                                              .help = "under random settings, a build for each GPU",
                                              .period = 4096,
                                              .checks_models = false,
                                              .check = CheckBuilds,
                                              .leaves_rung = true});
    Favour(ReturnsManyOps, 256, builds);
    add(std::move(builds));
  }
  // The oracles that see most go first, so that a failure has the simplest one that shows it.
  std::multimap<int, Oracle> ranked;
  for (Oracle& oracle : all)
    ranked.emplace(oracle.once() ? 0 : oracle.period == 0 ? INT_MAX : oracle.period, oracle);
  all.clear();
  for (auto& [rank, oracle] : ranked) all.push_back(std::move(oracle));
  return all;
}

absl::StatusOr<std::vector<Oracle>> OraclesNamed(const Target& target,
                                                 const std::vector<std::string>& names) {
  std::vector<Oracle> found = AllOracles(target);
  std::vector<std::string> known;
  for (const Oracle& oracle : found) known.push_back(oracle.name);
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0)
      return Invalid("unknown oracle ", Quoted(name), " (there are ", Join(known), ")",
                     DidYouMean(name, known));
  }
  std::erase_if(found, [&](const Oracle& oracle) {
    return names.empty() ? !oracle.checks_models : std::ranges::count(names, oracle.name) == 0;
  });
  return found;
}

absl::StatusOr<Oracle> OracleNamed(const Target& target, const std::string& name) {
  LS_ASSIGN_OR_RETURN(std::vector<Oracle> found, OraclesNamed(target, {name}));
  return std::move(found[0]);
}

Conditions Prepare(const Oracle& oracle, const Case& c, uint64_t seed, uint64_t index) {
  Conditions conditions = c.conditions;
  if (conditions.oracle == oracle.name) return conditions;
  conditions.oracle = oracle.name;
  conditions.failure = {};
  conditions.culprits.clear();
  conditions.vary.clear();
  Choices choices = Choices::FromSeed(StableHash(oracle.name, seed), index);
  if (oracle.draw) oracle.draw(c.graph, choices, conditions);
  for (const std::string& name : oracle.not_with_expectations) {
    if (!c.expectations.empty() && !c.conditions.settings.contains(name))
      conditions.settings.erase(name);
  }
  return conditions;
}

absl::StatusOr<Case> PrepareCase(const Oracle& oracle, const Case& c, uint64_t seed,
                                 uint64_t index) {
  Case prepared = {c.graph, Prepare(oracle, c, seed, index), c.expectations, c.open};
  if (oracle.transform && !c.open && c.conditions.oracle != oracle.name) {
    LS_ASSIGN_OR_RETURN(prepared.graph, oracle.transform(c.graph));
    if (oracle.once()) prepared.expectations.clear();
  }
  return prepared;
}

absl::StatusOr<Verdict> Check(Trial& trial, const Oracle& oracle, const Conditions& conditions) {
  trial.settings = SettingsOf(conditions);
  trial.vary = conditions.vary;
  trial.tolerance = conditions.tolerance;
  trial.sought = conditions.failure;
  const Description& can = trial.target.Describe();
  const bool primary = oracle.comparison == &can.Primary();
  if (can.exact && !primary && !trial.target.IsExactUnder(trial.settings))
    return Verdict::Skip("the settings allow other bits");
  LS_ASSIGN_OR_RETURN(Verdict verdict, trial.Conclude(WithExpectations(trial, oracle)));
  if (!can.exact || verdict.skipped()) return verdict;
  if (verdict.passed() && can.uncompiled && can.Unmet(*can.uncompiled, trial.settings).empty() &&
      trial.expectations.empty())
    return Verdict::Skip("the reference has nothing to be compared with");
  // A comparison of bits sees every element.
  if (verdict.judged.empty()) verdict.judged = AllJudged(trial.graph);
  return verdict;
}

absl::StatusOr<Verdict> Check(Trial& trial, const Conditions& conditions) {
  LS_ASSIGN_OR_RETURN(const Oracle oracle, OracleNamed(trial.target, conditions.oracle));
  return Check(trial, oracle, conditions);
}

Graph StandInGraph() {
  Builder b;
  const TensorType type = {DType::kF32, {2}};
  const Expr x = b.Input("x", type, {}, Tensor::OfDoubles(type, {1, 2}));
  return *b.Finish({x + x});
}

}  // namespace lockstep
