// Where a planted fault strikes, found by compiling with it and without it. No verdict of a test
// goes into that, so it is ground truth for a bisection, which knows nothing of the fault.

#ifndef LOCKSTEP_HARNESS_LOCKSTEP_STRUCK_SITES_H_
#define LOCKSTEP_HARNESS_LOCKSTEP_STRUCK_SITES_H_

#include <string>
#include <vector>

#include "compiler/faults/fault.h"
#include "harness/bisect/bisection.h"
#include "harness/oracles/prober.h"

namespace lockstep {

// Whether the blame names the fault's pass, stage or setting.
bool NamesPass(const FaultInfo& fault, const Blame& blame);

// Whether it also names a site at which the fault strikes in its first bad run: allowing the site
// makes the IR differ from that of a compiler without the fault. For a fault in mandatory code or a
// setting, whether it names no site.
absl::StatusOr<bool> NamesSite(const FaultInfo& fault, const Case& failing, const Blame& blame,
                               Prober& prober);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_LOCKSTEP_STRUCK_SITES_H_
