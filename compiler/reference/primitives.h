// The reference's meaning of each primitive op, on whole tensors.

#ifndef LOCKSTEP_COMPILER_REFERENCE_PRIMITIVES_H_
#define LOCKSTEP_COMPILER_REFERENCE_PRIMITIVES_H_

#include <vector>

#include "compiler/ir/graph.h"

namespace lockstep {

// For any primitive but an input or a write.
Tensor EvaluatePrimitive(const Node& node, const std::vector<Tensor>& in);

Tensor BroadcastTo(const Tensor& x, const Shape& shape);

// What `base` holds after `values` are written to its view `view`.
Tensor WriteThroughView(const Node& view, const Tensor& base, const Tensor& values);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_REFERENCE_PRIMITIVES_H_
