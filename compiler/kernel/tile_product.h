// What one instruction asks of a matrix unit: a team of four waves adds the product of a left tile
// of 64 lines and a right tile to the sums in its registers. compiler/codegen/matrix_unit.hip has
// the same layouts for the HIP text.

#ifndef LOCKSTEP_COMPILER_KERNEL_TILE_PRODUCT_H_
#define LOCKSTEP_COMPILER_KERNEL_TILE_PRODUCT_H_

#include "compiler/ir/matrix_unit.h"
#include "compiler/ir/type.h"

namespace lockstep {

inline constexpr int kTeamRows = 64, kUnitDepth = 16;

// A tile in shared memory has lines along k. It is cut into panels that are 64 elements wide in the
// direction that follows memory. In each row of a panel, the eight runs of 8 elements are permuted
// by the row's number, which spreads them over the banks. That is Hopper's 128-byte swizzle.
struct TileLayout {
  static constexpr int kWidth = 64, kRun = 8;

  int memory = -1;  // -1 for a left tile that is in registers, laid out like sums.
  bool along_k = true;
  int panel = 0;  // Elements from one to the next.

  // From a start that is a multiple of 512.
  int Offset(int line, int k) const {
    const int row = along_k ? line : k, column = along_k ? k : line;
    return column / kWidth * panel + row * kWidth + (column % kWidth ^ row % kRun * kRun);
  }

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(memory, along_k, panel);
  }
};

struct TileProduct {
  DType dtype = DType::kBF16;
  int columns = 0;     // The lines of the right tile.
  int depth = 0;       // A multiple of kUnitDepth.
  bool fresh = false;  // It starts from +0, whatever the sums hold.
  TileLayout left, right;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(dtype, columns, depth, fresh, left, right);
  }
};

// Which sums a thread of a team holds. Each wave has 16 rows, and four of its lanes share a row.
struct SumLayout {
  explicit SumLayout(MatrixUnit unit) : wide(unit == MatrixUnit::kCdna3) {}

  int wave_size() const { return wide ? 64 : 32; }
  int team_threads() const { return 4 * wave_size(); }
  int SumsFor(int columns) const { return kTeamRows * columns / team_threads(); }
  // So many neighbouring sums are neighbours in a row. Four times that is the fewest columns.
  int run() const { return wide ? 4 : 2; }
  // How far apart the numbers of the lanes that share a row are, and those of neighbouring rows.
  int column_lanes() const { return wide ? 16 : 1; }
  int row_lanes() const { return wide ? 1 : 4; }
  int rows_in_thread() const { return wide ? 1 : 2; }

  // Sum `i` of a thread lies so far from its first.
  int RowOffset(int i) const { return i / run() % rows_in_thread() * 8; }
  int ColumnOffset(int i) const { return i / 4 * 4 * run() + i % run(); }

  int Row(int thread, int i) const {
    return thread / wave_size() * 16 + thread / row_lanes() % (wave_size() / 4) + RowOffset(i);
  }
  int Column(int thread, int i) const {
    return thread / column_lanes() % 4 * run() + ColumnOffset(i);
  }

  bool wide;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_KERNEL_TILE_PRODUCT_H_
