// The numbers in generated tensors, and a verdict on the numbers that a graph computes from them.

#ifndef LOCKSTEP_HARNESS_GENERATOR_VALUES_H_
#define LOCKSTEP_HARNESS_GENERATOR_VALUES_H_

#include "compiler/ir/tensor.h"
#include "harness/generator/choices.h"

namespace lockstep {

enum class Fill : uint8_t {
  kOrdinary,  // Floats in [-2, 2) that use every bit of precision; integers up to 20 either way.
  kTies,      // A handful of small integers.
  kPositive,
  kNegative,
  kNearOne,    // Long products of these stay finite.
  kWide,       // Floats of many magnitudes; integers of the whole range.
  kSprinkled,  // Ordinary, but for one or two edge values.
  kOneNan,     // Ordinary, but for one NaN.
  kEdges,      // About half are edge values.
};

// A zero of either sign, NaN, an infinity, a denormal, or a number at which something overflows.
Bits EdgeValue(Choices& choices, DType dtype);

// A number such as programs hold as a constant.
Bits PlainValue(Choices& choices, DType dtype);

// In [0, 1), with 53 random bits.
double UnitInterval(Choices& choices);

Tensor RandomTensor(Choices& choices, const TensorType& type, Fill fill);

// Positions along an axis of `size` elements. They repeat, and may be negative or out of range.
Tensor RandomIndices(Choices& choices, const TensorType& type, int64_t size);

// The same, all in range. Along the axis `apart`, if that is not -1, they differ as far as they
// can.
Tensor ValidIndices(Choices& choices, const TensorType& type, int64_t size, bool negative,
                    int apart);

enum class Health : uint8_t {
  kLively,
  kWorn,  // More than a quarter of its elements are NaN or infinite.
  kDull,  // Empty, or without a finite element, or several elements that are all the same.
};

Health HealthOf(const Tensor& tensor);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_GENERATOR_VALUES_H_
