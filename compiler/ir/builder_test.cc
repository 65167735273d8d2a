// What the builder refuses, and the registry of custom ops.

#include "compiler/ir/expr.h"
#include "compiler/text/parser.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

constexpr char kOperands[] = R"(
  input x: f32[2,3]
  input v: f32[3]
  input s: f32[]
  input h: f16[3]
  input n: i64[2]
  input b: bool[2]
  input image: f32[1,2,4]
  const c: f32[3] = 1
  wide = expand(v, shape=[2,3])
)";

// A statement, and a part of the message that refuses it.
constexpr std::pair<const char*, const char*> kRefused[] = {
    {"sofmax(x)", "unknown op 'sofmax'; did you mean 'softmax'?"},
    {"add(x)", "add(f32[2,3]): takes 2 operands, not 1"},
    {"linear(x)", "takes 2 to 3 operands, not 1"},
    {"exp(n)", "is not defined for i64"},
    {"add(b, b)", "is not defined for bool"},
    {"add(v, h)", "operands must have the same dtype"},
    {"layer_norm(h, v)", "float operands must have the same dtype"},
    {"add(x, image)", "the shapes do not broadcast"},
    {"where(x, x, x)", "the condition must be bool"},
    {"neg(x, axis=1)", "unknown attribute 'axis'; it takes none"},
    {"sum(x, axis=1)", "unknown attribute 'axis'; it takes axes, keepdim"},
    {"cast(x)", "needs the attribute 'dtype'"},
    {"cast(x, dtype=f8)", "unknown dtype 'f8'"},
    {"sum(x, axes=1)", "'axes' must be a list of integers"},
    {"sum(x, axes=[1,-1])", "names an axis twice"},
    {"sum(x, keepdim=2)", "'keepdim' must be true or false"},
    {"softmax(x, axis=-3)", "axis -3 is out of range for rank 2"},
    {"softmax(s)", "out of range for rank 0"},
    {"softmax(x, axis=0.5)", "'axis' must be an integer"},
    {"gelu(x, approximate=fast)", "must be one of none, tanh"},
    {"iota(size=-1)", "negative dimension"},
    {"iota(size=9223372036854775807)", "'size' is past the limit"},
    {"rand(n, shape=[2])", "the seed must be i64[]"},
    {"dropout(x, n, p=nan)", "p must be between 0 and 1"},
    {"reshape(x, shape=[5])", "another number of elements"},
    {"reshape(x, shape=[-2,-3])", "negative dimension"},
    {"permute(x, perm=[0,0])", "perm must list each axis once"},
    {"expand(x, shape=[3])", "does not broadcast to [3]"},
    {"expand(s, shape=[1000000,1000000])", "past the limit of 1099511627776 bytes"},
    {"slice(v, stop=4)", "needs 0 <= start <= stop <= 3"},
    {"slice(v, stop=3, step=0)", "step >= 1"},
    {"slice_update(v, v, stop=2)", "the new values must be f32[2]"},
    {"pad(v, v, low=[0], high=[0])", "the fill must be a scalar"},
    {"pad(x, s, low=[0], high=[0])", "one number for each axis"},
    {"pad(v, s, low=[-4], high=[0])", "negative dimension"},
    {"pad(v, s, low=[0], high=[0], interior=[-1])", "interior must not be negative"},
    {"concat(x, v)", "may differ only in their size along the axis"},
    {"split(v, sizes=[1,1])", "the sizes must add up"},
    {"tril(v)", "needs a matrix"},
    {"unfold(v, size=2, dilation=3)", "the window is larger than the axis"},
    {"gather(v, v)", "indices must be i32 or i64"},
    {"gather(x, n)", "indices must have the shape of the data"},
    {"scatter(v, n, v)", "the values must be f32[2]"},
    {"scatter(b, n, b, combine=add)", "bool has no arithmetic"},
    {"embedding(v, n)", "the table must be a matrix"},
    {"topk(v, k=4)", "k must be between 0 and the size of the axis"},
    {"matmul(x, v)", "at least two dimensions"},
    {"matmul(x, x)", "the inner sizes differ"},
    {"linear(x, x, v)", "takes x[..., in], weight[out, in] and bias[out]"},
    {R"(einsum(x, equation="ij"))", "the equation needs '->'"},
    {R"(einsum(x, equation="ii->i"))", "a label stands for two sizes"},
    {R"(einsum(x, v, equation="ij,i->j"))", "a label stands for two sizes"},
    {R"(einsum(x, equation="ij->k"))", "each output label must appear once"},
    {"conv(x, x)", "takes x[batch, channels, spatial...]"},
    {"conv(image, image, groups=0)", "the channels do not fit"},
    {"max_pool(image, size=[2], stride=[0])", "stride needs a number of at least 1"},
    {"avg_pool(image, size=[2,2])", "the window needs a size for each spatial axis"},
    {"resize(image, sizes=[2000000])", "cannot resize"},
    {"resize(image, sizes=[])", "sizes needs a number"},
    {"group_norm(x, groups=2)", "the groups must divide the channels"},
    {"layer_norm(v, x)", "the weight and bias must broadcast to x"},
    {"copy_(v, x)", "the source does not broadcast to the target"},
    {"add_(wide, x)", "cannot write through expand"},
    {"copy_(c, v)", "cannot write to a constant"},
    {"backward(x, v)", "the seed must have the type of the value"},
    {"input k: i32[2] grad", "only a float input has a gradient"},
    {"input k: f32[2,3] strides=[1]", "one non-negative number for each dimension"},
    {"input k: f32[2,3] strides=[2,1]", "overlap"},
};

TEST(Builder, RefusesBadOpsAndSaysWhy) {
  for (const auto& [statement, cause] : kRefused) {
    const absl::Status status = ParseGraph(absl::StrCat(kOperands, statement, "\nreturn")).status();
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument) << statement;
    EXPECT_NE(status.message().find(cause), absl::string_view::npos) << statement << ": " << status;
  }
}

TEST(Builder, TheFirstErrorSticksUntilItIsRolledBack) {
  Builder b;
  const Expr x = b.Input("x", {DType::kF32, {2}});
  const Expr bad = Apply("exp", Reshape(x, {3}) + 1);
  EXPECT_FALSE(bad.valid());
  EXPECT_EQ(b.Finish({x}).status(), Invalid("reshape(f32[2]): [3] has another number of elements"));
  b.RollBack(1);
  EXPECT_EQ(b.Finish({-x}).value().size(), 2);
}

TEST(Builder, RefusesAValueOfAnotherGraph) {
  Builder a, b;
  EXPECT_FALSE(b.Finish({a.Scalar(DType::kF32, 1)}).ok());
}

TEST(Builder, MakesNamesUniqueAndNumbersStreams) {
  Builder b;
  const Expr seed = b.Input("v0", {DType::kI64, {}});
  const Attrs shape = {{"shape", Shape{2}}};
  const Graph graph =
      b.Finish({Apply("rand", seed, shape.With({"stream", 4})), Apply("randn", seed, shape)})
          .value();
  EXPECT_EQ(graph.nodes[1].name(), "v0_2");
  EXPECT_EQ(graph.nodes[2].attrs.Int("stream"), 5);
}

TEST(Builder, LimitsTheDepthOfViews) {
  Builder b;
  Expr x = b.Input("x", {DType::kF32, {}});
  for (int i = 0; i < kMaxViewDepth; ++i) x = Apply("reshape", x, {{"shape", Shape{}}});
  EXPECT_TRUE(b.ok());
  Apply("reshape", x, {{"shape", Shape{}}});
  EXPECT_EQ(b.status(), PastLimit("views are nested past the limit of 1000"));
}

TEST(Builder, LimitsTheNumberOfNodes) {
  Builder b;
  const Node constant = b.Scalar(DType::kF32, 1).node();
  while (b.size() < kMaxNodes && b.ok()) b.Copy(constant, {});
  EXPECT_TRUE(b.ok());
  b.Copy(constant, {});
  EXPECT_EQ(b.status(), PastLimit("the graph is past the limit of 1000000 nodes"));
}

TEST(Registry, ChecksCustomOps) {
  const DecomposeFn negate = [](const Exprs& in, const Attrs&) { return Exprs{-in[0]}; };
  OpRegistry ops;
  ASSERT_TRUE(ops.Register({.name = "my::op", .decompose = negate}).ok());
  ASSERT_TRUE(ops.Register({.name = "my::op.other", .decompose = negate}).ok());
  EXPECT_EQ(ops.Find("my::op"), ops.Find("my::op.default"));
  EXPECT_EQ(ops.Find("my::op")->kind, OpKind::kCustom);
  EXPECT_TRUE(NamesOp("my::op", *ops.Find("my::op.other")));
  EXPECT_FALSE(NamesOp("my::o", *ops.Find("my::op")));
  for (const char* name : {"my::op.default", "add", "plain", "::op", "a.b::c", "my::op."})
    EXPECT_FALSE(ops.Register({.name = name, .decompose = negate}).ok()) << name;
  EXPECT_FALSE(ops.Register({.name = "my::undefined"}).ok());
  EXPECT_FALSE(ops.Register({.name = "my::write", .mutates = true, .decompose = negate}).ok());
}

}  // namespace
}  // namespace lockstep
