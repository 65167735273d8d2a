// Random attributes, drawn from what an op declares. `rank` is that of its first operand.

#ifndef LOCKSTEP_HARNESS_GENERATOR_ATTRIBUTES_H_
#define LOCKSTEP_HARNESS_GENERATOR_ATTRIBUTES_H_

#include "compiler/ir/op.h"
#include "harness/generator/choices.h"

namespace lockstep {

// A value for each attribute that needs no knowledge of the op: all but lists, text, dtypes,
// streams and required integers.
Attrs RandomAttrs(Choices& choices, const OpDef& op, int rank);

// `attrs` with one attribute drawn again or nudged. The op may refuse the result.
Attrs Perturbed(Choices& choices, const OpDef& op, const Attrs& attrs, int rank);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_GENERATOR_ATTRIBUTES_H_
