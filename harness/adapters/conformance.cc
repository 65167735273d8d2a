#include "harness/adapters/conformance.h"

#include <algorithm>
#include <deque>

#include "absl/strings/str_replace.h"
#include "compiler/reference/evaluate.h"
#include "harness/oracles/compare.h"

namespace lockstep {
namespace {

struct Sample {
  const char* name;
  const char* graph;  // Every step is exact. T stands for a dtype.
};

constexpr Sample kSamples[] = {
    {"outputs come in order",
     "input a: T[2] = [1, 2]\ninput b: T[2] = [5, 7]\nc = add(a, b)\nd = add(c, b)\nreturn d, c"},
    {"an unused input",
     "input a: T[2] = [1, 2]\ninput b: T[3] = [3, 4, 5]\nc = add(b, b)\nreturn c"},
    {"an input as an output", "input a: T[2] = [1, 2]\nreturn a, a"},
    {"rank 0", "input a: T[] = 3\nb = add(a, a)\nreturn b"},
    {"an empty tensor", "input a: T[0,2] = []\nb = add(a, a)\nreturn b"},
    {"a constant, and broadcasting",
     "input a: T[2,1] = [1, 2]\nconst c: T[3] = [3, 4, 5]\nb = add(a, c)\nreturn b"},
    {"results are row-major",
     "input a: T[2,3] = [1, 2, 3, 4, 5, 6]\nb = permute(a, perm=[1,0])\nreturn b"},
    {"special values survive", "input a: f32[5] = [-0, nan, inf, -inf, 1e-45]\nreturn a"},
    {"written inputs follow outputs",
     "input a: T[2] = [1, 2]\nb = add(a, a)\nc = add_(a, b)\nreturn b"},
    {"gradients come last",
     "input a: f32[2] grad = [1, 2]\nb = add(a, a)\nc = backward(b)\nreturn b"},
};

absl::StatusOr<Verdict> Judge(const Graph& graph, const absl::StatusOr<RunResult>& seen) {
  const std::string message(seen.status().message());
  if (absl::IsUnimplemented(seen.status()))
    return Verdict::Skip("unsupported", "it does not take " + message);
  if (absl::IsInternal(seen.status())) return Verdict::Fail(Failure::Kind::kError, message);
  LS_RETURN_IF_ERROR(seen.status());
  LS_ASSIGN_OR_RETURN(const RunResult right, Evaluate(graph, graph.InputData()));
  return CompareResults(graph, right, *seen, {"expected", "from the adapter"});
}

}  // namespace

absl::StatusOr<std::vector<ConformanceCheck>> CheckConformance(Target& target,
                                                               const Settings& settings) {
  const Description& can = target.Describe();
  std::vector<std::string> dtypes = can.dtypes;
  if (dtypes.empty())
    std::ranges::transform(kAllDTypes, std::back_inserter(dtypes),
                           [](DType t) { return NameOf(t); });
  const std::string usual = std::ranges::count(dtypes, "f32") > 0 ? "f32" : dtypes.back();
  std::vector<ConformanceCheck> checks;
  std::deque<Graph> graphs;
  std::vector<RunRequest> requests;
  const auto add = [&](const std::string& name, absl::string_view text, const std::string& dtype,
                       const Settings& changes = {}) {
    const absl::StatusOr<Graph> graph =
        ParseGraph(absl::StrReplaceAll(text, {{"T[", dtype + "["}}));
    if (!graph.ok()) return;
    checks.push_back({name});
    requests.push_back(
        {graphs.emplace_back(*graph), With(settings, changes), {graph->InputData()}});
  };
  for (const Sample& sample : kSamples) add(sample.name, sample.graph, usual);
  for (const std::string& dtype : dtypes)
    add("the dtype " + dtype,
        dtype == "bool" ? "input a: T[2] = [true, false]\nreturn a"
                        : "input a: T[3] = [1, 0, 100]\nreturn a",
        dtype);
  for (const Rung& rung : can.ladder)
    add("the rung " + rung.name, kSamples[0].graph, usual, rung.settings);
  for (const Comparison& comparison : can.comparisons) {
    if (comparison.once || !can.Unmet(comparison.only_with, settings).empty()) continue;
    if (comparison.expected)
      add("the expected side of " + comparison.name, kSamples[0].graph, usual,
          comparison.expected->settings);
    add("the actual side of " + comparison.name, kSamples[0].graph, usual,
        comparison.actual.settings);
  }
  const std::vector<absl::StatusOr<Observation>> seen = target.RunAll(requests);
  bool any_ran = false;
  for (size_t i = 0; i < seen.size(); ++i) {
    LS_ASSIGN_OR_RETURN(checks[i].verdict, Judge(graphs[i], ResultOf(seen[i])));
    if (const auto known = target.Normalize(requests[i].settings); !known.ok())
      checks[i].verdict =
          Verdict::Fail(Failure::Kind::kError, std::string(known.status().message()));
    any_ran |= !checks[i].verdict.skipped();
  }
  if (!any_ran)
    checks.push_back(
        {"some case runs", Verdict::Fail(Failure::Kind::kError, "the adapter took none of them")});
  return checks;
}

}  // namespace lockstep
