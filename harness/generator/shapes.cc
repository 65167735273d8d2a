#include "harness/generator/shapes.h"

#include <algorithm>

#include "compiler/ir/expr.h"

namespace lockstep {
namespace {

constexpr int64_t kMaxShapeElements = 200;

}  // namespace

int64_t RandomSize(Choices& choices) {
  if (choices.OneIn(7)) return choices.Pick({9, 12, 15, 16, 17, 18, 31, 32, 33, 63, 64, 65});
  return choices.Pick({2, 3, 4, 1, 5, 2, 3, 4, 6, 7, 8});
}

int64_t LongSize(Choices& choices) {
  if (choices.OneIn(2)) return choices.Between(130, choices.OneIn(3) ? 1100 : 400);
  return choices.Pick(
      {130, 191, 192, 193, 255, 256, 257, 300, 511, 512, 513, 1023, 1024, 1025, 1100});
}

Shape RandomShape(Choices& choices, int rank, bool square) {
  Shape shape(rank, 1);
  if (square) {
    int64_t size = std::max<int64_t>(RandomSize(choices), 2);
    while (size > 2 && NumElements(Shape(rank, size)) > kMaxShapeElements * 3 / 2)
      size = size * 2 / 3;
    return Shape(rank, size);
  }
  for (int64_t axis : RandomPermutation(choices, rank)) {
    const int64_t size = rank > 4 ? choices.Pick({2, 1, 3, 2}) : RandomSize(choices);
    shape[axis] = std::min(size, kMaxShapeElements / NumElements(shape));
  }
  return shape;
}

Shape LargeShape(Choices& choices, int rank) {
  Shape shape(rank, 1);
  int64_t bits = choices.Between(11, 16);
  int axes_left = rank;
  for (int64_t axis : RandomPermutation(choices, rank)) {
    const bool takes_most = --axes_left == 0 || choices.OneIn(3);
    const int64_t own =
        takes_most ? bits - (axes_left > 0 && bits > 0) : choices.Between(bits / 4, (bits + 1) / 2);
    bits -= own;
    const int64_t power = int64_t{1} << own, off = choices.Pick<int64_t>({1, 0, -1, 3, -power / 4});
    shape[axis] = own < 4 ? power - (own > 1 && off != 0) : power + std::min(off, power / 32 + 1);
  }
  return shape;
}

Shape RandomReshape(Choices& choices, const Shape& shape) {
  Shape result = shape;
  const int rank = static_cast<int>(shape.size());
  const int64_t way = choices.Below(4);
  if (way == 0 && rank >= 2) {
    const int64_t axis = choices.Below(rank - 1);
    result[axis] *= result[axis + 1];
    result.erase(result.begin() + axis + 1);
  } else if (way == 1 && rank >= 1) {
    const int64_t axis = choices.Below(rank), outer = RandomDivisor(choices, shape[axis]);
    result[axis] /= outer;
    result.insert(result.begin() + axis, outer);
  } else if (way == 2 && choices.OneIn(2)) {
    std::erase(result, 1);
    if (result == shape) result.insert(result.begin() + choices.Below(rank + 1), 1);
  } else {
    // Sizes that cut across the old ones make for divisions and remainders in the index.
    result = {NumElements(shape)};
    for (int64_t cuts = choices.Pick({1, 0, 1, 2, 3}); cuts > 0; --cuts) {
      result.push_back(RandomDivisor(choices, result[0]));
      result[0] /= result.back();
    }
  }
  return result;
}

Shape NarrowerShape(Choices& choices, Shape shape) {
  if (choices.OneIn(2))
    shape.erase(shape.begin(), shape.begin() + choices.Below(std::ssize(shape) + 1));
  for (int64_t& size : shape) {
    if (choices.OneIn(3)) size = 1;
  }
  return shape;
}

Shape RandomPermutation(Choices& choices, int rank) {
  Shape perm = AxisRange(0, rank);
  for (int i = 0; i + 1 < rank; ++i) std::swap(perm[i], perm[choices.Between(i, rank - 1)]);
  return perm;
}

Shape RandomAxes(Choices& choices, int rank) {
  if (rank == 0) return {};
  if (!choices.OneIn(3)) return {rank - 1 - choices.Below(rank)};
  const bool all = choices.OneIn(3);
  Shape axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (all || !choices.OneIn(3)) axes.push_back(axis);
  }
  return axes;
}

Shape RandomStrides(Choices& choices, const Shape& shape) {
  Shape strides(shape.size());
  int64_t stride = choices.OneIn(4) ? 2 : 1;
  for (int64_t axis : RandomPermutation(choices, static_cast<int>(shape.size()))) {
    strides[axis] = stride;
    stride = stride * std::max<int64_t>(shape[axis], 1) + choices.Pick({0, 0, 0, 1, 2, 4});
  }
  return strides;
}

int64_t RandomDivisor(Choices& choices, int64_t n) {
  Shape divisors;
  for (int64_t d = 2; d * d <= n; ++d) {
    if (n % d == 0) divisors.insert(divisors.end(), {d, n / d});
  }
  if (divisors.empty() || choices.OneIn(5)) return choices.OneIn(2) ? std::max<int64_t>(n, 1) : 1;
  return choices.Pick(divisors);
}

}  // namespace lockstep
