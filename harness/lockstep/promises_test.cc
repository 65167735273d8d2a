#include "harness/lockstep/promises.h"

#include "gtest/gtest.h"
#include "harness/case/case.h"

namespace lockstep {
namespace {

Graph GraphOf(const std::string& ops, const std::string& results = "y") {
  return ParseCase("lockstep 1\ninput x: f32[8] = 1\n" + ops + "\nreturn " + results).value().graph;
}

Plan PlanOf(const Graph& graph, const Config& config) {
  return Compiler({.config = config}).MakePlans(graph).value().plans[0];
}

TEST(Promises, AListedOpIsNotCaptured) {
  for (const std::string op : {"sin", "softmax"}) {
    const Graph graph = GraphOf("a = " + op + "(x)\ny = neg(a)", "y, a");
    const Config listing = {.custom_should_partition_ops = {op}};
    EXPECT_TRUE(CheckForwardPlan(listing, graph, {}, PlanOf(graph, listing)).ok());
    EXPECT_FALSE(CheckForwardPlan(listing, graph, {}, PlanOf(graph, {})).ok()) << op;
  }
}

TEST(Promises, HostOpsAreCalledAsOftenAsTheyAreWritten) {
  const Graph once = GraphOf("y = demo::host_reverse.default(x)"),
              twice =
                  GraphOf("a = demo::host_reverse.default(x)\ny = demo::host_reverse.default(a)");
  EXPECT_TRUE(CheckForwardPlan({}, twice, {}, PlanOf(twice, {})).ok());
  EXPECT_FALSE(CheckForwardPlan({}, twice, {}, PlanOf(once, {})).ok());
  EXPECT_FALSE(CheckForwardPlan({}, once, {}, PlanOf(twice, {})).ok());
}

TEST(Promises, AnArenaHoldsOnlyTemporaries) {
  const Graph graph = GraphOf("y = neg(x)");
  Plan plan = PlanOf(graph, {});
  plan.arena_bytes += 1024;
  EXPECT_FALSE(CheckForwardPlan({}, graph, {}, plan).ok());
}

TEST(Promises, AsmUsesEachOperandOnce) {
  const auto passes = [](const std::string& text) {
    return CheckAsmOperands("asm volatile(\"" + text +
                            R"(" : "+f"(d[0]) : "r"(a), "n"(1));)"
                            "\n")
        .ok();
  };
  EXPECT_TRUE(passes("op %0, %1;"));
  EXPECT_FALSE(passes("op %0, %0, %1;"));
  EXPECT_FALSE(passes("op %0, %2;"));
  EXPECT_FALSE(passes("op %0, %1, %3;"));
}

}  // namespace
}  // namespace lockstep
