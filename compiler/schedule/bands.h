// Lets a kernel that reduces along rows also start a reduction down the columns, so that the tensor
// is read once. The gradient of a layer norm needs both.
//
// The rows are taken in bands of a power of two, and each band's column is a subtree of the one
// fixed tree. The kernel that reduced the columns is left to combine the bands.

#ifndef LOCKSTEP_COMPILER_SCHEDULE_BANDS_H_
#define LOCKSTEP_COMPILER_SCHEDULE_BANDS_H_

#include "compiler/gate/context.h"
#include "compiler/lowering/plan.h"

namespace lockstep {

void FuseBands(Plan& plan, Gate& gate, const Config& config);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_SCHEDULE_BANDS_H_
