// Works out what a program computes at a stage short of machine code, to find where it went wrong.

#ifndef LOCKSTEP_COMPILER_INTERPRET_H_
#define LOCKSTEP_COMPILER_INTERPRET_H_

#include <vector>

#include "compiler/lowering/plan.h"
#include "compiler/passes/split.h"

namespace lockstep {

// Both give the results in the order that Graphs describes.
absl::StatusOr<std::vector<Tensor>> InterpretGraphs(const Graphs& graphs,
                                                    const std::vector<Tensor>& inputs,
                                                    const OpRegistry& ops);

// Runs the steps one row at a time with the reference's arithmetic, each buffer in memory of its
// own. What a device might get away with under one launch configuration and not under another is an
// Internal error: an address out of range, a row that touches what another writes, and two live
// buffers in one place.
absl::StatusOr<std::vector<Tensor>> InterpretPlans(const std::vector<Plan>& plans,
                                                   const std::vector<Tensor>& inputs);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_INTERPRET_H_
