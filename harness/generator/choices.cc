#include "harness/generator/choices.h"

#include <bit>
#include <numeric>

#include "compiler/base/status.h"

namespace lockstep {
namespace {

// The increment and the output function of SplitMix64.
constexpr uint64_t kIncrement = 0x9e3779b97f4a7c15;

uint64_t Mix(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

}  // namespace

Choices Choices::FromSeed(uint64_t seed, uint64_t index) {
  Choices choices;
  choices.seeded_ = true;
  choices.state_ = Mix(Mix(seed + kIncrement) + index);
  return choices;
}

Choices Choices::FromBytes(absl::string_view bytes) {
  Choices choices;
  choices.bytes_ = std::string(bytes);
  return choices;
}

int64_t Choices::Below(int64_t n) {
  if (n <= 1) return 0;
  const auto range = static_cast<uint64_t>(n);
  return static_cast<int64_t>(Next((std::bit_width(range - 1) + 7) / 8) % range);
}

int Choices::Weighted(const std::vector<int>& weights) {
  const int64_t total = std::accumulate(weights.begin(), weights.end(), int64_t{0});
  LS_CHECK(total > 0);
  int position = 0;
  for (int64_t left = Below(total); left >= weights[position]; ++position)
    left -= weights[position];
  return position;
}

uint64_t Choices::Next(int bytes) {
  if (seeded_) return Mix(state_ += kIncrement);
  uint64_t word = 0;
  for (int i = 0; i < bytes && state_ < bytes_.size(); ++i)
    word |= uint64_t{static_cast<uint8_t>(bytes_[state_++])} << (8 * i);
  return word;
}

}  // namespace lockstep
