// For tests: the promise of export.h, checked on one graph.

#ifndef LOCKSTEP_COMPILER_ONNX_ROUND_TRIP_H_
#define LOCKSTEP_COMPILER_ONNX_ROUND_TRIP_H_

#include "compiler/ir/graph.h"

namespace lockstep {

// Exports the graph, imports the model, and compares the two on the inputs' `data` with the
// reference. Unimplemented if export refuses the graph, and Internal if anything else goes wrong.
absl::Status CheckRoundTrip(const Graph& graph);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_ONNX_ROUND_TRIP_H_
