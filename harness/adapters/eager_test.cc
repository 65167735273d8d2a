// Holds the reference to PyTorch's eager mode, op by op, in the Python that TARGET_PYTHON names.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

#include "compiler/reference/evaluate.h"
#include "gtest/gtest.h"
#include "harness/adapters/adapter_target.h"
#include "harness/generator/generator.h"
#include "harness/oracles/oracle.h"

namespace lockstep {
namespace {

constexpr int kGraphsPerOp = 30, kTries = 400;

bool IsSpreadOut(const Node& vector) {
  return vector.kind() == OpKind::kInput && vector.attrs.Ints("strides") > Shape{1};
}

bool IsFinite(const Node& leaf) {
  for (int64_t i = 0; leaf.data.has_value() && i < leaf.data.elements(); ++i) {
    if (!std::isfinite(leaf.data.AsDouble(i))) return false;
  }
  return true;
}

bool HasTieInAChannel(const Node& leaf) {
  std::set<std::pair<int64_t, double>> seen;
  const Shape& shape = leaf.type().shape;
  for (int64_t i = 0; leaf.data.has_value() && i < leaf.data.elements(); ++i) {
    const int64_t channel = i / (leaf.data.elements() / (shape[0] * shape[1]));
    if (!seen.emplace(channel, leaf.data.AsDouble(i)).second) return true;
  }
  return false;
}

// Faults and conventions of PyTorch's own. docs/defects.md and docs/targets.md have them.
bool IsKnownDefect(const Graph& graph, const Bounds& bounds) {
  return bounds.hazards.division || std::ranges::any_of(graph.nodes, [&](const Node& node) {
           if (node.is("hardsigmoid") && node.type().dtype == DType::kF64)
             return !graph.GradientInputs().empty();
           if (node.is("max_pool"))
             return !graph.GradientInputs().empty() &&
                    HasTieInAChannel(graph.producer(node.operands[0]));
           if (node.is("conv")) return graph.type(node.operands[0]).shape[1] == 0;
           if (node.is("batch_norm_training") && node.operands.size() > 1)
             return !graph.GradientInputs().empty() &&
                    IsSpreadOut(graph.producer(node.operands[1]));
           if (node.is("conv_transpose") && node.type().dtype == DType::kBF16)
             return node.attrs.Int("groups") > 1 && !IsFinite(graph.producer(node.operands[0]));
           return node.is("attention") && node.attrs.Flag("causal") && node.attrs.Real("scale") < 0;
         });
}

// Brings the inputs into the domain of asin and its kin. And torch has no gradient for the running
// statistics of a batch norm.
void Tame(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.kind() == OpKind::kInput && IsFloat(node.type().dtype)) {
      node.data = node.data.Clone();
      for (int64_t i = 0; i < node.data.elements(); ++i)
        node.data.set_bits(
            i, BitsFromDouble(node.type().dtype, std::tanh(node.data.AsDouble(i)) * 0.9));
    }
    for (size_t k = 3; k < node.operands.size() && node.is("batch_norm"); ++k) {
      Node& statistic = graph.nodes[node.operands[k].node];
      if (statistic.kind() == OpKind::kInput) statistic.attrs.Set({"grad", false});
    }
  }
}

// Whether a gradient that came through the op has an element that is neither open nor 0.
bool ChecksGradient(const Graph& graph, const Bounds& bounds, const std::string& op) {
  const bool through = std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return node.is("backward") && graph.producer(node.operands[0]).is(op);
  });
  if (!through || graph.GradientInputs().empty()) return false;
  return std::any_of(bounds.results.end() - std::ssize(graph.GradientInputs()),
                     bounds.results.end(), [](const Enclosure& gradient) {
                       for (int64_t i = 0; i < gradient.mid.elements(); ++i) {
                         if (gradient.at(i).radius < std::abs(gradient.at(i).mid) / 100)
                           return true;
                       }
                       return false;
                     });
}

TEST(Eager, AgreesWithTheReferenceOnEveryOp) {
  const char* python = std::getenv("TARGET_PYTHON");
  ASSERT_NE(python, nullptr) << "run ci/targets";
  const std::unique_ptr<Target> torch = OpenAdapter("inductor", {.python = python}).value();
  const Oracle eager = OracleNamed(*torch, "eager").value();
  std::vector<DType> dtypes;
  for (const std::string& name : torch->Describe().dtypes) dtypes.push_back(*DTypeNamed(name));
  int graphs = 0, ops = 0, differentiable = 0;
  for (const std::string& op : torch->Describe().ops) {
    if (op == "backward") continue;
    int with_values = 0, with_gradients = 0, could_differentiate = 0;
    for (int index = 0, kept[2] = {}; index < kTries; ++index) {
      Choices choices = Choices::FromSeed(1, index);
      GeneratorOptions options = {2, {op, "backward"}, dtypes, /*portable=*/true};
      // The generator differentiates only what is finite, which for acosh takes a cosh first.
      if (op == "acosh") options = {3, {op, "cosh", "backward"}, dtypes, /*portable=*/true};
      Graph graph = GenerateGraph(choices, options);
      if (index % 3 == 0) Tame(graph);
      const bool training = !graph.GradientInputs().empty();
      if (std::ranges::none_of(graph.nodes, [&](const Node& node) { return node.is(op); }) ||
          ++kept[training] > kGraphsPerOp)
        continue;
      // Graphs that draw get their bounds from the target's own numbers.
      const absl::StatusOr<Bounds> bounds = ComputeBounds(graph, graph.InputData());
      if (bounds.ok() && IsKnownDefect(graph, *bounds)) continue;
      const Case c = {graph};
      Trial trial(c, *torch);
      const Verdict verdict = Check(trial, eager, {}).value();
      EXPECT_FALSE(verdict.failed()) << verdict.detail << "\n" << PrintCase({graph});
      const bool gradient =
          bounds.ok() ? ChecksGradient(graph, *bounds, op) : training && op == "dropout";
      could_differentiate += gradient;
      if (!verdict.passed()) continue;
      ++with_values;
      with_gradients += gradient;
      if (!bounds.ok()) continue;
      // The baseline stands between the two, so the reference must be within it too.
      Judge judge = Judge::Create(graph, graph, {}).value();
      EXPECT_FALSE(
          judge.Compare(nullptr, Evaluate(graph, graph.InputData()).value(), *eager.comparison)
              .value()
              .failed())
          << PrintCase({graph});
    }
    EXPECT_GT(with_values, 0) << op;
    EXPECT_EQ(with_gradients > 0, could_differentiate > 0) << op;
    if (with_gradients == 0) std::printf("no gradient: %s\n", op.c_str());
    graphs += with_values;
    differentiable += with_gradients > 0;
    ++ops;
  }
  std::printf("%d graphs agree, over %d ops, %d of them with gradients\n", graphs, ops,
              differentiable);
}

}  // namespace

}  // namespace lockstep
