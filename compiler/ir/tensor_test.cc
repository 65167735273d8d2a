#include "compiler/ir/tensor.h"

#include <cmath>
#include <cstdlib>

#include "gtest/gtest.h"

namespace lockstep {
namespace {

using enum DType;

TEST(Half, HasTheStandardEncoding) {
  EXPECT_EQ(BitsFromDouble(kF16, 1), 0x3c00);
  EXPECT_EQ(BitsFromDouble(kF16, -65504), 0xfbff);
  EXPECT_EQ(BitsFromDouble(kF16, 0x1p-24), 0x0001);
  EXPECT_EQ(BitsFromDouble(kBF16, -2), 0xc000);
  EXPECT_EQ(BitsFromDouble(kBF16, 0x1p-133), 0x0001);
  EXPECT_EQ(BitsFromDouble(kBF16, 3.4e38), 0x7f80);
}

TEST(Half, EveryValueRoundTripsAndEveryTieGoesToEven) {
  for (DType dtype : {kF16, kBF16}) {
    for (Bits bits = 0; bits + 1 < HighestBits(dtype); ++bits) {
      const double value = BitsToDouble(dtype, bits);
      const auto tie = static_cast<float>((value + BitsToDouble(dtype, bits + 1)) / 2);
      ASSERT_EQ(BitsFromDouble(dtype, -value), bits | 0x8000);
      ASSERT_EQ(BitsFromDouble(dtype, tie), bits + bits % 2);
      ASSERT_EQ(BitsFromDouble(dtype, std::nextafter(tie, 0.0F)), bits);
      ASSERT_EQ(BitsFromDouble(dtype, std::nextafter(tie, INFINITY)), bits + 1);
      ASSERT_EQ(BitsFromDouble(dtype, std::strtod(FormatValue(dtype, bits).c_str(), nullptr)),
                bits);
    }
  }
}

TEST(Tensor, AllNansAreEqualAndTheZerosAreNot) {
  const auto of = [](Bits bits) { return Tensor::Filled({kF32, {2}}, bits); };
  EXPECT_TRUE(Identical(of(0x7fffffff), of(0xffc00000)));
  EXPECT_FALSE(Identical(of(0), of(0x80000000)));
  EXPECT_FALSE(Identical(of(0), of(0).Reshaped({1, 2})));
  EXPECT_FALSE(Identical(of(0), Tensor({kI32, {2}})));
}

TEST(Tensor, StridedWritingUndoesStridedReading) {
  const Tensor x = Tensor::OfInts({kI16, {6}}, {1, 2, 3, 4, 5, 6});
  const Tensor part = x.ReadStrided({2, 2}, {-1, 3}, 2);
  EXPECT_TRUE(Identical(part, Tensor::OfInts({kI16, {2, 2}}, {3, 6, 2, 5})));
  Tensor back(x.type());
  back.WriteStrided(part, {-1, 3}, 2);
  EXPECT_TRUE(Identical(back, Tensor::OfInts(x.type(), {0, 2, 3, 0, 5, 6})));
}

TEST(Type, BroadcastsLikeNumPy) {
  EXPECT_EQ(Broadcast({3, 1}, {2, 1, 4}), (Shape{2, 3, 4}));
  EXPECT_EQ(Broadcast({0}, {1}), Shape{0});
  EXPECT_EQ(Broadcast({0}, {2}), std::nullopt);
}

TEST(Type, LimitsHoldWhereProductsOverflowOrAreEmpty) {
  constexpr int64_t kHuge = int64_t{1} << 32;
  EXPECT_TRUE(CheckLimits({kU8, {kMaxTensorBytes}}).ok());
  EXPECT_FALSE(CheckLimits({kU16, {kMaxTensorBytes}}).ok());
  EXPECT_FALSE(CheckLimits({kU8, {kHuge, kHuge}}).ok());
  EXPECT_FALSE(CheckLimits({kU8, {0, kHuge, kHuge}}).ok());
  EXPECT_TRUE(CheckLimits({kU8, Shape(kMaxRank, 1)}).ok());
  EXPECT_FALSE(CheckLimits({kU8, Shape(kMaxRank + 1, 1)}).ok());
}

}  // namespace
}  // namespace lockstep
