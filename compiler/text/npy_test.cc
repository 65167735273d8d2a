// NumPy 2.4 wrote the files in testdata. Most hold numpy.arange(6).reshape(2, 3) in the dtype or
// the form that they are named after.

#include "compiler/text/npy.h"

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "compiler/base/files.h"
#include "compiler/ir/expr.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

std::string Path(absl::string_view name) {
  return absl::StrCat("compiler/text/testdata/", name, ".npy");
}

Tensor Counting(DType dtype, const Shape& shape = {2, 3}) {
  return Tensor::OfInts({dtype, shape}, AxisRange(0, NumElements(shape)));
}

testing::AssertionResult Says(const absl::StatusOr<Tensor>& result, absl::string_view cause) {
  if (absl::StrContains(result.status().message(), cause)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << result.status();
}

TEST(Npy, ReadsAndWritesTheBytesThatNumPyDoes) {
  std::vector<std::pair<std::string, Tensor>> files = {
      {"scalar", Tensor::OfDoubles({DType::kF32, {}}, {2.5})},
      {"vector", Counting(DType::kF32, {3})},
      {"empty", Counting(DType::kF32, {0, 3})}};
  for (DType dtype : kAllDTypes) {
    if (dtype != DType::kBF16) files.emplace_back(NameOf(dtype), Counting(dtype));
  }
  for (const auto& [name, tensor] : files) {
    EXPECT_TRUE(Identical(ReadNpy(Path(name)).value(), tensor)) << name;
    EXPECT_EQ(EncodeNpy(tensor), ReadFile(Path(name)).value()) << name;
  }
}

TEST(Npy, ReadsOtherVersionsAndLayouts) {
  for (const char* name : {"big_endian", "version2", "version3"})
    EXPECT_TRUE(Identical(ReadNpy(Path(name)).value(), Counting(DType::kF32))) << name;
  EXPECT_TRUE(Identical(ReadNpy(Path("fortran")).value(), Counting(DType::kI16, {2, 3, 4})));
}

TEST(Npy, TwoRawBytesAreBf16) {
  const Tensor tensor = Counting(DType::kBF16);
  EXPECT_TRUE(Identical(ReadNpy(Path("raw")).value(), tensor));
  EXPECT_TRUE(Identical(ParseNpy(EncodeNpy(tensor)).value(), tensor));
}

TEST(Npy, RefusesOtherContentByName) {
  for (const char* name : {"complex", "strings", "record"}) {
    const absl::StatusOr<Tensor> result = ReadNpy(Path(name));
    EXPECT_EQ(result.status().code(), absl::StatusCode::kUnimplemented);
    EXPECT_TRUE(Says(result, Path(name) + ": the dtype"));
  }
  EXPECT_TRUE(Says(ReadNpy("compiler/text/testdata/archive.npz"), "this is an .npz archive"));
}

TEST(Npy, RefusesDamagedFiles) {
  const std::string good = ReadFile(Path("f32")).value();
  for (size_t length = 0; length < good.size(); ++length)
    EXPECT_FALSE(ParseNpy(good.substr(0, length)).ok()) << length;
  // Each replacement keeps the header's length.
  const auto with = [&](const char* from, const std::string& to) {
    return ParseNpy(absl::StrReplaceAll(good, {{from, to}}));
  };
  const auto with_shape = [&](std::string shape) {
    shape.resize(30, ' ');
    return with("(2, 3), }                     ", shape);
  };
  EXPECT_TRUE(with_shape("(2L, 3L)}").ok());
  EXPECT_TRUE(Says(ParseNpy(good + "x"), "takes 24 bytes, but the file has 25"));
  EXPECT_TRUE(Says(with("NUMPY\x01", "NUMPY\x04"), "version 4"));
  EXPECT_TRUE(Says(with("descr", "dtype"), "the header has no 'descr'"));
  EXPECT_TRUE(Says(with_shape("(2, x)}"), "the shape holds 'x'"));
  EXPECT_TRUE(Says(with_shape("(-2, -3)}"), "negative dimension"));
  EXPECT_TRUE(Says(with_shape("(100000, 100000)}"), "but the file has 24"));
  EXPECT_TRUE(Says(with_shape("(4294967296, 4294967296)}"), "past the limit"));
}

}  // namespace
}  // namespace lockstep
