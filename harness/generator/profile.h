// The features that one case may use. Leaving some out of each case lets the rest meet more often
// than they would in an even mix (swarm testing).

#ifndef LOCKSTEP_HARNESS_GENERATOR_PROFILE_H_
#define LOCKSTEP_HARNESS_GENERATOR_PROFILE_H_

#include <vector>

#include "harness/generator/generator.h"

namespace lockstep {

struct Profile {
  // What the user allows. Nothing in a graph falls outside these.
  std::vector<bool> allowed_ops;  // By position in BuiltinOps().
  std::vector<DType> allowed_dtypes;

  bool portable = false;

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

  bool Allows(const OpDef& op) const;
  bool Allows(DType dtype) const;
};

Profile RandomProfile(Choices& choices, const GeneratorOptions& options);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_GENERATOR_PROFILE_H_
