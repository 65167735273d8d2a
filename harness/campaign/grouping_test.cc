#include "harness/campaign/grouping.h"

#include "gtest/gtest.h"

namespace lockstep {
namespace {

Finding Found(const std::string& signature, std::vector<Culprit> culprits,
              std::vector<std::string> ops) {
  const bool optional = culprits[0].pass != "mandatory";
  return {.failure = Failure::Parse(signature),
          .culprits = std::move(culprits),
          .workaround = optional ? "disable=it" : "",
          .ops = std::move(ops)};
}

TEST(Grouping, ABroadCulpritsDefectsDifferInTheirOps) {
  const auto in = [](std::vector<std::string> ops) {
    return Found("wrong value", {{"codegen", "vectors"}}, std::move(ops));
  };
  EXPECT_FALSE(HasSameCause(in({"sum"}), in({"argmax"}), false));
  EXPECT_FALSE(HasSameCause(in({"add", "sum"}), in({"add", "argmax"}), false));
  EXPECT_FALSE(HasSameCause(in({"slice"}), in({"sum"}), false));
  EXPECT_TRUE(HasSameCause(in({"argmin"}), in({"argmax"}), false));
  EXPECT_TRUE(HasSameCause(in({"mod"}), in({"Tensor::remainder_"}), false));
  EXPECT_TRUE(HasSameCause(in({"scatter"}), in({"scatter_"}), false));
  EXPECT_TRUE(HasSameCause(in({"slice", "sum"}), in({"permute", "sum"}), false));
  EXPECT_TRUE(HasSameCause(in({"add_", "scan"}), in({"mul", "scan"}), false));
  EXPECT_FALSE(HasSameCause(in({"add"}), in({"mul"}), false));
}

TEST(Grouping, ADefectInCodeForIntegersDoesNotHideOneForFloats) {
  const auto of = [](const std::string& dtype, const std::string& op) {
    const Case c =
        ParseCase("lockstep 1\ninput x: " + dtype + "[2] = 1\ny = " + op + "(x)\nreturn y").value();
    Finding finding = Found("wrong value", {{"codegen", "vectors"}}, {op});
    finding.groups = BroadGroupsOf(finding, TraitsOf(c));
    return std::pair(finding, TraitsOf(c));
  };
  const auto [known, traits] = of("i8", "torch::sum");
  EXPECT_TRUE(Resembles(known.failure, traits, known));
  EXPECT_FALSE(Resembles(known.failure, of("f32", "torch::sum").second, known));
  EXPECT_FALSE(HasSameCause(known, of("f32", "torch::sum").first, false));
  EXPECT_TRUE(HasSameCause(known, of("u8", "torch::amin").first, false));
  EXPECT_FALSE(HasSameCause(known, of("i8", "torch::floor_divide").first, false));
}

TEST(Grouping, FormsOfOneOpShareTheirLayoutButNotTheirArithmetic) {
  const auto same = [](const std::string& signature, const std::string& op) {
    return HasSameCause(Found(signature, {{"inductor", "mandatory"}}, {"torch::div"}),
                        Found(signature, {{"inductor", "mandatory"}}, {op}), false);
  };
  EXPECT_TRUE(same("wrong strides", "torch::floor_divide"));
  EXPECT_FALSE(same("wrong strides", "torch::roll"));
  EXPECT_FALSE(same("wrong value", "torch::floor_divide"));
}

TEST(Grouping, DecisionsThatAreNeededTogetherMayComeInAnyOrderAndWithOthers) {
  const Culprit a = {"lowerings", "a"}, b = {"lowerings", "b"}, c = {"lowerings", "c"};
  const Finding known = Found("wrong value", {a, b}, {"rem"});
  EXPECT_TRUE(HasSameCause(known, Found("wrong value", {c, b, a}, {"gather"}), false));
  EXPECT_FALSE(HasSameCause(known, Found("wrong value", {c, b}, {"rem"}), false));
}

TEST(Grouping, ANarrowCulpritIsOneDefectWhateverShowsIt) {
  const Culprit constant = {"lowerings", "full"}, other = {"lowerings", "div"};
  const Finding sign = Found("sign of zero", {constant}, {"neg"});
  EXPECT_TRUE(HasSameCause(sign, Found("wrong value", {constant, other}, {"div"}), true));
  EXPECT_FALSE(HasSameCause(sign, Found("wrong value", {other, constant}, {"div"}), true));
  EXPECT_FALSE(HasSameCause(sign, Found("error: no such op", {constant}, {"div"}), true));
}

TEST(Grouping, WrongStridesAfterAWriteAreOneSymptom) {
  const auto symptom = [](const std::string& out, Failure::Kind kind) {
    const std::string text = "lockstep 1\ninput x: f32[2] = 1\ny = torch::exp(x, out=" + out + ")";
    return SymptomOf(ParseCase(text + "\nreturn y").value(), {.failure = {kind}});
  };
  EXPECT_NE(symptom("x", Failure::Kind::kWrongStrides), "");
  EXPECT_EQ(symptom("None", Failure::Kind::kWrongStrides), "");
  EXPECT_EQ(symptom("x", Failure::Kind::kWrongValue), "");
}

TEST(Grouping, FormsOfOneOpAreTwins) {
  const Culprit fold = {"joint_graph_passes", "fold"};
  const auto same = [&](const std::vector<std::string>& a, const std::vector<std::string>& b) {
    return HasSameCause(Found("wrong type", {fold}, a), Found("wrong type", {fold}, b), false);
  };
  EXPECT_TRUE(same({"torch::mul"}, {"aten::mul.Tensor", "torch::utils.checkpoint.checkpoint"}));
  EXPECT_TRUE(same({"Tensor::__rmod__"}, {"Tensor::remainder_"}));
  EXPECT_TRUE(same({"torch::nn.functional.relu"}, {"aten::relu.default"}));
  EXPECT_FALSE(same({"torch::linalg.norm"}, {"torch::linalg.det"}));
  const auto in = [](const std::string& op) {
    return Found("wrong value", {{"lowerings", op}}, {op});
  };
  EXPECT_TRUE(HasSameCause(in("max_pool2d"), in("max_pool3d"), true));
  EXPECT_FALSE(HasSameCause(in("max_pool2d"), in("avg_pool2d"), true));
}

TEST(Grouping, WrongAliasingByOneSwitchIsOneDefect) {
  const auto same = [](const Culprit& culprit) {
    return HasSameCause(Found("wrong aliasing", {culprit}, {"div"}),
                        Found("wrong aliasing", {culprit}, {"pow"}), false);
  };
  EXPECT_TRUE(same({"joint_graph_passes", "fold"}));
  EXPECT_FALSE(same({"tracer", "mandatory"}));
}

TEST(Grouping, ASettingOfTheWholeRunIsNoSymptom) {
  const Case c =
      ParseCase("lockstep 1\nset budget=0\ninput x: f32[2] grad = 1\ny = torch::exp(x)\nreturn y")
          .value();
  const Verdict wrong = {.failure = {Failure::Kind::kWrongValue}};
  EXPECT_NE(SymptomOf(c, wrong), "");
  EXPECT_EQ(SymptomOf(c, wrong, {{"budget", "0"}}), "");
}

TEST(Grouping, AnErrorIsTheSameForEachDtype) {
  const auto error = [](const std::string& text) {
    return Found("error: " + text, {{"kernels", "mandatory"}}, {"scatter"});
  };
  EXPECT_TRUE(HasSameCause(error("add does not take int"), error("add does not take uint"), false));
  EXPECT_FALSE(HasSameCause(error("add does not take int"), error("add cannot print"), false));
}

}  // namespace
}  // namespace lockstep
