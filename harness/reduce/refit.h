// Carries a change of type through a graph.

#ifndef LOCKSTEP_HARNESS_REDUCE_REFIT_H_
#define LOCKSTEP_HARNESS_REDUCE_REFIT_H_

#include <optional>

#include "harness/reduce/excise.h"
#include "harness/reduce/subject.h"

namespace lockstep {

// Gives a leaf another type, and values as near to its own as that allows. A smaller shape keeps
// the first elements along each axis, or the last.
void Retype(Node& leaf, const TensorType& type, bool keep_last = false);

// Infers the types in `edited` again, and then does as Excise. Where a node's operands changed, its
// attributes are adjusted to them, and so are the leaves that only it uses. Empty if that is not
// enough, or if the operands of a foreign op would change type.
std::optional<Case> Refit(const Subject& subject, Graph edited, const Excision& excision = {});

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REDUCE_REFIT_H_
