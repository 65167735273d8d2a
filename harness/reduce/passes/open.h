// The passes for open graphs. They know nothing of any op, so many of their candidates make no
// sense. The target tells that by running one uncompiled, which costs little beside a compile.

#ifndef LOCKSTEP_HARNESS_REDUCE_PASSES_OPEN_H_
#define LOCKSTEP_HARNESS_REDUCE_PASSES_OPEN_H_

#include <array>

#include "harness/reduce/passes.h"
#include "harness/reduce/reduce.h"

namespace lockstep {

using Evaluator = decltype(ReduceOptions::evaluate);

std::vector<Stage> OpenStages(const ReduceOptions& options);

// passes/open_steps.cc
std::optional<Case> OnlyOpenOutput(Case c, int output);
Moves ExciseSteps(const Evaluator& evaluate, const Subject& subject);
Moves DropOpenOutputs(const Subject& subject);
Moves BypassSteps(const Subject& subject);
Moves TargetsEdits(const ReduceOptions& options, const Subject& subject);
Moves DropTerms(const Subject& subject);

// passes/open_calls.cc
Moves DropCalls(const Subject& subject);
// Sizes become `to`, and with `in_steps` so do the numbers among the steps' arguments.
Moves ReplaceSizes(int64_t to, bool in_steps, const Subject& subject);
Moves HalveSizes(bool in_steps, const Subject& subject);
Moves DropAttributes(const Subject& subject);
Moves CountUp(const Subject& subject);
Moves InF32(const Subject& subject);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REDUCE_PASSES_OPEN_H_
