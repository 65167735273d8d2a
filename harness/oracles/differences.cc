// Gradients against finite differences. The reference takes its gradients from the compiler's own
// autograd, so no comparison with it can show a wrong one.

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "compiler/ir/effects.h"
#include "compiler/reference/evaluate.h"
#include "harness/oracles/checks.h"

namespace lockstep {
namespace {

// The inputs are first moved off their ties and zeros, where a gradient is a convention.
constexpr double kAside = 1e-2, kStep = 1e-6;
// Beside a larger value, a step may be lost in rounding.
constexpr double kLargest = 1e3;
constexpr double kRelativeError = 1e-3, kAbsoluteError = 1e-3;

bool WantsGradient(const Node& node) {
  return node.kind() == OpKind::kInput && node.attrs.Flag("grad");
}

// Each input that wants a gradient goes so far in the direction with this number.
std::vector<Tensor> Moved(const Graph& graph, std::vector<Tensor> inputs, int direction,
                          double distance) {
  Choices choices = Choices::FromSeed(0, direction);
  auto input = inputs.begin();
  for (int node : graph.Inputs()) {
    Tensor& x = *input++;
    if (!WantsGradient(graph.nodes[node])) continue;
    x = x.Clone();
    for (int64_t i = 0; i < x.elements(); ++i) {
      const double share = static_cast<double>(choices.Between(-1'000'000, 1'000'000)) / 1e6;
      x.set_bits(i, BitsFromDouble(DType::kF64, x.AsDouble(i) + distance * share));
    }
  }
  return inputs;
}

// The sum that the gradients are of. NaN if some value is too large.
absl::StatusOr<double> LossOf(Graph graph, const std::vector<Tensor>& inputs,
                              const OpRegistry& ops) {
  for (int input : graph.Inputs()) graph.nodes[input].attrs.Set({"grad", false});
  long double loss = 0;
  const auto observe = [&](int number, const std::vector<Tensor>& results) {
    const Node& node = graph.nodes[number];
    for (const Tensor& x : results) {
      for (int64_t i = 0; i < x.elements() && IsFloat(x.dtype()); ++i) {
        if (!(std::abs(x.AsDouble(i)) <= kLargest)) loss = NAN;
        if (node.kind() != OpKind::kBackward) continue;
        loss += x.AsDouble(i) *
                (node.operands.size() > 1 ? graph.producer(node.operands[1]).data.AsDouble(i) : 1);
      }
    }
  };
  LS_RETURN_IF_ERROR(Evaluate(graph, inputs, ops, observe).status());
  return static_cast<double>(loss);
}

}  // namespace

bool HasDifferences(const Graph& graph) {
  const auto is_narrow = [](const Result& r) {
    return IsFloat(r.type.dtype) && r.type.dtype != DType::kF64;
  };
  const auto spoils = [&](const Node& node) {
    if (node.is("detach") || std::ranges::any_of(node.results, is_narrow)) return true;
    if (node.kind() != OpKind::kBackward || node.operands.size() < 2) return false;
    const Node& seed = graph.producer(node.operands[1]);
    return !seed.op->is_leaf() || WantsGradient(seed) ||
           Aliases(graph).Mutable(node.operands[1].node);
  };
  return !graph.GradientInputs().empty() && std::ranges::none_of(graph.nodes, spoils);
}

absl::StatusOr<Verdict> CheckGradients(Trial& trial) {
  const Graph& graph = trial.graph;
  if (!HasDifferences(graph)) return Verdict::Skip("gradients needs f64 gradients, and no detach");
  const OpRegistry ops = trial.target.OpsUnder(trial.settings);
  const std::vector<Tensor> base = Moved(graph, trial.inputs, 0, kAside),
                            ahead = Moved(graph, base, 1, kStep);
  LS_ASSIGN_OR_RETURN(const Observation seen,
                      trial.RunAfresh({graph, trial.settings, {base}}, "compiled"));
  double slope = 0, size = 0;
  auto gradient = seen.calls[0].gradients.begin();
  const std::vector<int> inputs = graph.Inputs();
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (!WantsGradient(graph.nodes[inputs[k]])) continue;
    for (int64_t i = 0; i < base[k].elements(); ++i) {
      const double part =
          gradient->AsDouble(i) * (ahead[k].AsDouble(i) - base[k].AsDouble(i)) / kStep;
      slope += part;
      size = std::hypot(size, part);
    }
    ++gradient;
  }
  LS_ASSIGN_OR_RETURN(const double here, LossOf(graph, base, ops));
  LS_ASSIGN_OR_RETURN(const double next, LossOf(graph, ahead, ops));
  LS_ASSIGN_OR_RETURN(const double last, LossOf(graph, Moved(graph, base, 1, -kStep), ops));
  const double up = (next - here) / kStep, down = (here - last) / kStep;
  const double allowed = kRelativeError * size + kAbsoluteError + 1e-14 * std::abs(here) / kStep;
  if (!std::isfinite(slope) || !(std::abs(up - down) <= allowed))
    return Verdict::Skip("gradients needs a smooth function of modest values");
  if (std::abs(slope - (up + down) / 2) <= allowed) return Verdict();
  return Verdict::Fail(
      Failure::Kind::kWrongValue,
      absl::StrFormat("near these inputs, the gradients give a slope of %.9g in one direction, and "
                      "finite differences %.9g",
                      slope, (up + down) / 2));
}

}  // namespace lockstep
