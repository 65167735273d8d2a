// The messages of the adapter protocol, which docs/adapters.md describes. Reading one that lacks a
// field, or has one of the wrong type, throws nlohmann::json::exception.

#ifndef LOCKSTEP_HARNESS_ADAPTERS_PROTOCOL_H_
#define LOCKSTEP_HARNESS_ADAPTERS_PROTOCOL_H_

#include <nlohmann/json_fwd.hpp>

#include "harness/adapters/switches.h"
#include "harness/target/target.h"

namespace lockstep {

inline constexpr int kAdapterProtocol = 1;

// What a case may give a setting, besides its default, without the user's consent.
struct CaseValues {
  bool any = false;
  std::vector<std::string> listed;
};

struct Hello {
  Description description;
  int batch = 1;
  bool takes_open_graphs = false, judges_any_graph = false, simplifies = false;
  std::map<std::string, CaseValues> case_values;  // For the settings that declare them.
  SwitchAnatomy anatomy;
};

absl::StatusOr<Hello> ReadHello(const nlohmann::json& reply);

nlohmann::json TensorMessage(const Tensor& tensor);
nlohmann::json TypeMessage(const TensorType& type);
absl::StatusOr<Tensor> ReadTensor(const nlohmann::json& message);

// Unimplemented if the graph has something that the adapter does not take.
absl::StatusOr<nlohmann::json> WriteCaseMessage(const Graph& graph,
                                                const std::vector<Tensor>& inputs,
                                                const Description& description);

// The outcome of one case.
absl::StatusOr<Observation> ReadResult(const nlohmann::json& result, const Graph& graph);

// Its failure has the first line of `message`, without the names, numbers and paths of one case.
Observation ErrorWith(const std::string& message);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ADAPTERS_PROTOCOL_H_
