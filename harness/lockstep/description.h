// What Lockstep's own compiler says of itself.

#ifndef LOCKSTEP_HARNESS_LOCKSTEP_DESCRIPTION_H_
#define LOCKSTEP_HARNESS_LOCKSTEP_DESCRIPTION_H_

#include "harness/target/description.h"

namespace lockstep {

Description DescribeLockstep();

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_LOCKSTEP_DESCRIPTION_H_
