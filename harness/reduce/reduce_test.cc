#include "harness/reduce/reduce.h"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <set>

#include "absl/strings/match.h"
#include "compiler/ir/verifier.h"
#include "compiler/reference/evaluate.h"
#include "compiler/text/printer.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Predicate = std::function<bool(const Case&)>;

Case Parse(const std::string& text) {
  absl::StatusOr<Case> c = ParseCase("lockstep 1\n" + text);
  EXPECT_TRUE(c.ok()) << c.status();
  return c.ok() ? *std::move(c) : Case{};
}

// Checks the reducer's promises about each candidate, and that the result reads back and fails.
ReduceResult Reduce(const Case& c, const Predicate& fails, const ReduceOptions& options = {}) {
  std::set<std::string> seen;
  const auto test = [&](const std::vector<Case>& batch) {
    EXPECT_LE(batch.size(), options.jobs);
    std::vector<bool> answers;
    for (const Case& candidate : batch) {
      EXPECT_TRUE(Verify(candidate.graph).ok());
      EXPECT_TRUE(seen.insert(PrintCase(candidate)).second);
      answers.push_back(fails(candidate));
    }
    return answers;
  };
  ReduceResult result = ReduceCase(c, test, options);
  EXPECT_EQ(result.probes, seen.size());
  const absl::StatusOr<Case> reread = ParseCase(PrintCase(result.best));
  EXPECT_TRUE(reread.ok() && fails(*reread) == result.input_fails) << PrintCase(result.best);
  return result;
}

Case Reduced(const std::string& text, const Predicate& fails) {
  return Reduce(Parse(text), fails).best;
}

const Node* Find(const Case& c, absl::string_view op) {
  for (const Node& node : c.graph.nodes) {
    if (node.is(op)) return &node;
  }
  return nullptr;
}

Predicate Has(const std::string& op, const std::function<bool(const Node&)>& such_that = nullptr) {
  return [=](const Case& c) { return Find(c, op) && (!such_that || such_that(*Find(c, op))); };
}

// Whether an op `to` is computed from an op `from`.
Predicate Feeds(const std::string& from, const std::string& to) {
  return [=](const Case& c) {
    std::vector<bool> fed;
    for (const Node& node : c.graph.nodes) {
      const bool reads = std::any_of(node.operands.begin(), node.operands.end(),
                                     [&](Value v) { return fed[v.node]; });
      if (reads && node.is(to)) return true;
      fed.push_back(reads || node.is(from));
    }
    return false;
  };
}

std::vector<std::string> OpNames(const Case& c) {
  std::vector<std::string> names;
  for (const Node& node : c.graph.nodes) {
    if (!node.op->is_leaf()) names.push_back(node.op->name);
  }
  return names;
}

RunResult RunCase(const Case& c) {
  return Evaluate(c.graph, c.graph.InputData()).value_or(RunResult{});
}

bool HoldsNan(const std::vector<Tensor>& tensors) {
  for (const Tensor& tensor : tensors) {
    for (int64_t i = 0; i < tensor.elements(); ++i) {
      if (std::isnan(tensor.AsDouble(i))) return true;
    }
  }
  return false;
}

// Residual blocks of ten ops, with one `erf` and one `cos` far apart among them.
Case Model(int ops) {
  std::string text = "input v0: f32[4,8] = 0.5\n";
  for (int i = 1; i <= ops; ++i) {
    const std::string x = absl::StrCat("v", i - 1), w = absl::StrCat("w", i);
    const char* unary = i == ops / 5 + 2 ? "erf" : i == ops / 10 * 7 + 2 ? "cos" : "relu";
    const std::string lines[] = {absl::StrCat("tanh(", x, ")"),
                                 absl::StrCat("matmul(", x, ", ", w, ")"),
                                 absl::StrCat(unary, "(", x, ")"),
                                 absl::StrCat("reshape(", x, ", shape=[4,2,8])"),
                                 absl::StrCat("softmax(", x, ")"),
                                 absl::StrCat("permute(", x, ", perm=[0,2,1])"),
                                 absl::StrCat("sum(", x, ", axes=[2])"),
                                 absl::StrCat("mul(", x, ", 0.25)"),
                                 absl::StrCat("add(", x, ", v", i - 8, ")"),
                                 absl::StrCat("layer_norm(", x, ")")};
    if (i % 10 == 1) absl::StrAppend(&text, "const ", w, ": f32[8,16] = 0.125\n");
    absl::StrAppend(&text, "v", i, " = ", lines[i % 10], "\n");
  }
  return Parse(absl::StrCat(text, "return v", ops));
}

TEST(ReduceTest, LargeModelsComeDownToTheTwoOpsThatMatter) {
  const Predicate both = [](const Case& c) { return Find(c, "erf") && Find(c, "cos"); };
  for (int ops : {1000, 10000}) {
    for (const Predicate& fails : {both, Feeds("erf", "cos")}) {
      const ReduceResult result = Reduce(Model(ops), fails);
      std::cout << ops << " ops: " << result.probes << " probes\n";
      EXPECT_THAT(OpNames(result.best), ElementsAre("erf", "cos"));
      EXPECT_LE(result.probes, 300);
    }
  }
}

TEST(ReduceTest, JobsDoNotChangeTheResult) {
  const ReduceResult serial = Reduce(Model(100), Feeds("erf", "softmax"));
  for (int jobs : {2, 7}) {
    EXPECT_EQ(PrintCase(Reduce(Model(100), Feeds("erf", "softmax"), {.jobs = jobs}).best),
              PrintCase(serial.best));
  }
}

TEST(ReduceTest, SaysWhenTheInputDoesNotFail) {
  const ReduceResult result = Reduce(Model(10), Has("sinh"));
  EXPECT_FALSE(result.input_fails);
  EXPECT_EQ(result.probes, 1);
}

TEST(ReduceTest, StoppingLeavesTheLastImprovement) {
  std::vector<Case> improved;
  const ReduceResult result =
      Reduce(Model(200), Has("erf"),
             {.should_stop = [&] { return improved.size() == 3; },
              .on_improved = [&](const Case& c, int) { improved.push_back(c); }});
  EXPECT_TRUE(result.stopped);
  ASSERT_EQ(improved.size(), 3);
  EXPECT_EQ(PrintCase(result.best), PrintCase(improved.back()));
}

TEST(ReduceTest, IgnoresTheBatchThatAnInterruptReached) {
  int batches = 0;
  const auto test = [&](const std::vector<Case>& batch) {
    ++batches;
    return std::vector<bool>(batch.size(), true);
  };
  EXPECT_EQ(ReduceCase(Model(20), test, {.should_stop = [&] { return batches == 2; }})
                .best.graph.CountOps(),
            20);
}

TEST(ReduceTest, RecordedValuesCarryTheFailure) {
  const Case c = Reduced(
      R"(
      input x: f32[2,3] = [5, 6, 7, 8, 2.5, 9]
      a = sub(x, 3)
      b = permute(a, perm=[1,0])
      root = sqrt(b)
      y = sum(root)
      return y)",
      [](const Case& c) { return !HoldsNan(c.graph.InputData()) && HoldsNan(RunCase(c).outputs); });
  EXPECT_EQ(PrintGraph(c.graph), "input b: f32[] = -1\nroot: f32[] = sqrt(b)\nreturn root\n");
}

TEST(ReduceTest, ReplacesByAConstantWhereAnInputWillNotDo) {
  const Case c = Reduced("const k: f32[2] = [1, 2]\na = exp(k)\ny = erf(a)\nreturn y",
                         [](const Case& c) { return Find(c, "erf") && !Find(c, "input"); });
  EXPECT_THAT(OpNames(c), ElementsAre("erf"));
}

TEST(ReduceTest, FindsTheOpInsideAComposite) {
  // Stands for a fault in `exp`, wherever it is used.
  const Case c = Reduced("input x: f32[3,5] = 2\ny = softmax(x)\nreturn y",
                         [](const Case& c) { return Find(c, "softmax") || Find(c, "exp"); });
  EXPECT_THAT(OpNames(c), ElementsAre("exp"));
}

TEST(ReduceTest, ShrinksAShapeToItsThresholdThroughViews) {
  const Case c = Reduced(R"(
      input x: f16[6,1000,4] strides=[1,6,6000] = 3
      input bias: f16[4] = 2
      a = add(x, bias)
      p = permute(a, perm=[2,0,1])
      y = max(p, axes=[2], keepdim=true)
      return y)",
                         [](const Case& c) {
                           return Feeds("add", "permute")(c) && Feeds("permute", "max")(c) &&
                                  c.graph.type(Find(c, "max")->operands[0]).elements() >
                                      64 * Find(c, "max")->type().elements();
                         });
  EXPECT_THAT(PrintGraph(c.graph), HasSubstr("input x: f32[65] = 0\n"));
  EXPECT_THAT(PrintGraph(c.graph), HasSubstr("y: f32[] = max(p, axes=[0])"));
}

TEST(ReduceTest, ShrinksOpsWhoseAttributesCountElements) {
  for (const std::string line :
       {"slice(x, axis=1, start=3, stop=11, step=2)", "reshape(x, shape=[3,4,8])",
        "expand(x, shape=[5,8,12])", "split(x, axis=1, sizes=[5,7])", "topk(x, k=9)",
        "unfold(x, size=5, step=2)", "pad(x, 1, low=[1,2], high=[0,3])",
        "concat(x, x, x, axis=1)"}) {
    const std::string op = line.substr(0, line.find('('));
    const std::string results = op == "split" || op == "topk" ? "y, z" : "y";
    const Case c =
        Reduced("input x: f32[8,12] = 2\n" + results + " = " + line + "\nreturn y", Has(op));
    EXPECT_LE(c.graph.nodes[0].type().elements(), 1) << PrintCase(c);
    EXPECT_LE(Find(c, op)->type().elements(), 1) << PrintCase(c);
  }
}

TEST(ReduceTest, FindsOneElementInALargeTensor) {
  Case large = Parse("input x: f32[300,400] = 0.3\ny = erf(x)\nreturn y");
  large.graph.nodes[0].data.set_bits(77777, BitsFromDouble(DType::kF32, NAN));
  const ReduceResult result =
      Reduce(large, [](const Case& c) { return Find(c, "erf") && HoldsNan(c.graph.InputData()); });
  EXPECT_THAT(PrintGraph(result.best.graph), HasSubstr("input x: f32[] = nan"));
  EXPECT_LE(result.probes, 150);
}

TEST(ReduceTest, CopesWithValuesTooLargeToRecord) {
  const Case c = Reduced(R"(
      input x: f32[2] = 1
      a = exp(x)
      huge = expand(a, shape=[4000000000,2])
      s = sum(huge)
      y = erf(s)
      return y)",
                         [](const Case& c) { return Find(c, "sum") && Find(c, "erf"); });
  EXPECT_THAT(OpNames(c), ElementsAre("sum", "erf"));
}

TEST(ReduceTest, KeepsAWriteThroughAView) {
  const Case c = Reduced(R"(
      input x: f32[4,4] = 2
      m = exp(x)
      row = slice(m, start=1, stop=2)
      before = tanh(m)
      w = mul_(row, 3)
      y = add(m, before)
      return y)",
                         Feeds("slice", "mul_"));
  EXPECT_THAT(OpNames(c), ElementsAre("slice", "mul_"));
}

TEST(ReduceTest, KeepsDeadDrawsAndTheirStreams) {
  const Case c =
      Reduced(R"(
      input seed: i64[] = 7
      first = rand(seed, shape=[5])
      unused = rand(seed, shape=[5])
      used = rand(seed, shape=[9])
      y = exp(used)
      return y)",
              [](const Case& c) {
                const std::string text = PrintGraph(c.graph);
                return absl::StrContains(text, "stream=1") && absl::StrContains(text, "stream=2");
              });
  EXPECT_THAT(OpNames(c), ElementsAre("rand", "rand"));
  EXPECT_THAT(PrintGraph(c.graph), HasSubstr("unused: f32[] = rand(seed, shape=[], stream=1)"));
}

TEST(ReduceTest, KeepsAGradientFlowing) {
  const Case c =
      Reduced(R"(
      input x: f32[2,3] grad = [1, 2, 3, 4, 5, 6]
      input w: f32[3,4] grad = 0.5
      a = sub(x, 3)
      b = square(a)
      root = sqrt(b)
      h = matmul(root, w)
      t = tanh(h)
      loss = mean(t)
      backward(loss)
      return loss)",
              [](const Case& c) {
                const RunResult run = RunCase(c);
                return std::any_of(run.gradients.begin(), run.gradients.end(), [](const Tensor& g) {
                  for (int64_t i = 0; i < g.elements(); ++i) {
                    if (!std::isfinite(g.AsDouble(i))) return true;
                  }
                  return false;
                });
              });
  EXPECT_THAT(OpNames(c), ElementsAre("sqrt", "backward"));
}

TEST(ReduceTest, LeavesTheTypesAroundAForeignOpAlone) {
  const Case c = Reduced(R"(
      input x: f16[4,6]
      a: f16[4,6], n: i64[2] = foreign(x, op="First", payload="p")
      b = exp(a)
      d: f16[24] = foreign(b, n, op="Second", payload="q")
      y = neg(d)
      return y)",
                         [](const Case& c) { return absl::StrContains(PrintCase(c), "Second"); });
  EXPECT_EQ(PrintGraph(c.graph),
            "input x: f16[4,6]\ninput n: i64[2] = 0\n"
            "d: f16[24] = foreign(x, n, op=\"Second\", payload=\"q\")\nreturn d\n");
}

TEST(ReduceTest, KeepsAnUnmetExpectationOnlyWhileItMeansTheSame) {
  const Case c = Reduced(R"(
      input x: f32[2] = [1, 2]
      a = add(x, 1)
      y = mul(a, a)
      z = neg(y)
      return z, y
      expect z = [-4, -9]
      expect y = [4, 10])",
                         [](const Case& c) {
                           return std::any_of(c.expectations.begin(), c.expectations.end(),
                                              [](const Expectation& e) { return e.name == "y"; });
                         });
  EXPECT_EQ(PrintCase(c),
            "lockstep 1\n\ninput a: f32[2] = [2, 3]\ny: f32[2] = mul(a, a)\nreturn y\n\n"
            "expect y = [4, 10]\n");
}

TEST(ReduceTest, KeepsAnExpectationBehindAForeignOpOnlyWithAllThatFeedsIt) {
  const Case c = Reduced(R"(
      input x: f32[2] = [1, 2]
      a: f32[2] = foreign(x, op="Op", payload="")
      y = sign(a)
      z = neg(y)
      return z
      expect y = 1)",
                         [](const Case& c) { return !c.expectations.empty(); });
  EXPECT_THAT(OpNames(c), ElementsAre("foreign", "sign"));
  EXPECT_THAT(PrintCase(c), HasSubstr("input x: f32[2] = [1, 2]"));
}

TEST(ReduceTest, DropsTheConditionsThatDoNotMatter) {
  const Case c = Reduced(R"(
      backend sim
      gate some/pattern
      set a=1
      set b=2
      set c=3
      vary d=4
      input x: f32[2] grad = 1
      input unused: f32[2] = 1
      y = erf(x)
      return y
      expect y = 0)",
                         [](const Case& c) { return c.conditions.settings.contains("b"); });
  EXPECT_EQ(c.conditions.settings, (Settings{{"b", "2"}}));
  EXPECT_THAT(c.conditions.vary, IsEmpty());
  EXPECT_THAT(c.conditions.gate, IsEmpty());
  EXPECT_THAT(c.expectations, IsEmpty());
  EXPECT_EQ(c.conditions.backend, "sim");
  EXPECT_EQ(PrintGraph(c.graph), "input x: f32[] = 0\nreturn x\n");
}

}  // namespace
}  // namespace lockstep
