// Finds the operands of a map that lie in memory along another axis than its result.

#ifndef LOCKSTEP_COMPILER_CODEGEN_TRANSPOSE_H_
#define LOCKSTEP_COMPILER_CODEGEN_TRANSPOSE_H_

#include <optional>
#include <vector>

#include "compiler/codegen/spec.h"

namespace lockstep {

// The map's rows, seen as matrices of `height` by `width`. Neighbours down a column are neighbours
// in the memory of each of `loads`.
struct Transpose {
  int64_t height = 0, width = 0;
  std::vector<TermId> loads;
};

// Nothing, unless the nest is a map and its matrices have at least this many elements.
std::optional<Transpose> FindTranspose(const KernelSpec& spec, int64_t least_elements);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_CODEGEN_TRANSPOSE_H_
