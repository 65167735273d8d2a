// Oracles that change settings. They draw from all that the target declares, and know few by name.

#include "compiler/base/files.h"
#include "compiler/base/hash.h"
#include "harness/generator/generator.h"
#include "harness/oracles/checks.h"

namespace lockstep {
namespace {

std::string Seed(Choices& choices) { return absl::StrCat(choices.Between(1, 1000)); }

// Real timings would make a run depend on the machine's load.
Settings RandomSettings(const Target& target, Choices& choices, int one_in) {
  Settings settings;
  for (const TargetSetting& setting : target.settings()) {
    if (!setting.samples.empty() && choices.OneIn(one_in))
      settings[setting.name] = choices.Pick(setting.samples);
  }
  if (settings.contains("autotune")) settings["autotune_seed"] = Seed(choices);
  return settings;
}

// The gate pattern belongs to the bisector, and what the user set stays as it is.
void AddUnlessGiven(Settings drawn, const Conditions& conditions, Settings& settings) {
  drawn.erase("gate");
  for (const auto& [name, value] : drawn) {
    if (!conditions.settings.contains(name)) settings[name] = value;
  }
}

absl::StatusOr<Observation> RunForArtifact(Trial& trial, const Graph& graph,
                                           const Settings& changes) {
  Settings settings = With(trial.settings, changes);
  settings.emplace("autotune_seed", "1");
  return trial.target.Run({graph, settings, {graph.InputData()}, true, &trial.reached});
}

Verdict CompareBuilds(const Graph& graph, const Observation& expected, const Observation& actual,
                      const Sides& sides) {
  const std::string where = absl::StrCat(sides.actual, " than ", sides.expected);
  if (expected.config != actual.config)
    return Verdict::Fail("other settings",
                         "the kernels were compiled under other settings " + where);
  if (expected.artifact != actual.artifact)
    return Verdict::Fail("other code", "the kernels are different " + where);
  return CompareResults(graph, expected.calls[0], actual.calls[0], sides);
}

}  // namespace

void PrepareConfig(const Graph&, const Target& target, Choices& choices, Conditions& conditions) {
  Settings drawn = RandomSettings(target, choices, 3);
  drawn.erase("deterministic");
  AddUnlessGiven(drawn, Conditions(conditions), conditions.settings);
  if (conditions.gate.empty() && choices.OneIn(2)) conditions.gate = "chaos=" + Seed(choices);
}

void PrepareDeterminism(const Graph&, const Target&, Choices& choices, Conditions& conditions) {
  const auto wave = conditions.settings.find("wave_size");
  const bool is_wide = wave != conditions.settings.end() && wave->second == "64";
  conditions.vary = {
      {"autotune", "true"}, {"autotune_seed", Seed(choices)}, {"wave_size", is_wide ? "32" : "64"}};
}

absl::StatusOr<Verdict> CheckDeterminism(Trial& trial) {
  if (trial.Setting("deterministic") == "false")
    return Verdict::Skip("the settings allow other bits");
  Settings tuned = trial.vary;
  tuned.emplace("autotune_seed", "1");
  LS_ASSIGN_OR_RETURN(
      const Verdict verdict,
      trial.Compare(Settings{}, tuned, {"as usual", "with other timings and waves"}));
  if (verdict.failed()) return verdict;
  LS_ASSIGN_OR_RETURN(const Observation again, trial.target.Run(trial.Request()));
  return CompareResults(trial.graph, trial.Run().value()->calls[0], again.calls[0],
                        {"the first time", "the second time"});
}

void PrepareSubprocess(const Graph&, const Target& target, Choices& choices,
                       Conditions& conditions) {
  AddUnlessGiven(RandomSettings(target, choices, 2), conditions, conditions.vary);
}

absl::StatusOr<Verdict> CheckSubprocess(Trial& trial) {
  // The first job also warms the worker under other settings than those of the second.
  for (const Settings& changes : {Settings{}, trial.vary}) {
    LS_ASSIGN_OR_RETURN(
        const Observation here,
        RunForArtifact(trial, trial.graph,
                       With(changes, {{"compile_workers", "0"}, {"cache", "false"}})));
    LS_ASSIGN_OR_RETURN(
        const Observation there,
        RunForArtifact(trial, trial.graph,
                       With(changes, {{"compile_workers", "1"}, {"cache", "false"}})));
    const Verdict verdict = CompareBuilds(trial.graph, here, there, {"in process", "in a worker"});
    if (verdict.failed()) return verdict;
  }
  return Verdict();
}

void PrepareCache(const Graph&, const Target& target, Choices& choices, Conditions& conditions) {
  std::vector<TargetSetting> free = target.settings();
  std::erase_if(free, [&](const TargetSetting& s) {
    return s.samples.empty() || s.name == "gate" || conditions.settings.contains(s.name);
  });
  if (free.empty()) return;
  const TargetSetting setting = choices.Pick(free);
  conditions.vary[setting.name] = choices.Pick(setting.samples);
}

absl::StatusOr<Verdict> CheckCache(Trial& trial) {
  LS_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const Settings cached = {{"cache", "true"}, {"cache_dir", folder.path()}};
  LS_ASSIGN_OR_RETURN(const Observation cold, RunForArtifact(trial, trial.graph, cached));
  Choices choices = Choices::FromSeed(0, trial.graph.size());
  const Graph edited = MutateGraph(trial.graph, choices);
  for (const auto& [graph, changes] :
       {std::pair(&trial.graph, trial.vary), std::pair(&edited, Settings{})}) {
    LS_ASSIGN_OR_RETURN(const Observation fresh,
                        RunForArtifact(trial, *graph, With(changes, {{"cache", "false"}})));
    LS_ASSIGN_OR_RETURN(const Observation kept,
                        RunForArtifact(trial, *graph, With(changes, cached)));
    const Verdict verdict =
        CompareBuilds(*graph, fresh, kept, {"without a cache", "with a warm cache"});
    if (verdict.failed()) return verdict;
  }
  LS_ASSIGN_OR_RETURN(const Observation warm, RunForArtifact(trial, trial.graph, cached));
  if (warm.from_cache) trial.reached["cache_hit"] = 1;
  return CompareBuilds(trial.graph, cold, warm, {"with a cold cache", "with a warm one"});
}

}  // namespace lockstep
