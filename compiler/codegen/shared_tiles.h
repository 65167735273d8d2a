// An operand of a matrix unit on its way through shared memory: a ring of tiles, which all threads
// of the block fill together.

#ifndef LOCKSTEP_COMPILER_CODEGEN_SHARED_TILES_H_
#define LOCKSTEP_COMPILER_CODEGEN_SHARED_TILES_H_

#include <functional>

#include "compiler/codegen/layouts.h"

namespace lockstep {

class SharedTiles {
 public:
  // The lines of the operand, or their k.
  struct Axis {
    int tile;
    int64_t whole;
  };
  // Where the nest reads an element, given its line and its k.
  using PointFn = std::function<Point(TermId line, TermId k)>;

  SharedTiles(Emitter& e, TermId operand, Nest::Operand order, Axis lines, Axis depth, int stages,
              PointFn point_at);

  // Starts to fill the tile of turn `turn` with the operand's tile at these two numbers. What lies
  // past the end of k is 0. Emitter::AwaitCopies and a barrier must come before its use.
  void Fetch(TermId turn, TermId line_tile, TermId depth_tile);

  const TileLayout& layout() const { return layout_; }
  // Of the 64 lines that a team takes.
  TermId Start(TermId turn, TermId team = kNoTerm) const;

 private:
  // A thread's run of 8: its place across the runs, and its number along them.
  struct Run {
    TermId across, number, address, mine;
  };

  Point PointAt(TermId across, TermId along) const;
  void CopyRun(const Run& run);
  void GatherRun(const Run& run);

  Emitter& e_;
  Terms& terms_;
  const TermId operand_;
  const bool copies_;
  const Axis across_, along_;
  const int stages_;
  const PointFn point_at_;
  TileLayout layout_;
  int elements_;  // Of one tile.
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_CODEGEN_SHARED_TILES_H_
