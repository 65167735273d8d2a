// A kernel's memories on `sim`, with who has touched each element and whether it holds a value.

#ifndef LOCKSTEP_COMPILER_RUNTIME_SIM_MEMORY_H_
#define LOCKSTEP_COMPILER_RUNTIME_SIM_MEMORY_H_

#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

namespace lockstep {

// Who has touched an element: during the launch, or in shared memory since the last barrier.
class Owner {
 public:
  bool Read(uint64_t thread) {
    if (state_ == 0) state_ = Reader(thread);
    if (state_ / 2 == thread + 1) return true;
    return std::exchange(state_, kManyReaders) % 2 == 0;
  }
  bool Write(uint64_t thread) {
    const bool alone = state_ == 0 || state_ / 2 == thread + 1;
    state_ = Reader(thread) + 1;
    return alone;
  }
  // By a matrix unit, which sees a thread's own stores only after a barrier.
  bool ReadByAll() { return std::exchange(state_, kManyReaders) % 2 == 0; }
  bool touched() const { return state_ != 0; }

 private:
  static constexpr uint64_t kManyReaders = ~uint64_t{1};
  static uint64_t Reader(uint64_t thread) { return 2 * thread + 2; }

  uint64_t state_ = 0;
};

struct Region {
  char* bytes = nullptr;
  uint8_t* defined = nullptr;
  std::vector<Owner> owners;     // Empty if nothing writes it.
  std::vector<uint8_t> storage;  // Of shared memory: the bytes, then whether each is defined.

  template <typename Word>
  bool IsDefined(int64_t at) const {
    constexpr auto kDefined = static_cast<Word>(0x0101010101010101);
    return std::memcmp(defined + at * sizeof(Word), &kDefined, sizeof(Word)) == 0;
  }
  template <typename Word>
  Word Get(int64_t at) const {
    Word word;
    std::memcpy(&word, bytes + at * sizeof word, sizeof word);
    return word;
  }
  template <typename Word>
  void Set(int64_t at, Word word, bool is_defined = true) {
    std::memcpy(bytes + at * sizeof word, &word, sizeof word);
    std::memset(defined + at * sizeof word, is_defined, sizeof word);
  }
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_RUNTIME_SIM_MEMORY_H_
