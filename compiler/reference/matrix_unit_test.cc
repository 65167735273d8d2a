// Sums that tell the units' rules apart, worked out from docs/matrix-units.md.

#include "compiler/reference/matrix_unit.h"

#include <cmath>
#include <vector>

#include "compiler/ir/tensor.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

using enum MatrixUnit;

struct Product {
  int k;
  double a, b = 1;
};

float Sum(MatrixUnit unit, const std::vector<Product>& products) {
  std::vector<uint16_t> a(48), b(48);
  for (const Product& product : products) {
    a[product.k] = BitsFromDouble(DType::kBF16, product.a);
    b[product.k] = BitsFromDouble(DType::kBF16, product.b);
  }
  float sum = 0;
  MultiplyOnUnit(unit, {DType::kBF16, 1, 48, 1, a.data(), b.data()}, &sum);
  return sum;
}

TEST(MatrixUnit, EachTermIsCutBelowTheLargest) {
  EXPECT_EQ(Sum(kSm90, {{0, 1}, {1, -1}, {2, 0x1p-25}}), 0x1p-25);
  EXPECT_EQ(Sum(kSm90, {{0, 1}, {1, -1}, {2, 0x1p-26}}), 0);
  EXPECT_EQ(Sum(kCdna3, {{0, 1}, {1, -1}, {2, 0x1p-24}}), 0x1p-24);
  EXPECT_EQ(Sum(kCdna3, {{0, 1}, {1, -1}, {2, 0x1p-25}}), 0);
}

TEST(MatrixUnit, AProductIsNotNormalisedFirst) {
  EXPECT_EQ(Sum(kSm90, {{0, 1.5, 1.5}, {1, -1.5, 1.5}, {2, 0x1p-25}}), 0x1p-25);
  EXPECT_EQ(Sum(kSm90, {{0, 2.25}, {1, -2.25}, {2, 0x1p-25}}), 0);
}

TEST(MatrixUnit, AStepIsSixteenProductsOrEight) {
  EXPECT_EQ(Sum(kSm90, {{0, 1}, {1, -1}, {15, 0x1p-40}}), 0);
  EXPECT_EQ(Sum(kSm90, {{0, 1}, {1, -1}, {16, 0x1p-40}}), 0x1p-40);
  EXPECT_EQ(Sum(kCdna3, {{0, 1}, {1, -1}, {7, 0x1p-40}}), 0);
  EXPECT_EQ(Sum(kCdna3, {{0, 1}, {1, -1}, {8, 0x1p-40}}), 0x1p-40);
}

TEST(MatrixUnit, HopperRoundsTowardZeroAndCdnaToNearest) {
  EXPECT_EQ(Sum(kSm90, {{0, 1}, {16, 0x1.8p-24}}), 1);
  EXPECT_EQ(Sum(kSm90, {{0, 1}, {16, -0x1p-25}}), 1 - 0x1p-24);
  EXPECT_EQ(Sum(kCdna3, {{0, 1}, {16, 0x1.8p-24}}), 1 + 0x1p-23);
}

TEST(MatrixUnit, CdnaRoundsTheEarlierSumDown) {
  EXPECT_EQ(Sum(kCdna3, {{0, -0x1p-60}, {8, 1}}), 1 - 0x1p-24);
  EXPECT_EQ(Sum(kCdna3, {{0, 0x1p-60}, {8, -1}}), -1);
}

TEST(MatrixUnit, Edges) {
  for (MatrixUnit unit : {kSm90, kCdna3}) {
    EXPECT_FALSE(std::signbit(Sum(unit, {{0, -0.0}})));
    EXPECT_FALSE(std::signbit(Sum(unit, {{47, -0x1p-100, 0x1p-100}})));
    EXPECT_EQ(Sum(unit, {{0, 0x1p-70, 0x1p-70}}), 0x1p-140);
    EXPECT_EQ(Sum(unit, {{0, 0x1p100, -0x1p100}}), -INFINITY);
    EXPECT_TRUE(std::isnan(Sum(unit, {{0, INFINITY, 0}})));
  }
  const std::vector<Product> cancelling = {{0, 0x1p100, 0x1p100}, {1, -0x1p100, 0x1p100}};
  EXPECT_EQ(Sum(kSm90, cancelling), 0);
  EXPECT_TRUE(std::isnan(Sum(kCdna3, cancelling)));
}

}  // namespace
}  // namespace lockstep
