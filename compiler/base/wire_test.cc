#include "compiler/base/wire.h"

#include <cstdint>

#include "gtest/gtest.h"

namespace lockstep {
namespace {

enum class Colour : uint8_t { kRed, kBlue };

struct Part {
  Colour colour = Colour::kRed;
  absl::InlinedVector<int, 2> sizes;
  std::optional<double> weight;

  bool operator==(const Part&) const = default;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(colour, sizes, weight);
  }
};

struct Whole {
  bool flag = false;
  std::vector<Part> parts;
  std::vector<bool> marks;
  std::vector<int64_t> numbers;
  std::map<std::string, std::pair<int, std::string>> by_name;
  std::optional<Part> spare = Part{};

  bool operator==(const Whole&) const = default;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(flag, parts, marks, numbers, by_name, spare);
  }
};

Whole Example() {
  return {.flag = true,
          .parts = {{Colour::kBlue, {1, -2, 3}, 0.5}, {}},
          .marks = {true, false, true},
          .numbers = {INT64_MIN, -1},
          .by_name = {{"a", {7, std::string("\0\xff", 2)}}, {"", {}}},
          .spare = std::nullopt};
}

TEST(Wire, ValuesAndErrorsComeBack) {
  EXPECT_EQ(Decode<Whole>(Encode(Example())).value(), Example());
  EXPECT_EQ(Decode<Whole>(Encode(Whole{})).value(), Whole{});
  EXPECT_EQ(DecodeResult<Whole>(EncodeResult<Whole>(Example())).value(), Example());
  EXPECT_EQ(DecodeResult<Whole>(EncodeResult<Whole>(Invalid("no"))).status(), Invalid("no"));
}

TEST(Wire, BytesDependOnTheValueAlone) {
  Whole other = Example();
  other.parts[1].weight = 3;
  EXPECT_NE(Encode(other), Encode(Example()));
  other.parts[1].weight.reset();
  other.parts[1].sizes.reserve(100);
  EXPECT_EQ(Encode(other), Encode(Example()));
}

TEST(Wire, TooFewOrTooManyBytesAreAnError) {
  const std::string bytes = Encode(Example());
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(Decode<Whole>(bytes.substr(0, size)).ok()) << size;
  EXPECT_FALSE(Decode<Whole>(bytes + '\0').ok());
  EXPECT_FALSE(DecodeResult<Whole>("").ok());
}

TEST(Wire, ABoolIsZeroOrOne) {
  EXPECT_TRUE(Decode<bool>("\1").value());
  EXPECT_FALSE(Decode<bool>("\2").ok());
}

TEST(Wire, ALengthIsCheckedBeforeAllocating) {
  const std::string bytes = Encode(uint64_t{1} << 60) + std::string(64, '\0');
  EXPECT_FALSE(Decode<std::string>(bytes).ok());
  EXPECT_FALSE(Decode<std::vector<Part>>(bytes).ok());
  EXPECT_FALSE(Decode<std::vector<bool>>(bytes).ok());
  EXPECT_FALSE((Decode<std::map<int, int>>(bytes).ok()));
  EXPECT_FALSE((Decode<absl::InlinedVector<int, 2>>(bytes).ok()));
}

}  // namespace
}  // namespace lockstep
