// Plain float arithmetic on whole tensors, fast enough for real models. Results are the same on
// every machine.

#ifndef LOCKSTEP_HARNESS_BOUNDS_GEMM_H_
#define LOCKSTEP_HARNESS_BOUNDS_GEMM_H_

#include "compiler/ir/tensor.h"

namespace lockstep {

// The batched matrix product of two f32 or two f64 tensors. Each sum runs in order from its term
// `first` to the end, and then over the terms before that one.
Tensor MultiplyFloats(const Tensor& a, const Tensor& b, const Shape& result, int64_t first = 0);

// The absolute values of an f64 tensor.
Tensor Magnitudes(const Tensor& x);

// As the op `cast` does it.
Tensor Converted(const Tensor& x, DType dtype);

// For each element of `to`, the position of the element of `from` that is broadcast to it.
Tensor BroadcastSources(const Shape& from, const Shape& to);
// The same for whole matrices.
Tensor MatrixSources(const Shape& from, const Shape& to);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BOUNDS_GEMM_H_
