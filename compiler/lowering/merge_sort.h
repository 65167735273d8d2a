// A stable sort as a few maps. In each, every element counts by binary search how many of the other
// runs of its group come before it, and goes to that place.

#ifndef LOCKSTEP_COMPILER_LOWERING_MERGE_SORT_H_
#define LOCKSTEP_COMPILER_LOWERING_MERGE_SORT_H_

#include "compiler/lowering/node_lowerings.h"

namespace lockstep {

struct Lines {
  int64_t count, length;
  StepBuilder::RowStepFn key;  // Of a line and a position in it.
  bool descending = false;
  int64_t kept = length;  // Only so many of the first are wanted.
};

// Where the last map puts an element: its key, its position before, and its position now.
using SortedFn = std::function<std::vector<Store>(TermId line, TermId key, TermId from, TermId to)>;

void MergeSort(const Lowering& l, const Lines& lines, const SortedFn& result);

// Whether `other` goes before `own`, given whether it lay before it. NaN is larger than all else.
TermId SortsBefore(Terms& terms, TermId other, TermId own, TermId lay_before, bool descending);

// How many of the positions below `length` satisfy `holds`, which is true of a prefix.
TermId CountPrefix(Terms& terms, int64_t length, const std::function<TermId(TermId)>& holds);

// The dtype in which positions up to `most` are stored.
inline DType PositionType(int64_t most) { return most <= INT32_MAX ? DType::kI32 : DType::kI64; }

// A stored position, as an index.
inline TermId AsIndex(Terms& terms, TermId position, int64_t most) {
  return terms.Clamp(terms.Cast(position, DType::kI64), 0, most);
}

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_LOWERING_MERGE_SORT_H_
