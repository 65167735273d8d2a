#include "gtest/gtest.h"
#include "harness/case/case.h"

namespace lockstep {
namespace {

constexpr char kCase[] = R"(lockstep 1
target inductor
set dynamic=true

input x: f32[2,2] grad strides=[1, 2] dynamic=[0] = [1, 2, 3, 4]
input gain = 0.3
region body(a)
  b = aten::neg(a)
  return b,
m = Tensor::mean(x, -1, keepdim=True, dtype=torch.float64)
part = operator::getitem(m, (slice(None, 1, None), Ellipsis))
first, = torch::split(part, 1)
aten::mul_.Scalar(first, gain)
y = higher_order::cond(True, body, body, [first], note="a \"text\"", limit=-inf)
return y, m

call
input gain = 0.7

call
input x: f32[1,2] = 5
)";

std::string Complaint(const std::string& lines) {
  return std::string(ParseCase("lockstep 1\ninput x: f32[2] = 1\n" + lines).status().message());
}

TEST(OpenGraph, PrintsAsItWasWritten) {
  const absl::StatusOr<Case> c = ParseCase(kCase);
  ASSERT_TRUE(c.ok() && c->open) << c.status();
  EXPECT_EQ(PrintCase(*c), kCase);
  EXPECT_EQ(c->CountOps(), 6);
}

TEST(OpenGraph, ALaterCallKeepsWhatItDoesNotList) {
  const std::vector<OpenCall> calls = ParseCase(kCase)->open->calls;
  ASSERT_EQ(calls.size(), 3);
  EXPECT_EQ(calls[1].at("x").type.shape, Shape({2, 2}));
  EXPECT_EQ(calls[2].at("gain").number->text, "0.7");
}

TEST(OpenGraph, OnlyAnOpThatLockstepLacksMakesOne) {
  EXPECT_FALSE(ParseCase("lockstep 1\ninput x: f32[2]\ny = demo::scale(x)\nreturn y")->open);
  EXPECT_TRUE(ParseCase("lockstep 1\ninput x: f32[2]\ny = mine::scale(x)\nreturn y")->open);
  EXPECT_NE(Complaint("y = neg(x)\nz = aten::neg(y)\nreturn z").find("aten::neg"),
            std::string::npos);
}

TEST(OpenGraph, AnErrorHasItsLine) {
  EXPECT_EQ(Complaint("y = aten::neg(z)\nreturn y"),
            "text:3: 'z' is not defined on an earlier line");
  EXPECT_EQ(Complaint("x = aten::neg(x)\nreturn x"), "text:3: 'x' is already defined");
  EXPECT_EQ(Complaint("y = aten::sum(x, dim=0, dim=0)\nreturn y"),
            "text:3: the argument 'dim' is given twice");
  EXPECT_EQ(Complaint("y = aten::neg(x)\nreturn y\ncall\ninput y = 1"),
            "text:6: after 'return', an 'input' line gives a later 'call' one of the inputs");
  EXPECT_EQ(Complaint("region r(a)\nb = aten::neg(x)\nreturn b\nreturn x"),
            "text:4: 'x' is not defined on an earlier line");
  EXPECT_NE(Complaint("y = aten::neg(x)").find("cut short"), std::string::npos);
}

}  // namespace
}  // namespace lockstep
