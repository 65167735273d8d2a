// The messages of the adapter protocol, which docs/adapters.md describes. Reading one that lacks a
// field, or has one of the wrong type, throws nlohmann::json::exception.

#ifndef LOCKSTEP_HARNESS_ADAPTERS_PROTOCOL_H_
#define LOCKSTEP_HARNESS_ADAPTERS_PROTOCOL_H_

#include <nlohmann/json_fwd.hpp>

#include "harness/target/outside.h"

namespace lockstep {

inline constexpr int kAdapterProtocol = 1;

absl::StatusOr<Capabilities> ReadHello(const nlohmann::json& reply);

// Unimplemented if the graph has something that the adapter does not take.
absl::StatusOr<nlohmann::json> WriteCaseMessage(const Graph& graph,
                                                const std::vector<Tensor>& inputs,
                                                const Capabilities& capabilities);

// The outcome of one case.
absl::StatusOr<Observation> ReadResult(const nlohmann::json& result, const Graph& graph);

// "error: " and the first line of `message`, without the names, numbers and paths of one case.
std::string ErrorSignature(absl::string_view message);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ADAPTERS_PROTOCOL_H_
