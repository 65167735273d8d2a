// A plan as text, for people and for golden files. Nothing reads it back.

#ifndef LOCKSTEP_COMPILER_LOWERING_PRINT_PLAN_H_
#define LOCKSTEP_COMPILER_LOWERING_PRINT_PLAN_H_

#include <string>

#include "compiler/lowering/plan.h"

namespace lockstep {

std::string PrintPlan(const Plan& plan);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_LOWERING_PRINT_PLAN_H_
