// What a thread carries from one row of a band to the next: the loads of the row to come, which
// hide the wait for memory, and the partial results of each column.

#ifndef LOCKSTEP_COMPILER_CODEGEN_BAND_WALK_H_
#define LOCKSTEP_COMPILER_CODEGEN_BAND_WALK_H_

#include <vector>

#include "compiler/codegen/emitter.h"

namespace lockstep {

class BandWalk {
 public:
  // A thread's points in one row, as vectors of neighbours.
  using Row = std::vector<std::vector<Point>>;

  // Before the loop over the rows.
  BandWalk(Emitter& e, Row first);
  // At the start of its body, and at the end.
  void BeginRow(Row& row, Row next);
  void EndRow(Row& row, TermId number_in_band);

 private:
  struct Prefetch {
    TermId load;  // The nest's.
    size_t vector, element;
    Register variable, next = kNoRegister;
  };

  Emitter& e_;
  std::vector<Prefetch> prefetches_;
  // For each store, point and level of the tree: the last finished subtree.
  std::vector<Register> partials_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_CODEGEN_BAND_WALK_H_
