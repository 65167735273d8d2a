// Measures what generated graphs hold, prints each figure, and fails when one falls too low.

#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>
#include <set>

#include "compiler/ir/effects.h"
#include "compiler/ir/rewriter.h"
#include "compiler/reference/evaluate.h"
#include "gtest/gtest.h"
#include "harness/generator/generator.h"

namespace lockstep {
namespace {

std::vector<Graph> Sample(int count, const GeneratorOptions& options = {}) {
  std::vector<Graph> graphs;
  for (int i = 0; i < count; ++i) {
    Choices choices = Choices::FromSeed(2024, i);
    graphs.push_back(GenerateGraph(choices, options));
  }
  return graphs;
}

const std::vector<Graph>& DefaultCases() {
  static const auto* const graphs = new std::vector<Graph>(Sample(4000));
  return *graphs;
}

double Percent(const char* what, int64_t count, int64_t total) {
  const double percent = 100.0 * static_cast<double>(count) / static_cast<double>(total);
  std::cout << what << ": " << std::round(percent * 10) / 10 << "% of " << total << "\n";
  return percent;
}

double PercentOfCases(const char* what, const std::function<bool(const Graph&)>& has) {
  return Percent(what, std::count_if(DefaultCases().begin(), DefaultCases().end(), has),
                 std::ssize(DefaultCases()));
}

double PercentWithNode(const char* what, bool (*is)(const Graph&, const Node&)) {
  return PercentOfCases(what, [&](const Graph& g) {
    return std::any_of(g.nodes.begin(), g.nodes.end(),
                       [&](const Node& node) { return is(g, node); });
  });
}

// Empty, a lone NaN, or several elements that are all NaN or all the same.
bool SaysNothing(const Tensor& t) {
  if (t.elements() == 1) return std::isnan(t.AsDouble(0));
  for (int64_t i = 1; i < t.elements(); ++i) {
    if (!SameValue(t.dtype(), t.bits(i), t.bits(0))) return false;
  }
  return true;
}

// Counts all that an oracle compares: outputs, mutated inputs and gradients.
double PercentUninformative(const char* what, const std::vector<Graph>& graphs) {
  int64_t count = 0, total = 0;
  for (const Graph& graph : graphs) {
    const RunResult result = Evaluate(graph, graph.InputData()).value();
    for (const std::vector<Tensor>& tensors : {result.outputs, result.mutated, result.gradients}) {
      count += std::count_if(tensors.begin(), tensors.end(), SaysNothing);
      total += std::ssize(tensors);
    }
  }
  return Percent(what, count, total);
}

// Whether some live op could sink past another that is not among the operands of its first user.
bool HasSinkableOp(const Graph& graph) {
  const std::vector<bool> live = LiveNodes(graph);
  const auto is_live_op = [&](int i) { return live[i] && !graph.nodes[i].op->is_leaf(); };
  std::vector<int> first_user(graph.size(), graph.size());
  for (int i = graph.size() - 1; i >= 0; --i) {
    if (!live[i]) continue;
    for (Value operand : graph.nodes[i].operands) first_user[operand.node] = i;
    for (int earlier : graph.nodes[i].after) first_user[earlier] = i;
  }
  for (int i = 0; i < graph.size(); ++i) {
    if (!is_live_op(i) || first_user[i] == graph.size()) continue;
    for (int between = i + 1; between < first_user[i]; ++between) {
      if (is_live_op(between) && first_user[between] > first_user[i]) return true;
    }
  }
  return false;
}

bool IsLongReduction(const Graph& g, const Node& node) {
  if (node.kind() != OpKind::kReduce || node.type().elements() == 0) return false;
  const int64_t extent = g.type(node.operands[0]).elements() / node.type().elements();
  return extent >= 130 && extent <= 1100;
}

TEST(Yield, EveryOpAndAttributeAppears) {
  std::map<const OpDef*, std::map<std::string, std::vector<Attr>>> seen;
  std::map<const OpDef*, std::set<int>> operand_counts;
  for (const Graph& graph : DefaultCases()) {
    for (const Node& node : graph.nodes) {
      operand_counts[node.op].insert(static_cast<int>(node.operands.size()));
      for (const Attr& attr : node.attrs) {
        std::vector<Attr>& values = seen[node.op][attr.key];
        if (values.size() < 16 && std::count(values.begin(), values.end(), attr) == 0)
          values.push_back(attr);
      }
    }
  }
  for (const OpDef& op : BuiltinOps()) {
    if (op.kind == OpKind::kForeign) continue;
    EXPECT_GE(std::ssize(operand_counts[&op]),
              std::clamp(op.max_operands - op.min_operands + 1, 1, 3))
        << op.name << " needs a recipe that gives it each number of operands; see recipes.h";
    for (const AttrSpec& spec : op.attrs) {
      const size_t wanted = spec.kind == AttrSpec::Kind::kChoice ? spec.choices.size() : 2;
      EXPECT_GE(seen[&op][spec.fallback.key].size(), wanted) << op.name << " " << spec.fallback.key;
    }
  }
}

TEST(Yield, EveryDTypeAndRankAppears) {
  std::set<DType> dtypes;
  std::set<int> ranks;
  for (const Graph& graph : DefaultCases()) {
    for (int input : graph.Inputs()) {
      dtypes.insert(graph.nodes[input].type().dtype);
      ranks.insert(graph.nodes[input].type().rank());
    }
  }
  EXPECT_EQ(dtypes.size(), std::size(kAllDTypes));
  EXPECT_EQ(ranks, (std::set{0, 1, 2, 3, 4, 5, 6, 7, 8}));
}

TEST(Yield, ResultsAreInformative) {
  EXPECT_LT(PercentUninformative("empty, NaN or constant results", DefaultCases()), 10);
}

TEST(Yield, LargeGraphsStaySmallAndInformative) {
  const std::vector<Graph> graphs = Sample(15, {.nodes = 1000});
  EXPECT_LT(PercentUninformative("the same, with 1000 ops", graphs), 10);
  for (const Graph& graph : graphs) {
    for (const Node& node : graph.nodes) ASSERT_LE(node.type().elements(), 4500);
  }
}

TEST(Yield, OraclesHaveSomethingToCompare) {
  EXPECT_GT(PercentOfCases("an op that can sink past another", HasSinkableOp), 70);
  EXPECT_GT(PercentWithNode("a sum, prod, min or max of 130 to 1100", IsLongReduction), 20);
}

TEST(Yield, TrainingIsCommon) {
  const auto trains = [](const Graph& g) { return !g.GradientInputs().empty(); };
  EXPECT_NEAR(PercentOfCases("gradients", trains), 20, 4);
  EXPECT_GT(PercentOfCases("gradients and a mutated input",
                           [&](const Graph& g) { return trains(g) && !MutatedInputs(g).empty(); }),
            3);
}

TEST(Yield, HazardsAreCommon) {
  using G = const Graph&;
  using N = const Node&;
  EXPECT_GT(PercentWithNode("a write", [](G, N n) { return n.op->mutates; }), 20);
  EXPECT_GT(PercentWithNode("a write through two views",
                            [](G g, N n) {
                              if (!n.op->mutates) return false;
                              const Node& target = g.producer(n.operands[0]);
                              return target.op->is_view() &&
                                     g.producer(target.operands[0]).op->is_view();
                            }),
            3);
  EXPECT_GT(PercentWithNode("x written with flip(x)",
                            [](G g, N n) {
                              return n.op->mutates && g.producer(n.operands[1]).is("flip") &&
                                     g.producer(n.operands[1]).operands[0] == n.operands[0];
                            }),
            0.5);
  EXPECT_GT(
      PercentWithNode("a second random stream",
                      [](G, N n) { return n.attrs.Find("stream") && n.attrs.Int("stream") > 0; }),
      5);
  EXPECT_GT(PercentWithNode("a custom op", [](G, N n) { return n.kind() == OpKind::kCustom; }), 10);
  EXPECT_GT(PercentWithNode("an empty tensor", [](G, N n) { return n.type().elements() == 0; }), 3);
  EXPECT_GT(
      PercentWithNode("a strided input",
                      [](G, N n) { return n.is("input") && !n.attrs.Ints("strides").empty(); }),
      15);
  EXPECT_GT(PercentWithNode("an op of constants alone",
                            [](G g, N n) {
                              return !n.operands.empty() &&
                                     std::all_of(
                                         n.operands.begin(), n.operands.end(),
                                         [&](Value v) { return g.producer(v).is("const"); });
                            }),
            15);
  EXPECT_GT(PercentOfCases("dead code",
                           [](G g) {
                             const std::vector<bool> live = LiveNodes(g);
                             return std::count(live.begin(), live.end(), false) > 0;
                           }),
            15);
}

}  // namespace
}  // namespace lockstep
