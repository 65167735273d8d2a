// Finds the operands of a step among a draft's values, or makes new inputs and constants for them.
// When the profile allows none that fits, the builder gets an error and the step is taken back.

#ifndef LOCKSTEP_HARNESS_GENERATOR_OPERANDS_H_
#define LOCKSTEP_HARNESS_GENERATOR_OPERANDS_H_

#include "harness/generator/draft.h"
#include "harness/generator/shapes.h"

namespace lockstep {

struct Need {
  Accepts accepts = Accepts::kAny;
  int min_rank = 0;
  int max_rank = kMaxGeneratedRank;
  bool writable = false;
};

// One of the case's own dtypes if one is accepted, and otherwise any that is allowed.
DType UsualDType(Draft& d, Accepts accepts);
// Any allowed dtype, with a leaning to the case's own.
DType OtherDType(Draft& d);
Shape UsualShape(Draft& d, int min_rank = 0, int max_rank = kMaxGeneratedRank);
Fill UsualFill(Draft& d);

// A new input, which may be strided.
Expr NewInput(Draft& d, Tensor value);
// A new input or, unless it must be `writable`, now and then a constant.
Expr NewLeaf(Draft& d, const TensorType& type, Fill fill, bool writable = false);
// A constant of rank 0.
Expr NewScalar(Draft& d, DType dtype);

// A value that meets the need.
Expr Take(Draft& d, const Need& need);
// Like Take, but more often than not a new input that is full of edge values.
Expr TakeEdgy(Draft& d, const Need& need);
// A value of exactly this type.
Expr TakeExactly(Draft& d, const TensorType& type);
// A value that broadcasts to this type.
Expr TakeWithin(Draft& d, const TensorType& type);
// A value of the dtype of `x` whose shape and that of `x` broadcast together.
Expr TakePartner(Draft& d, Expr x);
// Indices into an axis of `size` elements.
struct IndexUse {  // These bind only portable graphs.
  bool may_be_negative = true;
  int apart_along = -1;  // They should differ along this axis.
};
Expr TakeIndices(Draft& d, const Shape& shape, int64_t size, IndexUse use = {});
// The seed of a random draw, mostly the same one throughout a graph.
Expr TakeSeed(Draft& d);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_GENERATOR_OPERANDS_H_
