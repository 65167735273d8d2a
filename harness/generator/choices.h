// The source of every decision that the generator makes: a seed, or a fuzzer's bytes.
//
// Zero is the simplest answer to each question, so shorter and smaller bytes give simpler cases.
// Answers are the same on every machine. To keep cases so, never draw twice in the arguments of one
// call or the operands of one operator: C++ leaves their order open. Braced lists are in order.

#ifndef LOCKSTEP_HARNESS_GENERATOR_CHOICES_H_
#define LOCKSTEP_HARNESS_GENERATOR_CHOICES_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace lockstep {

class Choices {
 public:
  // An endless pseudo-random sequence, unrelated to that of any other seed or index.
  static Choices FromSeed(uint64_t seed, uint64_t index);
  // Copies `bytes`. Each answer takes as few as hold it, and zeros follow the end.
  static Choices FromBytes(absl::string_view bytes);

  // In [0, n). For n <= 1 it is 0, and takes nothing from the sequence.
  int64_t Below(int64_t n);
  // In [low, high].
  int64_t Between(int64_t low, int64_t high) { return low + Below(high - low + 1); }
  // True one time in n. For n > 1, false is simplest.
  bool OneIn(int64_t n) { return Below(n) == n - 1; }
  uint64_t Word() { return Next(8); }
  // A position in `weights`, with chances in proportion to them. Some weight must be positive.
  int Weighted(const std::vector<int>& weights);

  // One of `items`, which must not be empty.
  template <typename T>
  T Pick(std::initializer_list<T> items) {
    return items.begin()[Below(std::ssize(items))];
  }
  template <typename T>
  T Pick(const std::vector<T>& items) {
    return items[Below(std::ssize(items))];
  }

  // A pseudo-random sequence for bulk data, at the price of four bytes of this one.
  Choices Fork() { return FromSeed(Next(4), 0); }

 private:
  Choices() = default;
  // The low `bytes` bytes are fresh; a seeded sequence fills all eight.
  uint64_t Next(int bytes);

  bool seeded_ = false;
  uint64_t state_ = 0;  // The counter of a seeded sequence, or the position in bytes_.
  std::string bytes_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_GENERATOR_CHOICES_H_
