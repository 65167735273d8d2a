// The reducer on generated graphs, which have views, writes, draws and gradients in every mixture.

#include <algorithm>
#include <iostream>

#include "compiler/base/hash.h"
#include "compiler/ir/rewriter.h"
#include "compiler/ir/verifier.h"
#include "compiler/reference/evaluate.h"
#include "gtest/gtest.h"
#include "harness/generator/generator.h"
#include "harness/reduce/reduce.h"

namespace lockstep {
namespace {

Case Generated(int index, int nodes) {
  Choices choices = Choices::FromSeed(1, index);
  return {.graph = GenerateGraph(choices, {.nodes = nodes})};
}

CaseTest EachCase(const std::function<bool(const Case&)>& fails) {
  return [fails](const std::vector<Case>& batch) {
    std::vector<bool> answers;
    for (const Case& c : batch) answers.push_back(fails(c));
    return answers;
  };
}

// A made-up miscompile: a `consumer` that reads a `producer` gets its elements in reverse order.
struct Miscompile {
  const OpDef* producer;
  const OpDef* consumer;

  bool operator()(const Case& c) const {
    Rewriter rewriter(c.graph);
    bool fired = false;
    for (int i = 0; i < c.graph.size(); ++i) {
      Exprs operands = rewriter.Operands(i);
      if (c.graph.nodes[i].op == consumer && operands.back().node().op == producer) {
        operands.back() = Apply("flip", operands.back());
        fired = true;
      }
      rewriter.Keep(i, operands);
    }
    if (!fired) return false;
    const RunResult right = *Evaluate(c.graph, c.graph.InputData());
    const RunResult wrong = *Evaluate(*rewriter.Finish(), c.graph.InputData());
    const auto same = [&](std::vector<Tensor> RunResult::* part) {
      return std::ranges::equal(right.*part, wrong.*part, Identical);
    };
    return !same(&RunResult::outputs) || !same(&RunResult::mutated) || !same(&RunResult::gradients);
  }
};

std::optional<Miscompile> OneThatShows(const Case& c, int first) {
  for (int i = first; i < c.graph.size(); ++i) {
    const Node& node = c.graph.nodes[i];
    if (node.operands.empty() || c.graph.producer(node.operands.back()).op->is_leaf()) continue;
    const Miscompile fault = {c.graph.producer(node.operands.back()).op, node.op};
    if (fault(c)) return fault;
  }
  return std::nullopt;
}

TEST(GeneratedTest, MiscompilesAmongTwoHundredOpsComeDownToAFew) {
  std::vector<int> ops, probes;
  for (int index = 0; index < 50; ++index) {
    const Case c = Generated(index, 200);
    const std::optional<Miscompile> fault = OneThatShows(c, index * 37 % 150);
    ASSERT_TRUE(fault.has_value()) << index;
    const ReduceResult result = ReduceCase(c, EachCase(*fault));
    EXPECT_TRUE((*fault)(*ParseCase(PrintCase(result.best))));
    ops.push_back(result.best.graph.CountOps());
    probes.push_back(result.probes);
  }
  std::ranges::sort(ops);
  std::ranges::sort(probes);
  const size_t median = ops.size() / 2, ninetieth = ops.size() * 9 / 10;
  std::cout << "median, 90th percentile and most: " << ops[median] << ", " << ops[ninetieth] << ", "
            << ops.back() << " ops; " << probes[median] << ", " << probes[ninetieth] << ", "
            << probes.back() << " probes\n";
  EXPECT_LE(ops[median], 3);
  EXPECT_LE(ops[ninetieth], 6);
  EXPECT_LE(probes[median], 300);
}

// A test that accepts candidates at random takes the passes through graphs that no fault would.
TEST(GeneratedTest, EveryCandidateReadsBackAndJobsChangeNothing) {
  for (int index = 0; index < 20; ++index) {
    const Case c = Generated(index, 10);
    const CaseTest test = EachCase([&, input = PrintCase(c)](const Case& candidate) {
      const std::string text = PrintCase(candidate);
      const absl::StatusOr<Case> reread = ParseCase(text);
      EXPECT_TRUE(Verify(candidate.graph).ok() && reread.ok()) << reread.status() << "\n" << text;
      EXPECT_TRUE(Evaluate(candidate.graph, candidate.graph.InputData()).ok()) << text;
      return text == input || (candidate.graph.CountOps() >= 6 && StableHash(text) % 4 == 0);
    });
    EXPECT_EQ(PrintCase(ReduceCase(c, test).best),
              PrintCase(ReduceCase(c, test, {.jobs = 5}).best));
  }
}

}  // namespace
}  // namespace lockstep
