// A block that computes one tile of a result on a matrix unit, a team for each 64 rows: which tile
// that is, which sums a thread holds, and the epilogue.

#ifndef LOCKSTEP_COMPILER_CODEGEN_UNIT_BLOCK_H_
#define LOCKSTEP_COMPILER_CODEGEN_UNIT_BLOCK_H_

#include "compiler/codegen/layouts.h"

namespace lockstep {

class UnitBlock {
 public:
  // Sets the grid. Under a causal mask the last rows have the most work, so they start first.
  UnitBlock(Emitter& e, int teams, int columns, const std::string& layout);

  const SumLayout sums;
  const int rows, columns;
  TermId batch, row_tile, column_tile, team;

  // In the tile, of a thread's sum `i`.
  TermId Row(int i) const { return terms_.Plus(first_row_, sums.RowOffset(i)); }
  TermId Column(int i) const { return terms_.Plus(first_column_, sums.ColumnOffset(i)); }
  // The nest's row for this place in the block's matrix. kNoTerm stands for 0.
  TermId NestRow(TermId row, TermId column) const;

  // Does the nest's stores, with `values`, which are laid out like sums, for the term `result`.
  // They pass through shared memory, so that a thread gets whole vectors. `registers` is about how
  // many a thread has needed.
  void Finish(TermId result, std::span<const Register> values, int registers);

 private:
  void Epilogue(TermId result, int memory, int pitch);

  Emitter& e_;
  Terms& terms_;
  const Nest& nest_;
  const int threads_;
  TermId first_row_, first_column_;
};

// What a multiprocessor of an H100 has, and how many it has of those. The tilings are chosen for
// it.
inline constexpr int64_t kSharedBytes = 228 << 10, kRegisters = 65536, kMultiprocessors = 132;

inline int RoundUp(int64_t size, int multiple) {
  return static_cast<int>(CeilDivide(size, multiple) * multiple);
}

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_CODEGEN_UNIT_BLOCK_H_
