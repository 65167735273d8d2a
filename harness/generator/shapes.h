// Random sizes, shapes and layouts. Sizes favour 1, odd numbers, and either side of powers of two.

#ifndef LOCKSTEP_HARNESS_GENERATOR_SHAPES_H_
#define LOCKSTEP_HARNESS_GENERATOR_SHAPES_H_

#include "compiler/ir/type.h"
#include "harness/generator/choices.h"

namespace lockstep {

inline constexpr int kMaxGeneratedRank = 8;

// From 1 to 65, and mostly below 9.
int64_t RandomSize(Choices& choices);

// From 130 to 1100: more than two waves of any GPU.
int64_t LongSize(Choices& choices);

// Of at most a few hundred elements, and not empty. A square one has the same size on every axis.
Shape RandomShape(Choices& choices, int rank, bool square = false);
// Up to 70,000 elements, with sizes at or beside powers of two.
Shape LargeShape(Choices& choices, int rank);

// Another shape with as many elements.
Shape RandomReshape(Choices& choices, const Shape& shape);

// A shape that broadcasts to `shape`.
Shape NarrowerShape(Choices& choices, Shape shape);

// Any of them, the identity too.
Shape RandomPermutation(Choices& choices, int rank);

// A sorted set of axes; now and then all of them, or none.
Shape RandomAxes(Choices& choices, int rank);

// Strides that do not overlap: the axes in any order, perhaps with gaps.
Shape RandomStrides(Choices& choices, const Shape& shape);

// A divisor of `n`, or 1 if that is 0.
int64_t RandomDivisor(Choices& choices, int64_t n);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_GENERATOR_SHAPES_H_
