// A fuzzer's bytes as a case. Any bytes give a valid one, and fewer or smaller bytes a simpler one.

#ifndef LOCKSTEP_HARNESS_ORACLES_FROM_BYTES_H_
#define LOCKSTEP_HARNESS_ORACLES_FROM_BYTES_H_

#include "harness/target/target.h"

namespace lockstep {

// The first byte picks an oracle that needs no other process, the next two its random choices, and
// the rest make the graph.
Case CaseFromBytes(absl::string_view bytes, const Target& target);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_FROM_BYTES_H_
