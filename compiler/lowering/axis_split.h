// A shape whose axes are divided between the rows and the steps of a nest.

#ifndef LOCKSTEP_COMPILER_LOWERING_AXIS_SPLIT_H_
#define LOCKSTEP_COMPILER_LOWERING_AXIS_SPLIT_H_

#include <algorithm>

#include "compiler/lowering/elements.h"

namespace lockstep {

class AxisSplit {
 public:
  AxisSplit(const Shape& shape, const Shape& step_axes) {
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      is_step_.push_back(std::ranges::count(step_axes, axis) > 0);
      (is_step_.back() ? steps_ : rows_).push_back(shape[axis]);
      if (shape[axis] != 1) trailing_rows_ = is_step_.back() ? 1 : trailing_rows_ * shape[axis];
    }
  }

  int64_t rows() const { return NumElements(rows_); }
  int64_t steps() const { return NumElements(steps_); }
  bool columns() const { return trailing_rows_ >= kLeastColumns; }

  Index At(Terms& terms, TermId row, TermId step) const {
    const Index parts[] = {terms.Unflatten(row, rows_), terms.Unflatten(step, steps_)};
    size_t next[] = {0, 0};
    Index index;
    for (bool is_step : is_step_) index.push_back(parts[is_step][next[is_step]++]);
    return index;
  }
  Index AtVariables(Terms& terms) const {
    const TermId row = terms.Var(kRow, rows());
    return At(terms, row, terms.Var(kStep, steps()));
  }

 private:
  // With fewer neighbouring results than this, threads are better spread along the reduced axes.
  static constexpr int64_t kLeastColumns = 16;

  std::vector<bool> is_step_;
  Shape rows_, steps_;
  int64_t trailing_rows_ = 1;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_LOWERING_AXIS_SPLIT_H_
