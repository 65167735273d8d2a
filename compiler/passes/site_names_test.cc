#include "compiler/passes/site_names.h"

#include "compiler/base/files.h"
#include "compiler/testing.h"

namespace lockstep {
namespace {

constexpr char kGraph[] = "input x: f32[4]\ny = neg(x)\nz = exp(y)\nw = add(y, z)\nreturn w";

absl::StatusOr<PlannedProgram> PlanUnder(Config config, std::vector<CustomPass> passes = {},
                                         Trace* trace = nullptr) {
  return Compiler({.config = std::move(config), .passes = std::move(passes)})
      .MakePlans(TestGraph(kGraph), {.trace = trace});
}

std::vector<CustomPass> Mine() {
  return {
      {"post_grad_passes", "mine", [](Graph&, Gate&, const Context&) { return absl::OkStatus(); }}};
}

TEST(GateNames, ATermThatCanMatchNoSiteIsAnError) {
  for (const char* gate :
       {"-*/fusoin/*", "-*,+*/inlien/*", "-*reorder_for_localty*", "-*/simplify/add_zeor@*",
        "-*/fuse", "-*/Fusion/*", "-*/fuse/fusion/*", "-*/decompose/*", "-*/fuse/* -*/inline/*",
        "-g0/fusion/fuse/vertcal@y", "-g0/fusion/fuse/vertical", "-g0/fusion/fuse/vertical@",
        "-*/fuse/vertical@y z", "-*/mine/*", "-*/fuse/*;-*/cse/*"}) {
    EXPECT_THAT(PlanUnder({.gate = gate}), FailsWith("matches no site")) << gate;
  }
  EXPECT_THAT(PlanUnder({.gate = "-*/fusoin/*"}), FailsWith("did you mean 'fusion'"));
  EXPECT_THAT(PlanUnder({.gate = "-*/mien/*"}, Mine()), FailsWith("did you mean 'mine'"));
}

TEST(GateNames, ATermMayBeAboutAnotherCompileOfTheProgram) {
  for (const char* gate :
       {"-*", "-*fus*", "-*/simplify/add_zero@*", "-g7/*", "-g*/fusion/*", "-*.backward/*", "-*@v9",
        "-decoder.backward/fusion/fuse/band@q.d1:2", "+g1/post_grad_passes/theirs/rule@y",
        "-fusion/*,-*/fusion/*", "-g1/*,-*/g1/*"}) {
    EXPECT_EQ(PlanUnder({.gate = gate}).status(), absl::OkStatus()) << gate;
  }
  for (const char* gate : {"-*/mine/*", "-*/mine/any_rule@*", "-*/post_grad_passes/mine/a*"})
    EXPECT_EQ(PlanUnder({.gate = gate}, Mine()).status(), absl::OkStatus()) << gate;
}

TEST(GateNames, WhereThereIsOneGraphItsNameAndItsNodesAreChecked) {
  for (const char* gate : {"-mian/*", "-fusion/*", "-fusion*", "-main/post_grad_passes/mine/a@y"})
    EXPECT_FALSE(CheckConfig({.gate = gate}, {}, {}, "main").ok()) << gate;
  EXPECT_TRUE(CheckConfig({.gate = "-main.backward/*,-fuse/*,-*/fuse/*"}, {}, {}, "main").ok());
  const Graph graph = TestGraph(kGraph);
  for (const char* gate : {"-*@y", "-*@y*", "-*@*", "-*@z.d0:1", "-*@z.*", "-*@*.d0", "-*@all"})
    EXPECT_EQ(CheckGateNodes(gate, graph), absl::OkStatus()) << gate;
  for (const char* gate : {"-*@yy", "-*@q*", "-*@q.d0", "-*@y_typo"})
    EXPECT_FALSE(CheckGateNodes(gate, graph).ok()) << gate;
}

TEST(GateNames, LinesMayEndInAnyWay) {
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  const std::string file = folder.path() + "/gate";
  for (const std::string text :
       {"-*/cse/*\r\n-*/fusion/*\r", "\xEF\xBB\xBF-*/fusion/*\r-*/cse/*\r"}) {
    ASSERT_TRUE(WriteFile(file, text).ok());
    for (const std::string& gate : {text, "@" + file + "\r"}) {
      Trace trace;
      ASSERT_EQ(PlanUnder({.gate = gate}, {}, &trace).status(), absl::OkStatus());
      EXPECT_THAT(Fired(trace, "/fusion/"), testing::IsEmpty());
    }
  }
  Trace trace;
  ASSERT_TRUE(PlanUnder({}, {}, &trace).ok());
  EXPECT_THAT(Fired(trace, "/fusion/"), testing::Not(testing::IsEmpty()));
}

TEST(DumpPass, MustNameAPass) {
  EXPECT_THAT(PlanUnder({.dump_pass = "simplfy"}), FailsWith("did you mean 'simplify'"));
  EXPECT_TRUE(PlanUnder({.dump_pass = "mine"}, Mine()).ok());
  testing::internal::CaptureStderr();
  EXPECT_TRUE(PlanUnder({.dump_pass = "vectorize"}).ok());
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr(kDumpPrefix));
}

}  // namespace
}  // namespace lockstep
