#include "absl/strings/str_replace.h"
#include "compiler/ir/rewriter.h"
#include "compiler/passes/rules.h"
#include "compiler/testing.h"
#include "compiler/text/printer.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr char kInputs[] = R"(
  input x: f32[2,4] = [nan, -0, 0, inf, -inf, 1e-45, 3.3, -7]
  input z: f32[2,4] = [1, 0, -0, -inf, 2, -1e-45, nan, 0.1]
  input h: f16[2,4]
  input n: i8[4] = [-128, 0, 1, 127]
  input u: u8[4] = [0, 1, 128, 255]
  input c: bool[4] = [true, false, true, false]
  input w: f32[4,4]
  input b: f32[4]
  input seed: i64[] = 1
)";

struct Example {
  const char* rule;
  const char* fires;
  const char* must_not_fire;
};

constexpr Example kExamples[] = {
    {"simplify_layers/linear", "p = permute(w, perm=[1,0]); y = matmul(x, p)",
     "p = permute(w, perm=[0,1]); y = matmul(x, p)"},
    {"simplify_layers/linear_bias", "p = linear(x, w); y = add(b, p)",
     "p = linear(x, w); y = add(p, z)"},
    {"simplify_layers/silu", "s = sigmoid(x); y = mul(s, x)", "s = sigmoid(h); y = mul(s, h)"},
    {"simplify_layers/rsqrt", "s = sqrt(x); y = reciprocal(s)", "s = sqrt(h); y = reciprocal(s)"},
    {"simplify_layers/relu_relu", "r = relu(x); y = relu(r)",
     "r = relu(x); add_(r, -1); y = relu(r)"},
    {"simplify_layers/no_dropout", "y = dropout(x, seed, p=0)", "y = dropout(x, seed, p=0.01)"},
    {"simplify/add_zero", "y = add(-0, x)", "y = add(x, 0)"},
    {"simplify/sub_zero", "y = sub(x, 0)", "y = sub(x, -0)"},
    {"simplify/mul_one", "y = mul(x, 1)", "y = mul(x, 1); add_(y, 1)"},
    {"simplify/div_one", "y = div(n, 1)", "y = div(1, x)"},
    {"simplify/mul_zero", "y = mul(n, 0)", "y = mul(x, 0)"},
    {"simplify/mul_minus_one", "y = mul(n, -1)", "y = mul(u, 255)"},
    {"simplify/div_power_of_two", "y = div(x, -4)", "y = div(x, 3)"},
    {"simplify/sub_self", "y = sub(n, n)", "y = sub(x, x)"},
    {"simplify/add_neg", "m = neg(z); y = add(m, x)", "m = neg(z); add_(z, 1); y = add(m, x)"},
    {"simplify/sub_neg", "m = neg(z); y = sub(x, m)", "m = neg(z); y = sub(m, x)"},
    {"simplify/neg_neg", "m = neg(n); y = neg(m)", "m = abs(n); y = neg(m)"},
    {"simplify/not_not", "m = not(c); y = not(m)", "m = neg(n); y = not(m)"},
    {"simplify/abs_neg", "m = neg(n); y = abs(m)", "m = neg(u); y = abs(m)"},
    {"simplify/max_self", "y = maximum(x, x)", "y = maximum(x, z)"},
    {"simplify/min_self", "y = minimum(x, x)", "y = minimum(x, z)"},
    {"simplify/where_same", "y = where(c, 2, 2); s = where(c, x, x)", "y = where(c, x, z)"},
    {"simplify/where_not", "m = not(c); y = where(m, x, z)", "y = where(c, x, z)"},
    {"simplify/no_clone", "y = clone(x)", "y = clone(x); mul_(x, 2)"},
    {"simplify/no_detach", "y = detach(x)", "y = detach(x); mul_(y, 2)"},
    {"simplify/no_cast", "y = cast(x, dtype=f32)", "y = cast(x, dtype=f64)"},
    {"simplify/cast_cast", "m = cast(x, dtype=f64); y = cast(m, dtype=f16)",
     "m = cast(n, dtype=u16); y = cast(m, dtype=i32)"},
    {"simplify/flip_flip", "m = flip(x, axes=[1]); y = flip(m, axes=[1])",
     "m = flip(x, axes=[1]); y = flip(m)"},
    {"simplify/no_pad", "y = pad(x, 1, low=[0,0], high=[0,0])",
     "y = pad(x, 1, low=[0,1], high=[0,-1])"},
    {"simplify/no_concat", "y = concat(x)", "y = concat(x, z)"},
    {"simplify/no_sum", "y = sum(x, axes=[])", "y = sum(x, axes=[0])"},
    {"simplify_views/no_reshape", "y = reshape(x, shape=[2,4])", "y = reshape(x, shape=[4,2])"},
    {"simplify_views/no_expand", "y = expand(b, shape=[4])", "y = expand(b, shape=[1,4])"},
    {"simplify_views/no_slice", "y = slice(b, stop=4)", "y = slice(b, stop=3)"},
    {"simplify_views/no_permute", "y = permute(w, perm=[0,1])", "y = permute(w, perm=[1,0])"},
    {"simplify_views/reshape_reshape",
     "m = reshape(x, shape=[8]); y = reshape(m, shape=[4,2]); mul_(y, 2)",
     "m = permute(x, perm=[1,0]); y = reshape(m, shape=[8])"},
    {"simplify_views/expand_expand", "m = expand(b, shape=[2,4]); y = expand(m, shape=[3,2,4])",
     "y = expand(b, shape=[2,4])"},
    {"simplify_views/permute_permute",
     "t = reshape(w, shape=[2,2,4]); m = permute(t, perm=[1,0,2]); y = permute(m, perm=[0,2,1])",
     "y = permute(w, perm=[1,0])"},
    {"simplify_views/slice_slice", "m = slice(b, stop=4, step=2); y = slice(m, start=1, stop=2)",
     "m = slice(w, stop=3); y = slice(m, axis=1, stop=2)"},
    {"dce/remove", "dead = neg(x); y = neg(z)", "v = slice(x, stop=1); add_(v, b); y = neg(z)"},
    {"constant_folding/fold", "k = exp(2); y = mul(x, k)", "k = clone(2); add_(k, 1); y = neg(k)"},
    {"cse/merge", "p = neg(x); q = neg(x); y = sub(p, q)",
     "p = neg(x); add_(x, z); q = neg(x); y = sub(p, q)"},
    {"reinplace/slice_update",
     "t = neg(b); p = slice(b, stop=2); y = slice_update(t, p, start=1, stop=3)",
     "y = neg(b); p = slice(b, stop=2); s = slice_update(y, p, start=1, stop=3)"},
    {"reinplace/scatter", "t = neg(b); i = cast(n, dtype=i64); y = scatter(t, i, t)",
     "i = cast(n, dtype=i64); y = scatter(b, i, b)"},
    {"reorder_for_locality/sink", "p = neg(x); q = exp(z); r = neg(q); y = add(r, p)",
     "p = neg(x); y = exp(p)"},
};

size_t TimesFiredAlone(const char* rule, const char* lines) {
  const Graph graph = TestGraph(kInputs + absl::StrReplaceAll(lines, {{";", "\n"}}) + "\nreturn y");
  Compiler compiler({{.gate = absl::StrCat("-*,+*/", rule, "@*"), .backend = "sim"}});
  Trace trace;
  EXPECT_TRUE(RunsExactly(compiler, graph, {.trace = &trace}).value()) << rule << ": " << lines;
  return Fired(trace, rule).size();
}

TEST(Rules, EachFiresAloneAndOnlyWhereItHolds) {
  for (const Example& example : kExamples) {
    EXPECT_GT(TimesFiredAlone(example.rule, example.fires), 0) << example.rule;
    EXPECT_EQ(TimesFiredAlone(example.rule, example.must_not_fire), 0) << example.rule;
  }
}

TEST(Rules, EachHasAnExample) {
  for (const PassInfo& pass : BuiltinPasses()) {
    for (const std::string& rule :
         RulesOf(pass.name).empty() ? std::vector<std::string>{} : RuleNames(pass)) {
      EXPECT_EQ(std::ranges::count(kExamples, rule, &Example::rule), 1) << rule;
    }
  }
}

TEST(Pipeline, WithEverySiteRefusedOnlyMandatoryPassesChangeTheGraph) {
  for (const Example& example : kExamples) {
    Trace trace = {.dump = [](absl::string_view) { return true; }};
    const Graph graph =
        TestGraph(kInputs + absl::StrReplaceAll(example.fires, {{";", "\n"}}) + "\nreturn y");
    ASSERT_TRUE(Compiler({{.gate = "-*"}}).MakePlans(graph, {.trace = &trace}).ok());
    for (const PassRecord& record : trace.passes) {
      if (record.subsystem.ends_with("_passes"))
        EXPECT_EQ(record.before, record.after) << record.pass;
    }
  }
}

constexpr char kBranches[] = R"(
  input x: f32[4] grad
  input w: f32[4] grad
  early = exp(x)
  other = tanh(w)
  deeper = sin(other)
  y = mul(deeper, early)
)";

// The graphs in which the pass ran and changed the order.
std::vector<std::string> Reordered(const Config& config, bool training) {
  Trace trace = {.dump = [](absl::string_view) { return true; }};
  Compiler compiler({config});
  EXPECT_TRUE(
      RunsExactly(compiler,
                  TestGraph(absl::StrCat(kBranches, training ? "backward(y)\n" : "", "return y")),
                  {.name = "m", .trace = &trace})
          .value());
  std::vector<std::string> graphs;
  for (const PassRecord& record : trace.passes) {
    if (record.pass != "reorder_for_locality") continue;
    EXPECT_NE(record.before, record.after);
    EXPECT_GT(record.changes, 0);
    graphs.push_back(record.graph);
  }
  return graphs;
}

TEST(ReorderForLocality, RunsOnTrainingGraphsOnlyWhenAsked) {
  const Config usual = {.backend = "sim"},
               asked = {.reorder_for_locality_in_training = true, .backend = "sim"};
  EXPECT_THAT(Reordered(usual, true), IsEmpty());
  EXPECT_THAT(Reordered(asked, true), ElementsAre("m", "m.backward"));
  EXPECT_THAT(Reordered(usual, false), ElementsAre("m"));
  EXPECT_THAT(Reordered(asked, false), ElementsAre("m"));
  EXPECT_THAT(Reordered({.reorder_for_locality = false,
                         .reorder_for_locality_in_training = true,
                         .backend = "sim"},
                        true),
              IsEmpty());
}

TEST(Split, SavesWhatItMayNotRecompute) {
  const Graph graph =
      TestGraph("input x: f32[4] grad\ns = add(x, 1)\ny = mul(s, s)\nbackward(y)\nreturn y");
  EXPECT_THAT(PrintGraph(*Compiler().MakePlans(graph)->graphs.backward),
              HasSubstr("s: f32[4] = add("));
  EXPECT_THAT(PrintGraph(*Compiler({{.gate = "-*/split/*"}}).MakePlans(graph)->graphs.backward),
              HasSubstr("input s: f32[4]"));
}

TEST(Pipeline, ALimitThatOnlyAPassReachesIsNoFault) {
  const Graph graph = ParseGraph(R"(
    input x: f32[1024,1,32768]
    input w: f32[32768,32768] grad
    y = matmul(x, w)
    backward(y)
    return y)")
                          .value();
  const absl::Status status = Compiler().MakePlans(graph).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kUnimplemented) << status;
  EXPECT_THAT(std::string(status.message()), HasSubstr("past the limit"));
}

absl::StatusOr<PlannedProgram> WithPass(CustomPass pass) {
  return Compiler({.passes = {std::move(pass)}})
      .MakePlans(TestGraph("input x: f32[2]\na = neg(x)\ny = exp(a)\nreturn y"));
}

TEST(CustomPass, RunsInEachPhaseAndMayAddCompositeOps) {
  const std::vector<Rule> rules = {{"soften", "neg(x)", "softmax(x)"}};
  for (const char* phase : {"pre_grad_passes", "joint_graph_passes", "post_grad_passes"}) {
    EXPECT_THAT(
        PrintGraph(WithPass({phase, "mine", std::bind_front(ApplyRules, rules)})->graphs.forward),
        Not(HasSubstr("neg(")));
  }
}

TEST(CustomPass, CannotEscapeTheGateOrTheVerifier) {
  const auto edit = [](Graph& graph, Gate&, const Context& context) {
    graph.nodes[1].op = context.ops.Find("abs");
    return absl::OkStatus();
  };
  EXPECT_THAT(WithPass({"post_grad_passes", "sneaky", edit}),
              FailsWith("sneaky: changed the graph without asking the gate"));
  EXPECT_THAT(WithPass({"sometime", "lost", edit}), FailsWith("needs a phase"));
  EXPECT_THAT(WithPass({"post_grad_passes", "cse", edit}), FailsWith("a name of its own"));
  const auto swap = [](Graph& graph, Gate& gate, const Context&) {
    if (gate.Allow("swap", "y")) graph = lockstep::Reordered(graph, {0, 2, 1});
    return absl::OkStatus();
  };
  EXPECT_THAT(WithPass({"post_grad_passes", "clumsy", swap}),
              FailsWith("clumsy: broke the graph: 'y': uses a value before"));
}

}  // namespace
}  // namespace lockstep
