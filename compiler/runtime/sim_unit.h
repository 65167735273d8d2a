// A block's matrix unit and asynchronous copies on `sim`. Each finishes as late as it may, so a
// missing wait shows as an uninitialised read, a race or a stale sum.

#ifndef LOCKSTEP_COMPILER_RUNTIME_SIM_UNIT_H_
#define LOCKSTEP_COMPILER_RUNTIME_SIM_UNIT_H_

#include <deque>

#include "compiler/kernel/kernel.h"
#include "compiler/runtime/sim_memory.h"

namespace lockstep {

class SimUnit {
 public:
  // `registers` has a value for each instruction and thread.
  SimUnit(const Kernel& kernel, std::vector<Bits>& registers, std::vector<Region>& regions)
      : kernel_(kernel), registers_(registers), regions_(regions) {}

  // An instruction after kSums.
  absl::Status Run(const Instruction& in, int64_t block);
  bool idle() const;

 private:
  struct Copy {
    int memory;
    int64_t at;
    uint64_t thread;
  };
  struct Product {
    const Instruction* in;
    int team;
    int64_t left_start, right_start;
    std::vector<uint16_t> left, right;  // Line by line.
  };

  Bits& Value(Register r, int thread) const {
    return registers_[static_cast<size_t>(r) * kernel_.threads + thread];
  }
  int64_t Index(Register r, int thread) const {
    return BitsToInt(kernel_.code[r].dtype, Value(r, thread));
  }

  absl::Status StartCopies(const Instruction& in, int64_t block);
  absl::Status FinishCopies();
  absl::Status ReadTile(const TileLayout& tile, int64_t start, int lines, int depth,
                        std::vector<uint16_t>& elements);
  absl::Status ReadTiles(Product& product);
  absl::Status StartProducts(const Instruction& in);
  absl::Status FinishProduct(Product& product);

  const Kernel& kernel_;
  std::vector<Bits>& registers_;
  std::vector<Region>& regions_;
  std::vector<Copy> open_;
  std::deque<std::vector<Copy>> copies_;
  std::deque<std::vector<Product>> products_;  // One for each team.
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_RUNTIME_SIM_UNIT_H_
