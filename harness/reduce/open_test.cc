// The reducer on open graphs, with a target that takes any op and knows only which are there.

#include <algorithm>

#include "gtest/gtest.h"
#include "harness/reduce/reduce.h"

namespace lockstep {
namespace {

std::string Reduced(const std::string& lines, const std::function<bool(const OpenGraph&)>& fails) {
  const auto test = [&](const std::vector<Case>& candidates) {
    // What the reducer makes must read back.
    EXPECT_TRUE(ParseCase(PrintCase(candidates[0])).ok()) << PrintCase(candidates[0]);
    return std::vector{fails(*candidates[0].open)};
  };
  const auto evaluate = [](const Case& c, const std::vector<std::string>& names) {
    OpenCall values;
    const TensorType type = {DType::kF32, {8}};
    for (const std::string& name : names) values[name] = {.type = type, .data = Tensor(type)};
    return std::vector(c.open->calls.size(), values);
  };
  const ReduceResult result =
      ReduceCase(ParseCase("lockstep 1\n" + lines).value(), test, {.evaluate = evaluate});
  return PrintCase(result.best).substr(sizeof "lockstep 1\n");
}

const OpenStep* Find(const OpenGraph& graph, const std::string& op) {
  const auto found = std::ranges::find(graph.steps, op, &OpenStep::op);
  return found == graph.steps.end() ? nullptr : &*found;
}

TEST(OpenReduction, TakesTheTargetsEditsThatMakeItSimpler) {
  const auto parse = [](const std::string& lines) {
    return ParseCase("lockstep 1\ninput x: f32[2] = 0\n" + lines).value();
  };
  const std::string region = "region f(a)\n  b = any::wrong(a)\n  return b\n";
  const Case edits[] = {parse(region + "y = any::call(x, f)\nz = any::call(y, f)\nreturn z"),
                        parse("k = any::constant(1)\ny = any::wrong(x, k)\nreturn y")};
  const auto needs_two_operands = [](const std::vector<Case>& candidates) {
    const std::vector<OpenStep>& steps = candidates[0].open->steps;
    return std::vector{steps.back().arguments.size() == 2};
  };
  const ReduceResult result =
      ReduceCase(parse(region + "y = any::call(x, f)\nreturn y"), needs_two_operands,
                 {.evaluate = [](const Case&, const auto&) { return std::vector<OpenCall>(); },
                  .simplify =
                      [&](const Case&, int number) {
                        return std::pair(2, number < 0 ? std::nullopt : edits[number].open);
                      }});
  EXPECT_EQ(result.best.open->Ops(), std::vector<std::string>{"any::wrong"});
  EXPECT_EQ(result.best.CountOps(), 1);
}

TEST(OpenReduction, FindsTwoOpsInALongChain) {
  std::string lines = "input v0: f32[8] = 1\n";
  for (int i = 1; i <= 500; ++i) {
    const char* op = i == 170 ? "first" : i == 320 ? "second" : "other";
    absl::StrAppend(&lines, "v", i, " = any::", op, "(v", i - 1, ", scale=2)\n");
  }
  const auto second_follows_first = [](const OpenGraph& graph) {
    std::set<std::string> reached;
    return std::ranges::any_of(graph.steps, [&](const OpenStep& step) {
      const bool follows = reached.contains(step.arguments[0].text);
      if (follows || step.op == "any::first") reached.insert(step.results[0]);
      return follows && step.op == "any::second";
    });
  };
  EXPECT_EQ(
      Reduced(lines + "return v500", second_follows_first),
      "input v169: f32[2] = 0\nv170 = any::first(v169)\nv320 = any::second(v170)\nreturn v320\n");
}

TEST(OpenReduction, KeepsTheCallsAndTheLayoutThatAFailureNeeds) {
  const auto fails = [](const OpenGraph& graph) {
    if (graph.calls.size() < 2 || !graph.calls[0].contains("x") || graph.outputs.empty())
      return false;
    const OpenArgument& x = graph.calls[0].at("x");
    return x.type.shape[1] >= 5 && std::ranges::count(x.attributes, "strides", &OpenTerm::key) > 0;
  };
  EXPECT_EQ(Reduced("input x: f32[7,20] grad strides=[1, 7] = 0\ny = any::op(x)\nreturn y\n"
                    "call\ncall\ncall",
                    fails),
            "input x: f32[2,5] strides=[1, 2] = 0\ny = any::op(x)\nreturn y\n\ncall\n");
}

TEST(OpenReduction, ShrinksASizeTogetherWithTheNumbersThatAreTiedToIt) {
  const auto is_valid = [](const OpenGraph& graph) {
    const OpenStep* view = Find(graph, "any::view");
    if (view == nullptr || view->arguments.size() < 2) return false;
    const std::vector<OpenTerm>& sizes = view->arguments[1].items;
    return *sizes[0].integer() * *sizes[1].integer() == graph.calls[0].at("x").type.elements();
  };
  EXPECT_EQ(Reduced("input x: f32[96] = 0\ny = any::view(x, [3, 32])\nreturn y", is_valid),
            "input x: f32[6] = 0\ny = any::view(x, [3, 2])\nreturn y\n");
}

}  // namespace
}  // namespace lockstep
