// The features that one case may use. Leaving some out of each case lets the rest meet more often
// than they would in an even mix (swarm testing).

#ifndef LOCKSTEP_HARNESS_GENERATOR_PROFILE_H_
#define LOCKSTEP_HARNESS_GENERATOR_PROFILE_H_

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "harness/generator/generator.h"

namespace lockstep {

struct Profile {
  // What the user allows. Nothing in a graph falls outside these.
  absl::flat_hash_set<const OpDef*> allowed_ops;
  std::vector<DType> allowed_dtypes;

  bool portable = false;
  bool large = false;

  // What this case leans to.
  std::vector<DType> dtypes;
  Shape shape;  // Inputs often have it, so that separate branches can join.
  bool training = false;
  bool edge_values = false;
  bool empty_tensors = false;
  bool high_ranks = false;
  bool square_shapes = false;
  bool strided_inputs = false;
  bool tensor_constants = false;
  bool dead_code = false;
  bool extra_outputs = false;

  // No tensor has more.
  int64_t most_elements() const { return large ? 140'000 : 4500; }
  bool Allows(const OpDef& op) const { return allowed_ops.contains(&op); }
  bool Allows(DType dtype) const { return std::ranges::count(allowed_dtypes, dtype) > 0; }
};

Profile RandomProfile(Choices& choices, const GeneratorOptions& options);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_GENERATOR_PROFILE_H_
