// The request `generate` of the adapter protocol.

#ifndef LOCKSTEP_HARNESS_ADAPTERS_GENERATED_H_
#define LOCKSTEP_HARNESS_ADAPTERS_GENERATED_H_

#include "harness/adapters/adapter.h"

namespace lockstep {

// An open graph, or an ONNX model with its nodes as they are.
absl::StatusOr<Case> AskForCase(Adapter& adapter, const GenerateRequest& request);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ADAPTERS_GENERATED_H_
