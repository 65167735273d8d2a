// The checks that run one graph under several settings.

#include "harness/oracles/checks.h"

#include "compiler/base/files.h"
#include "compiler/text/printer.h"
#include "harness/generator/generator.h"
#include "harness/oracles/open_graphs.h"

namespace lockstep {
namespace {

using Side = Comparison::Side;

constexpr uint64_t kEnlargements = 4;

absl::StatusOr<Observation> Build(Trial& trial, const Graph& graph, const Side& side,
                                  const Settings& changes = {}) {
  return trial.RunAfresh({graph,
                          With(With(trial.settings, changes), side.settings),
                          {graph.InputData()},
                          /*want_artifact=*/true,
                          &trial.reached},
                         side.label);
}

Verdict CompareBuilds(const Graph& graph, const Observation& expected, const Observation& actual,
                      const Sides& sides) {
  const std::string where = absl::StrCat(sides.actual, " than ", sides.expected);
  if (expected.config != actual.config)
    return Verdict::Fail(Failure::Kind::kOtherSettings,
                         "the kernels were compiled under other settings " + where);
  if (expected.artifact != actual.artifact)
    return Verdict::Fail(Failure::Kind::kOtherCode, "the kernels are different " + where);
  return CompareResults(graph, expected.calls[0], actual.calls[0], sides);
}

absl::StatusOr<Verdict> BuildBoth(Trial& trial, const Graph& graph, const Side& expected,
                                  const Side& actual, const Settings& changes) {
  LS_ASSIGN_OR_RETURN(const Observation a, Build(trial, graph, expected, changes));
  LS_ASSIGN_OR_RETURN(const Observation b, Build(trial, graph, actual, changes));
  return CompareBuilds(graph, a, b, {expected.label, actual.label});
}

}  // namespace

absl::StatusOr<Verdict> CheckComparison(const Comparison& comparison, Trial& trial) {
  const std::string unmet = trial.target.Describe().Unmet(comparison.only_with, trial.settings);
  if (!unmet.empty()) return Verdict::Skip(comparison.name + " needs " + unmet);
  if (OpenGraphs* own = trial.target.open_graphs(); own != nullptr && own->judges_any_graph()) {
    Case c = {trial.graph,
              {.vary = trial.vary, .failure = trial.sought, .tolerance = trial.tolerance}};
    ApplySettings(trial.settings, c.conditions);
    return own->Judge(c, comparison);
  }
  if (comparison.method == Comparison::Method::kBuilds) {
    // The first job also warms a worker under other settings than those of the second.
    const auto under = [&](const Settings& changes) {
      return BuildBoth(trial, trial.graph, *comparison.expected, comparison.actual, changes);
    };
    LS_ASSIGN_OR_RETURN(const Verdict first, under({}));
    return first.failed() ? first : under(trial.vary);
  }
  Comparison varied = comparison;
  varied.actual.settings = With(comparison.actual.settings, trial.vary);
  LS_ASSIGN_OR_RETURN(const Verdict verdict, trial.Compare(varied));
  if (!verdict.passed() || comparison.method != Comparison::Method::kRepeated) return verdict;
  const Side& usual = *comparison.expected;
  LS_ASSIGN_OR_RETURN(const Observation* first, trial.Run(usual));
  LS_ASSIGN_OR_RETURN(const Observation again,
                      trial.RunAfresh(trial.Request(usual.settings), "the second time"));
  return CompareResults(trial.graph, first->calls[0], again.calls[0],
                        {"the first time", "the second time"});
}

absl::StatusOr<Verdict> CheckStages(Trial& trial) {
  LS_ASSIGN_OR_RETURN(const RunResult* expected, trial.Reference());
  LS_ASSIGN_OR_RETURN(const std::optional<Culprit> stage,
                      trial.target.FirstWrongStage(trial.Request(), *expected));
  if (!stage) return Verdict();
  return Verdict{.failure = {Failure::Kind::kWrongStage, stage->pass},
                 .detail = absl::StrCat("the program's value changes in ", stage->subsystem, "/",
                                        stage->pass)};
}

absl::StatusOr<Verdict> CheckSteering(Trial& trial) {
  LS_ASSIGN_OR_RETURN(const RunResult* expected, trial.Reference());
  LS_ASSIGN_OR_RETURN(const std::vector<Tensor> actual, trial.target.RunSteered(trial.Request()));
  if (std::ranges::equal(actual, Flatten(*expected), Identical)) return Verdict();
  return Verdict::Fail(Failure::Kind::kWrongBits, "with idle custom passes, a result is wrong");
}

absl::StatusOr<Verdict> CheckBackends(Trial& trial) {
  const std::vector<std::string> backends = trial.target.Backends(trial.settings);
  if (backends.size() < 2) return Verdict::Skip("there is only one backend");
  const auto on = [&](size_t i) { return Side{"on " + backends[i], {{"backend", backends[i]}}}; };
  for (size_t i = 1; i < backends.size(); ++i) {
    LS_ASSIGN_OR_RETURN(const Verdict verdict,
                        trial.Compare({.expected = on(0), .actual = on(i), .period = 0}));
    if (!verdict.passed()) return verdict;
  }
  return Verdict();
}

absl::StatusOr<Verdict> CheckBuilds(Trial& trial) {
  LS_RETURN_IF_ERROR(trial.target.CrossCompile(trial.Request()));
  return CheckBackends(trial);
}

absl::StatusOr<Verdict> CheckSizes(Trial& trial) {
  // A run tries only one of the autotuner's candidates.
  LS_RETURN_IF_ERROR(trial.target.CheckKernels(trial.Request()));
  // The same seeds for every case, so that a reduced one grows as its original did.
  for (uint64_t seed = 0; seed < kEnlargements; ++seed) {
    const absl::StatusOr<Graph> large = Enlarged(trial.graph, seed, trial.target.ops());
    if (!large.ok()) return Verdict::Skip("the graph cannot be enlarged");
    const absl::Status status = trial.target.CheckKernels({*large, trial.settings});
    if (absl::IsInternal(status))
      return Internal(status.message(), "\nat these sizes:\n", PrintGraph(*large));
    // A gradient or a definition may need a tensor that is past the limits.
    if (!absl::IsUnimplemented(status)) LS_RETURN_IF_ERROR(status);
  }
  return trial.Compare(trial.target.Describe().Primary());
}

void DrawConfig(const Description& description, const Graph& graph, Choices& choices,
                Conditions& conditions) {
  Settings drawn = RandomSettings(description.settings, choices, 3);
  if (description.complete_settings)
    description.complete_settings(graph, SettingsOf(conditions), choices, drawn);
  // What the user set stays as it is.
  ApplySettings(Except(std::move(drawn), SettingsOf(conditions)), conditions);
}

void DrawOneSetting(const Description& description, const Graph&, Choices& choices,
                    Conditions& conditions) {
  std::vector<const TargetSetting*> free;
  for (const TargetSetting& setting : description.settings) {
    if (!setting.samples.empty() && !conditions.settings.contains(setting.name))
      free.push_back(&setting);
  }
  if (free.empty()) return;
  const TargetSetting* setting = choices.Pick(free);
  conditions.vary[setting->name] = choices.Pick(setting->samples);
}

absl::StatusOr<Verdict> CheckCache(Trial& trial) {
  const Description& can = trial.target.Describe();
  LS_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const Side fresh = {"without a cache", {{can.cache_switch, "false"}}},
             cached = {"with a warm cache",
                       {{can.cache_switch, "true"}, {can.cache_folder, folder.path()}}};
  LS_ASSIGN_OR_RETURN(const Observation cold,
                      Build(trial, trial.graph, {"with a cold cache", cached.settings}));
  LS_ASSIGN_OR_RETURN(const Verdict varied,
                      BuildBoth(trial, trial.graph, fresh, cached, trial.vary));
  if (varied.failed()) return varied;
  Choices choices = Choices::FromSeed(0, trial.graph.size());
  const Graph edited = MutateGraph(trial.graph, choices);
  const absl::StatusOr<Observation> expected = Build(trial, edited, fresh);
  // The case does not hold that graph, so such a failure could be neither read nor reduced.
  if (absl::IsAborted(expected.status()))
    return Verdict::Skip("the edited graph does not run without a cache");
  LS_RETURN_IF_ERROR(expected.status());
  LS_ASSIGN_OR_RETURN(const Observation actual, Build(trial, edited, cached));
  const Verdict verdict = CompareBuilds(edited, *expected, actual, {fresh.label, cached.label});
  if (verdict.failed()) return verdict;
  LS_ASSIGN_OR_RETURN(const Observation warm, Build(trial, trial.graph, cached));
  if (warm.from_cache) trial.reached["cache_hit"] = 1;
  return CompareBuilds(trial.graph, cold, warm, {"with a cold cache", "with a warm one"});
}

}  // namespace lockstep
