#include "harness/reduce/subject.h"

#include <algorithm>

#include "compiler/base/hash.h"
#include "compiler/ir/effects.h"
#include "compiler/ir/rewriter.h"
#include "compiler/ir/verifier.h"
#include "compiler/reference/evaluate.h"
#include "harness/reduce/measure.h"

namespace lockstep {
namespace {

std::optional<Value> ValueNamed(const Graph& graph, const std::string& name) {
  for (int i = 0; i < graph.size(); ++i) {
    for (int k = 0; k < std::ssize(graph.nodes[i].results); ++k) {
      if (graph.name({i, k}) == name) return Value{i, k};
    }
  }
  return std::nullopt;
}

// The part of the graph that an expectation about `value` depends on.
absl::StatusOr<Graph> PartFor(Graph graph, Value value, bool gradient) {
  const bool differentiated = graph.producer(value).kind() == OpKind::kInput &&
                              graph.producer(value).attrs.Flag("grad") &&
                              graph.Has(OpKind::kBackward);
  if (gradient && !differentiated) return Invalid("no such gradient");
  ClearGradientFlags(graph);
  if (gradient) graph.nodes[value.node].attrs.Set({"grad", true});
  graph.outputs = {value};
  std::vector<bool> keep = LiveNodes(graph);
  for (int input : graph.Inputs()) keep[input] = input == value.node;
  for (int i = 0; i < graph.size(); ++i) {
    if (!keep[i]) continue;
    for (Value operand : graph.nodes[i].operands) keep[operand.node] = true;
  }
  return KeepOnly(graph, keep);
}

// A digest of what the graph computes for an expectation, or else of how it computes that. Empty if
// the expectation no longer applies.
std::string Meaning(const Graph& graph, const Expectation& expected, const OpRegistry& ops) {
  const std::optional<Value> value = ValueNamed(graph, expected.name);
  if (!value || graph.type(*value) != expected.value.type()) return "";
  const absl::StatusOr<Graph> part = PartFor(graph, *value, expected.gradient);
  if (!part.ok()) return "";
  const absl::StatusOr<RunResult> run = Evaluate(*part, part->InputData(), ops);
  if (!run.ok()) return FingerprintOf(*part);
  // With the op replaced by its value, an unmet expectation would fail for no reason of the op's.
  return absl::StrCat(graph.producer(*value).op->is_leaf() ? "leaf " : "op ",
                      Fingerprint((expected.gradient ? run->gradients : run->outputs)[0].raw()));
}

bool Observable(const Graph& graph) {
  return !graph.outputs.empty() || !MutatedInputs(graph).empty() ||
         !graph.GradientInputs().empty() || graph.Has(OpKind::kCustom);
}

}  // namespace

Subject::Subject(Case c, OpRegistry ops, std::shared_ptr<Recording> recording)
    : case_(std::move(c)),
      ops_(std::move(ops)),
      recording_(recording ? std::move(recording) : std::make_shared<Recording>(graph(), ops_)) {}

std::optional<Case> Subject::With(Graph graph) const {
  // The text format does not hold it, so a candidate must not depend on it.
  for (Node& node : graph.nodes) node.source = nullptr;
  AttachEffectEdges(graph);
  if (!Observable(graph) && Observable(case_.graph)) return std::nullopt;
  if (!Verify(graph, ops_).ok()) return std::nullopt;
  Case candidate = {.graph = std::move(graph), .conditions = case_.conditions};
  for (size_t i = 0; i < case_.expectations.size(); ++i) {
    const Expectation& expected = case_.expectations[i];
    if (i == meanings_.size()) meanings_.push_back(Meaning(case_.graph, expected, ops_));
    if (!meanings_[i].empty() && meanings_[i] == Meaning(candidate.graph, expected, ops_))
      candidate.expectations.push_back(expected);
  }
  return candidate;
}

}  // namespace lockstep
