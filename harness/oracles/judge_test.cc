#include "harness/oracles/judge.h"

#include <functional>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "compiler/reference/evaluate.h"
#include "compiler/text/parser.h"
#include "compiler/text/printer.h"
#include "gtest/gtest.h"
#include "harness/generator/generator.h"

namespace lockstep {
namespace {

constexpr char kWrongValue[] = "wrong value", kSignOfZero[] = "sign of zero",
               kWithinRounding[] = "bits changed within rounding";

using Fault = std::function<double(double)>;

// A graph with the one output y. The reference evaluator stands for a sound compiler.
struct Model {
  explicit Model(const std::string& text, BoundsOptions options = {})
      : graph(Filled(text)), judge(Judge::Create(graph, graph, std::move(options)).value()) {}

  static Graph Filled(const std::string& text) {
    Graph graph = ParseGraph(text + "\nreturn y").value();
    EXPECT_TRUE(FillMissingInputs(graph, 1).ok());
    return graph;
  }

  RunResult Run() const { return Evaluate(graph, graph.InputData()).value(); }

  RunResult Spoiled(const Fault& fault, int64_t count = INT64_MAX) const {
    Tensor y = Run().outputs[0].Clone();
    for (int64_t i = 0; i < std::min(count, y.elements()); ++i)
      y.set_bits(i, BitsFromDouble(y.dtype(), fault(y.AsDouble(i))));
    return {{y}};
  }

  RunResult With(double first) const {
    return Spoiled([&](double) { return first; }, 1);
  }

  Verdict Compare(const RunResult* expected, const RunResult& actual, bool bitwise = false) {
    const Comparison comparison = {
        .expected = Comparison::Side{"there"}, .actual = {"here"}, .bitwise = bitwise};
    return judge.Compare(expected, actual, comparison, tolerance).value();
  }

  // The signature, if the sides have these first elements.
  std::string operator()(std::optional<double> expected, double actual, bool bitwise = false) {
    const RunResult other = With(expected.value_or(0));
    return Compare(expected ? &other : nullptr, With(actual), bitwise).summary();
  }

  Graph graph;
  Judge judge;
  std::optional<Tolerance> tolerance;
};

double Share(const Verdict& verdict) {
  return static_cast<double>(verdict.judged[0].judged) /
         static_cast<double>(verdict.judged[0].elements);
}

// `layer` reads x and defines y, and each `#` in it becomes the layer's number.
std::string Stack(const std::string& dtype, const std::string& shape, std::string layer, int layers,
                  double middle_gain = 1) {
  std::string text = absl::StrCat("input h0: ", dtype, shape, "\n");
  for (int i = 0; i < layers; ++i) {
    absl::StrAppend(
        &text, absl::StrReplaceAll(
                   layer, {{"#", absl::StrCat(i)},
                           {"IN", absl::StrCat("h", i)},
                           {"OUT", absl::StrCat("h", i + 1)},
                           {"DTYPE", dtype},
                           {"GAIN", absl::StrFormat("%.9g", i == layers / 2 ? middle_gain : 1)}}));
  }
  return absl::StrCat(text, "y = clone(h", layers, ")");
}

struct Architecture {
  const char *shape, *layer;
  int layers;
};

constexpr Architecture kArchitectures[] = {
    {"[8,256]",
     "input w#: DTYPE[256,256]\nm# = matmul(IN, w#)\ng# = mul(m#, GAIN)\nOUT = relu(g#)\n", 8},
    {"[1,8,12,12]",
     "input w#: DTYPE[8,8,3,3]\ninput b#: DTYPE[8]\nc# = conv(IN, w#, b#, low=[1,1], high=[1,1])\n"
     "g# = mul(c#, GAIN)\na# = hardswish(g#)\nOUT = add(a#, IN)\n",
     8},
    {"[16,64]",
     "input w#: DTYPE[64,64]\ninput u#: DTYPE[64,64]\nn# = rms_norm(IN)\nq# = linear(n#, w#)\n"
     "a# = attention(q#, n#, n#, causal=true)\no# = linear(a#, u#)\ng# = mul(o#, GAIN)\n"
     "s# = silu(g#)\nOUT = add(s#, IN)\n",
     8},
};

TEST(Judge, LabelsEachKindOfDifference) {
  Model exact("input x: f32[] = 3\ny = add(x, x)");
  EXPECT_EQ(exact({}, 6), "");
  EXPECT_EQ(exact({}, 6.0000005), kWithinRounding);
  EXPECT_EQ(exact({}, 6.001), kWrongValue);
  EXPECT_EQ(exact({}, NAN), kWrongValue);
  EXPECT_EQ(Model("input x: f32[] = -0\ny = add(x, 0)")({}, -0.0), kSignOfZero);
  EXPECT_EQ(Model("input x: i32[] = 3\ny = add(x, x)")({}, 7), kWrongValue);
  EXPECT_EQ(Model("input x: f64[] = 1\ny = div(x, 3)")({}, 1.0F / 3), kWithinRounding);
}

TEST(Judge, ALargeNeighbourExcusesNothing) {
  EXPECT_EQ(Model("input x: f64[2] = [0, 1e12]\ny = sub(x, 1)")({}, 1), kWrongValue);
  Model rounded("input x: f64[2] = [1, 1e12]\ny = div(x, 3)");
  EXPECT_EQ(rounded({}, 0.3), kWrongValue);
  EXPECT_EQ(rounded({}, 1.0F / 3), kWithinRounding);
}

TEST(Judge, ZeroOverWhatMayRoundToZeroIsOpen) {
  const auto over = [](const char* factor) {
    return Model(absl::StrCat("input x: f32[] = 1e-30\ninput z: f32[] = 0\nd = mul(x, ", factor,
                              ")\ny = floordiv(z, d)"))({}, NAN);
  };
  EXPECT_NE(over("1e-16"), kWrongValue);
  EXPECT_EQ(over("0.3"), kWrongValue);
}

TEST(Judge, ANanMayShowThroughACausalMask) {
  const auto attention = [](const char* key) {
    return Model(absl::StrCat("input q: f32[1,2,1] = [1, 2]\ninput k: f32[1,2,1] = [1, ", key,
                              "]\ny = attention(q, k, q, causal=true)"),
                 {.perturbed = true, .usual = true})(1, NAN);
  };
  EXPECT_NE(attention("nan"), kWrongValue);
  EXPECT_EQ(attention("3"), kWrongValue);
}

TEST(Judge, RoundingCountsOnlyWhenBitsWerePromised) {
  Model rounded("input x: f32[] = 1\ny = exp(x)");
  EXPECT_EQ(rounded(2.7182817, 2.718282), "");
  EXPECT_EQ(rounded(2.7182817, 2.718282, /*bitwise=*/true), kWithinRounding);
  EXPECT_EQ(rounded(2.7182817, 2.72), kWrongValue);
  EXPECT_EQ(rounded(1, 2.7182817, /*bitwise=*/true), kWrongValue);
}

TEST(Judge, PromisedBitsCountWhereTheValueIsOpen) {
  Model tipping("input x: f32[] = 0.1\nm = mul(x, 10)\ny = floor(m)");
  EXPECT_EQ(tipping(1, 0, /*bitwise=*/true), kWithinRounding);
  Model race("input x: f32[2] = [1, 2]\ninput i: i64[2] = 0\ny = scatter(x, i, x)");
  EXPECT_EQ(race(1, 2, /*bitwise=*/true), "");
}

TEST(Judge, SaysWhenItJudgedNothing) {
  Model tipping("input x: f32[2] = [0.1, 0.25]\nm = mul(x, 10)\ny = floor(m)");
  EXPECT_EQ(Share(tipping.Compare(nullptr, tipping.With(0))), 0.5);
  EXPECT_EQ(Model("input x: f32[] = nan\ny = cast(x, dtype=i32)")({}, 7), kNothingJudged);
  // Each step doubles the error, until it is as large as the values.
  Model chaos(Stack("f32", "[64]", "a# = mul(IN, 4)\nOUT = sin(a#)\n", 60));
  const RunResult run = chaos.Run();
  const Verdict verdict = chaos.Compare(&run, run);
  EXPECT_EQ(verdict.summary(), kNothingJudged);
  EXPECT_EQ(Share(verdict), 0);
  // Nor does it help that two runs have the same bits.
  Verdict same_bits = chaos.Compare(&run, run, /*bitwise=*/true);
  EXPECT_EQ(Share(same_bits), 1);
  MergeJudged(verdict.judged, same_bits.judged);
  EXPECT_EQ(Share(same_bits), 0);
}

TEST(Judge, NoiseThatSwampsAResultIsNoZero) {
  Model tiny(Stack("f64", "[64]", "a# = mul(IN, 4)\nOUT = sin(a#)\n", 90) + "\nz = mul_(y, 1e-12)");
  EXPECT_EQ(tiny({}, 0), kNothingJudged);
  Model unstable("input x: f32[8]\nt = div(x, 3)\nu = mul(t, 3)\nd = sub(u, x)\ny = mul(d, 1e12)");
  EXPECT_EQ(unstable({}, 1000), kNothingJudged);
}

TEST(Judge, CloseCallsDoNotCancel) {
  Model pair(
      "input x: f16[1,5] = [1.275, 0, 0, 0, 2.389]\n"
      "input w: f32[5,1] = [-0.168, 0, 0, 0, 0.169]\n"
      "a = div(x, 0.03)\nb = round(a)\nc = cast(b, dtype=f32)\ny = matmul(c, w)");
  EXPECT_FALSE(pair.Compare(nullptr, pair.Run()).failed());
  for (const char* dtype : {"f16", "f32"}) {
    Model quantised(Stack(dtype, "[64,128]",
                          "input w#: DTYPE[128,128]\nm# = matmul(IN, w#)\na# = div(m#, 0.001)\n"
                          "b# = round(a#)\nOUT = mul(b#, 0.001)\n",
                          6));
    const Verdict verdict = quantised.Compare(nullptr, quantised.Run());
    EXPECT_FALSE(verdict.failed()) << verdict.detail;
  }
}

TEST(Judge, ATippedArgmaxStaysInRange) {
  Model model(
      "input x: bf16[64,32]\ninput w: bf16[32,32]\ninput t: bf16[32,8]\nm = matmul(x, w)\n"
      "i = argmax(m)\ny = embedding(t, i)");
  EXPECT_FALSE(model.judge.hazards().index);
  EXPECT_GT(Share(model.Compare(nullptr, model.Run())), 0.25);
}

TEST(Judge, AResultThatCancelsToZeroIsJudged) {
  Model zero("input x: f32[4,16]\ns = softmax(x)\nt = sum(s, axes=[1])\ny = sub(t, 1)");
  EXPECT_EQ(Share(zero.Compare(nullptr, zero.Run())), 1);
  EXPECT_EQ(zero({}, 0.01), kWrongValue);
}

TEST(Judge, SidesThatBothDepartFromTheBaselineMustAgree) {
  Model model("input x: f32[] = 1\ny = exp(x)");
  EXPECT_EQ(model(5, 5), "");
  EXPECT_EQ(model(5, 6), kWrongValue);
  EXPECT_EQ(model(5, 2.7182817), "");
  EXPECT_EQ(Model("input x: f32[] = 1\ny = exp(x)", {.plain_is_specification = true})(5, 2.7182817),
            kWrongValue);
}

TEST(Judge, CatchesGrossErrorsInDeepModelsInEveryDtype) {
  const Fault faults[] = {[](double) { return 0; }, [](double) { return 1000; },
                          [](double) { return 0.01; }, [](double y) { return y * 1.1; }};
  for (const auto& [shape, layer, layers] : kArchitectures) {
    for (const char* dtype : {"f32", "f16", "bf16"}) {
      SCOPED_TRACE(absl::StrCat(dtype, " ", layer));
      Model model(Stack(dtype, shape, layer, layers));
      const RunResult sound = model.Run();
      for (const RunResult* expected : {&sound, static_cast<const RunResult*>(nullptr)}) {
        const Verdict verdict = model.Compare(expected, sound);
        EXPECT_TRUE(verdict.passed()) << verdict.summary() << verdict.detail;
        EXPECT_GT(Share(verdict), 0.95);
        for (const Fault& fault : faults)
          EXPECT_EQ(model.Compare(expected, model.Spoiled(fault)).summary(), kWrongValue);
        EXPECT_EQ(model.Compare(expected, model.With(1000)).summary(), kWrongValue);
      }
    }
  }
}

TEST(Judge, CatchesASmallErrorInOneInnerLayer) {
  for (const auto& [shape, layer, layers] : kArchitectures) {
    Model model(Stack("f32", shape, layer, layers));
    const RunResult sound = model.Run(),
                    faulty = Model(Stack("f32", shape, layer, layers, 1.0001)).Run();
    EXPECT_EQ(model.Compare(&sound, faulty).summary(), kWrongValue) << layer;
    EXPECT_EQ(model.Compare(nullptr, faulty).summary(), kWrongValue) << layer;
  }
}

// As where both sides multiply in TF32.
TEST(Judge, ACoarseExpectedSideAllowsARelusZeroToBeTipped) {
  Model model(Stack("f32", kArchitectures[0].shape, kArchitectures[0].layer, 8));
  int turn = 0;
  const auto coarse = [&](double y) { return y * (++turn % 2 == 0 ? 1.0005 : 0.9995); };
  const RunResult expected = model.Spoiled(coarse);
  const Tensor& y = expected.outputs[0];
  int64_t zero = 0, other = 0;
  while (y.AsDouble(zero) != 0) ++zero;
  while (y.AsDouble(other) == 0) ++other;
  const auto with_zero_as = [&](double value) {
    Tensor actual = y.Clone();
    actual.set_bits(zero, BitsFromDouble(DType::kF32, value));
    return model.Compare(&expected, {{actual}});
  };
  EXPECT_TRUE(with_zero_as(1e-4 * y.AsDouble(other)).passed());
  EXPECT_EQ(with_zero_as(y.AsDouble(other)).summary(), kWrongValue);
}

TEST(Judge, AMaskAndAnIndexFromFloatsLeaveADeepModelJudged) {
  for (const char* mask : {"-inf", "-3.4028235e38"}) {
    Model model(Stack("f32", "[8,256]", kArchitectures[0].layer, 8) +
                absl::StrCat("\ni = iota(size=256)\nlow = lt(i, 100)\n", "const none: f32[] = ",
                             mask, "\nm = where(low, none, 0)\n", "s = add(h8, m)\n",
                             "p = softmax(s)\nbest = argmax(p, axis=1, keepdim=true)\n",
                             "z = gather(p, best, axis=1)\nt = mul_(y, z)"));
    EXPECT_FALSE(model.judge.hazards().index);
    EXPECT_GT(Share(model.Compare(nullptr, model.Run())), 0.85) << mask;
    EXPECT_EQ(model.Compare(nullptr, model.Spoiled([](double y) { return y * 1.01; })).summary(),
              kWrongValue);
  }
}

TEST(Judge, AFormulaMayNotLoseWhatTheExpectedSideKeeps) {
  for (const double scale : {1e-26, 1e26}) {
    Model model(
        absl::StrFormat("input x: f32[2] = [%g, %g]\ny = std(x, axes=[0])", scale, 3 * scale));
    const double lost = scale < 1 ? 0 : INFINITY;
    EXPECT_EQ(model(scale, scale), "");
    EXPECT_EQ(model(scale, lost), kWrongValue);
    EXPECT_NE(model(lost, scale), kWrongValue);
    EXPECT_EQ(model({}, lost), kNothingJudged);
  }
}

TEST(Judge, OnlyAProductInBf16MayTakeDenormalsForZero) {
  const auto flushed = [](const char* dtype, const char* small) {
    return Model(absl::StrCat("input a: ", dtype, "[1,1] = 700\ninput b: ", dtype,
                              "[1,1] = ", small, "\ny = matmul(a, b)"))(std::nullopt, 0);
  };
  EXPECT_NE(flushed("bf16", "1e-38"), kWrongValue);
  EXPECT_EQ(flushed("bf16", "2e-38"), kWrongValue);
  EXPECT_EQ(flushed("f32", "1e-38"), kWrongValue);
}

TEST(Judge, RoundingToBf16MayFlushADenormal) {
  const auto flushed = [](const char* dtype, const char* x, const char* steps) {
    return Model(absl::StrCat("input x: ", dtype, "[1] = ", x, "\n", steps))(std::nullopt, 0);
  };
  for (const char* steps : {"y = gelu(x)", "y = silu(x)", "g = gelu(x)\ny = mul(g, 1e30)"}) {
    EXPECT_NE(flushed("bf16", "1.06e-38", steps), kWrongValue) << steps;
    EXPECT_NE(flushed("bf16", "2e-38", steps), kWrongValue) << steps;
    EXPECT_EQ(flushed("bf16", "1e-36", steps), kWrongValue) << steps;
    EXPECT_EQ(flushed("f32", "1.06e-38", steps), kWrongValue) << steps;
  }
  for (const char* exact : {"y = neg(x)", "y = relu(x)", "y = add(x, x)"})
    EXPECT_EQ(flushed("bf16", "1e-39", exact), kWrongValue) << exact;
}

TEST(Judge, OverflowFollowsTheDtype) {
  Model model("input x: f32[] = 1e30\ns = mul(x, x)\ny = sqrt(s)");
  EXPECT_EQ(model({}, INFINITY), "");
  EXPECT_EQ(model({}, 7), kWrongValue);
}

TEST(Judge, AProductMayOverflowBeforeATermBringsItBack) {
  const auto with_factor = [](const char* factor) {
    return Model(absl::StrCat("input x: f32[2] = [-3e38, 1]\ninput a: f32[] = ", factor,
                              "\ny = fma(a, x, x)"),
                 {.plain_is_specification = true});
  };
  EXPECT_EQ(with_factor("-1.5")(1.5e38, INFINITY), "");
  EXPECT_EQ(with_factor("-1.1")(3e37, INFINITY), kWrongValue);
  EXPECT_EQ(with_factor("1.5")(-INFINITY, 7), kWrongValue);
}

TEST(Judge, ANormWhoseSquaresOverflowMayGiveZerosForNan) {
  const auto first_of = [](const char* values) {
    return Model(absl::StrCat("input x: f32[2,2] = ", values, "\ny = layer_norm(x, axis=1)"),
                 {.plain_is_specification = true});
  };
  EXPECT_EQ(first_of("[-3e34, 1, 2, 3]")(NAN, 0), "");
  EXPECT_EQ(first_of("[-3e34, 1, 2, 3]")(NAN, 50), kWrongValue);
  EXPECT_EQ(first_of("[nan, 1, 2, 3]")(NAN, 0), kWrongValue);
}

TEST(Judge, AConventionCountsWhereTheExpectedSideFollowsIt) {
  Model wraps("input x: i32[] = 2147483647\ny = add(x, 1)");
  EXPECT_EQ(wraps(-2147483648.0, 2147483647), kWrongValue);
  EXPECT_EQ(wraps(2147483647, 5), kNothingJudged);
  EXPECT_EQ(wraps({}, 5), kNothingJudged);
  Model spreads("input x: f32[2] = [nan, 1]\ny = softmax(x)");
  EXPECT_EQ(spreads(NAN, 0), kWrongValue);
}

TEST(Judge, AConvolutionMaySkipItsPadding) {
  const auto skipped = [](const char* x, const char* w, const char* attributes) {
    return Model(absl::StrCat("input x: f32[1,1,2,2] = ", x, "\ninput w: f32[1,1,1,2] = ", w,
                              "\ny = conv(x, w, ", attributes, ")"))(NAN, 3);
  };
  EXPECT_NE(skipped("1", "[nan, 3]", "low=[0,1]"), kWrongValue);
  EXPECT_NE(skipped("1", "[inf, 3]", "low=[0,1]"), kWrongValue);
  EXPECT_NE(skipped("1", "[3, nan]", "high=[0,1], dilation=[1,2]"), kWrongValue);
  // The first window lies inside, or the NaN is the operand's own.
  EXPECT_EQ(skipped("1", "[3, nan]", "high=[1,1]"), kWrongValue);
  EXPECT_EQ(skipped("nan", "[3, 3]", "low=[0,1]"), kWrongValue);
}

TEST(Judge, AnInterpolationMayMakeNanOfAnInfinity) {
  const auto first_of = [](const char* values) {
    return Model(
        absl::StrCat("input x: f32[1,1,4] = ", values, "\ny = resize(x, sizes=[3], mode=linear)"));
  };
  EXPECT_NE(first_of("[-inf, 1, 2, 3]")(-INFINITY, NAN), kWrongValue);
  EXPECT_EQ(first_of("[nan, 1, 2, 3]")(NAN, 0), kWrongValue);
  EXPECT_EQ(first_of("[1, 1, 2, 3]")(1, NAN), kWrongValue);
}

TEST(Judge, TheSpecificationDecidesWhatRoundingDoesNot) {
  const char* text = "input x: f32[] = 1\nq = floordiv(x, 0.1)\ny = add(q, 1)";
  const OpRunner eager = [](const Graph& graph) {
    return std::vector{Tensor::OfDoubles(graph.type(graph.outputs[0]), {9})};
  };
  EXPECT_EQ(Model(text, {.plain = eager, .plain_is_specification = true})(10, 11), kWrongValue);
  EXPECT_NE(Model(text)(10, 11), kWrongValue) << "without one, the quotient may round up";
  EXPECT_EQ(Model("input x: f32[] = inf\ny = mod(3, x)")({}, NAN), kWrongValue);
  EXPECT_EQ(Model("input x: f32[] = inf\ny = rem(3, x)")({}, NAN), kWrongValue);
}

TEST(Judge, AUsersToleranceReplacesTheAllowance) {
  Model model("input x: f32[] = 1\ny = exp(x)");
  model.tolerance = {.relative = 0.01};
  EXPECT_EQ(model(2.7182817, 2.73), "");
  EXPECT_EQ(model(2.7182817, 2.76), kWrongValue);
  EXPECT_EQ(model(2.7182817, 2.718282, /*bitwise=*/true), kWithinRounding);
  model.tolerance = Tolerance{};
  EXPECT_EQ(model(2.7182817, 2.718282), kWrongValue);
  Model open("input x: f32[] = 0.1\nm = mul(x, 10)\ny = floor(m)");
  open.tolerance = {.absolute = 0.01};
  EXPECT_EQ(open(1, 0), kWrongValue);
  model.tolerance = {.absolute = 10};
  EXPECT_EQ(model(2.7182817, 0), kNothingJudged);
}

TEST(Judge, HoldsAResultToAStatedValue) {
  const auto fails = [](const char* text, double stated, double actual) {
    Model model(text);
    return model.judge
        .CompareWithStated(0, model.With(stated).outputs[0], model.With(actual).outputs[0], "here",
                           {})
        .value()
        .failed();
  };
  EXPECT_FALSE(fails("input x: f32[] = 1\ny = exp(x)", 2.7182817, 2.718282));
  EXPECT_TRUE(fails("input x: f32[] = 1\ny = exp(x)", 2.72, 2.7182817));
  EXPECT_TRUE(fails("input x: f32[] = nan\ny = cast(x, dtype=i32)", 0, 7));
  EXPECT_FALSE(fails("input x: f32[] = nan\ny = cast(x, dtype=i32)", 7, 7));
}

// The reference is one sound implementation, written without these rules in mind.
TEST(Judge, PassesTheReferenceOnGeneratedCasesAndJudgesMostOfThem) {
  int64_t all = 0, judged = 0;
  for (int index = 0; index < 1500; ++index) {
    Choices choices = Choices::FromSeed(11, index);
    const Graph graph = GenerateGraph(choices, {.portable = true});
    absl::StatusOr<Judge> judge = Judge::Create(graph, graph, {});
    if (absl::IsUnimplemented(judge.status())) continue;
    const RunResult run = Evaluate(graph, graph.InputData()).value();
    const Comparison comparison = {.expected = Comparison::Side{"there"}, .actual = {"here"}};
    const Verdict alone = judge.value().Compare(nullptr, run, comparison).value();
    EXPECT_FALSE(alone.failed()) << "case " << index << ": " << alone.detail << "\n"
                                 << PrintGraph(graph);
    const Verdict both = judge->Compare(&run, run, comparison).value();
    for (const Judged& result : both.judged) {
      all += result.elements;
      judged += result.judged;
    }
  }
  EXPECT_GT(judged * 100, all * 95) << judged << " of " << all;
}

}  // namespace

}  // namespace lockstep
