#include "harness/oracles/trial.h"

#include "compiler/base/names.h"
#include "compiler/ir/effects.h"
#include "compiler/reference/evaluate.h"

namespace lockstep {

std::string Trial::Setting(const std::string& name) const {
  if (const auto given = settings.find(name); given != settings.end()) return given->second;
  for (const TargetSetting& setting : target.settings()) {
    if (setting.name == name) return setting.fallback;
  }
  return "";
}

bool Trial::AllowsOtherBits() const {
  return Setting("deterministic") == "false" && Setting("autotune") == "true";
}

RunRequest Trial::Request(const Settings& changes) {
  return {graph, With(settings, changes), {inputs}, false, &reached};
}

absl::StatusOr<const RunResult*> Trial::Reference() {
  if (!reference_) {
    LS_ASSIGN_OR_RETURN(reference_, Evaluate(graph, inputs, target.ops()));
  }
  return &*reference_;
}

absl::StatusOr<const Observation*> Trial::Run(const Settings& changes) {
  Settings real = changes;
  std::erase_if(real, [&](const auto& change) { return Setting(change.first) == change.second; });
  const RunRequest request = Request(real);
  auto run = runs_.find(request.settings);
  if (run == runs_.end()) {
    LS_ASSIGN_OR_RETURN(Observation seen, target.Run(request));
    run = runs_.emplace(request.settings, std::move(seen)).first;
  }
  return &run->second;
}

std::string Trial::WhereRunsPart(const std::optional<Settings>& expected, const Settings& actual) {
  Graph open = graph;
  const Aliases aliases(graph);
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    for (int k = 0; k < std::ssize(node.results) && !node.op->is_leaf() && !aliases.Mutable(i); ++k)
      open.outputs.push_back({i, k});
  }
  const auto run = [&](const std::optional<Settings>& side) -> absl::StatusOr<RunResult> {
    if (!side) return Evaluate(open, inputs, target.ops());
    LS_ASSIGN_OR_RETURN(const Observation seen,
                        target.Run({open, With(settings, *side), {inputs}}));
    return seen.calls[0];
  };
  const absl::StatusOr<RunResult> a = run(expected), b = run(actual);
  if (!a.ok() || !b.ok()) return "";
  for (size_t i = graph.outputs.size(); i < open.outputs.size(); ++i) {
    if (!Identical(a->outputs[i], b->outputs[i]))
      return absl::StrCat("\nthe runs first part at ", Quoted(open.name(open.outputs[i])), " (",
                          open.producer(open.outputs[i]).op->name, ")");
  }
  if (CompareResults(graph, *a, *b, {}).passed())
    return "\nthe runs agree when every value is returned";
  return "\nthe runs first part at a write or a gradient";
}

absl::StatusOr<Verdict> Trial::Compare(const std::optional<Settings>& expected,
                                       const Settings& actual, const Sides& sides) {
  LS_ASSIGN_OR_RETURN(const Observation* seen, Run(actual));
  const RunResult* right = nullptr;
  if (expected) {
    LS_ASSIGN_OR_RETURN(const Observation* other, Run(*expected));
    right = other->calls.data();
  } else {
    LS_ASSIGN_OR_RETURN(right, Reference());
  }
  Verdict verdict = CompareResults(graph, *right, seen->calls[0], sides);
  if (verdict.failed() && explain_) verdict.detail += WhereRunsPart(expected, actual);
  return verdict;
}

}  // namespace lockstep
