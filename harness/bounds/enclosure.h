// A tensor whose elements are each known within a radius, and the primitive ops on such tensors.

#ifndef LOCKSTEP_HARNESS_BOUNDS_ENCLOSURE_H_
#define LOCKSTEP_HARNESS_BOUNDS_ENCLOSURE_H_

#include <vector>

#include "compiler/ir/graph.h"
#include "harness/bounds/ball.h"

namespace lockstep {

struct Enclosure {
  Tensor mid;     // f64 in place of any float dtype. Integers keep theirs, and are exact or open.
  Tensor radius;  // f64.

  // Exactly this value.
  static Enclosure Of(const Tensor& value);
  // Exact zeros.
  static Enclosure Zeros(const TensorType& type);

  // For floats.
  Ball at(int64_t i) const { return {mid.data<double>()[i], radius_at(i)}; }
  void set(int64_t i, Ball ball) {
    mid.mutable_data<double>()[i] = ball.mid;
    set_radius(i, ball.radius);
  }
  double radius_at(int64_t i) const { return radius.data<double>()[i]; }
  void set_radius(int64_t i, double value) { radius.mutable_data<double>()[i] = value; }
};

// What a graph does that has no one right outcome.
struct Hazards {
  bool division = false;  // Of integers, by 0 or of the lowest by -1.
  bool index = false;     // Out of range, or open.
  // Some result is only a convention: signed integers wrap, and NaN spreads step by step.
  bool convention = false;
  bool race = false;  // A scatter writes several values to one place.
};

// Calls visit(the positions of a row's elements, from the least to the greatest) for each row.
template <typename Visit>
void ForEachSortedRow(const Tensor& ranks, int axis, Visit visit) {
  const int64_t inner = NumElements(ranks.shape(), axis + 1), size = ranks.shape()[axis];
  Shape order(size);
  for (int64_t row = 0; row * size < ranks.elements(); ++row) {
    for (int64_t k = 0; k < size; ++k) {
      const int64_t i = (row / inner * size + k) * inner + row % inner;
      order[ranks.AsInt(i)] = i;
    }
    visit(order);
  }
}

// For any primitive but a leaf, a write or a random draw. `format` in `rules` is the most that the
// node's own dtype is trusted with.
Enclosure EnclosePrimitive(const Graph& graph, const Node& node, std::vector<Enclosure> in,
                           Rules rules, Hazards& hazards);

// The CPU's instructions for bf16 products take a denormal for zero, and flush a denormal result.
// How much that can change each element, or no tensor if it changes none.
Tensor FlushedAway(const Tensor& a, const Tensor& b, const Tensor& product, const Format& format);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BOUNDS_ENCLOSURE_H_
