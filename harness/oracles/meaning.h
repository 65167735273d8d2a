// What a graph means on an outside target, in ops that the judge can evaluate.

#ifndef LOCKSTEP_HARNESS_ORACLES_MEANING_H_
#define LOCKSTEP_HARNESS_ORACLES_MEANING_H_

#include "harness/oracles/judge.h"

namespace lockstep {

// Random draws are the target's own. ONNX nodes that are kept as they were written count as what
// they translate to; those with no translation are run on the target's plainest form.
absl::StatusOr<Judge> JudgeFor(const Graph& graph, Target& target, const Settings& settings);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_MEANING_H_
