// An adapter's process, and the requests that are the same for every kind of graph.

#ifndef LOCKSTEP_HARNESS_ADAPTERS_ADAPTER_H_
#define LOCKSTEP_HARNESS_ADAPTERS_ADAPTER_H_

#include <string>
#include <vector>

#include "harness/adapters/adapter_target.h"
#include "harness/adapters/connection.h"
#include "harness/adapters/protocol.h"

namespace lockstep {

class Adapter {
 public:
  Adapter(Launch launch, TemporaryFolder scratch, AdapterOptions options);

  // Starts the process if there is none, and returns its reply to `hello`. A user's program replies
  // when it has something to show, so there is no time limit, and its end is an Aborted error.
  absl::StatusOr<nlohmann::json> Greet();
  // A compiler's first use can take far longer than any case may, and can find the machine wanting.
  absl::Status Prepare(const Settings& settings);

  // Appends them to the file, unless that is "". Without a list, it asks for that of the last run.
  absl::Status LogSwitches(const std::string& path, nlohmann::json listed,
                           const Settings& settings);
  absl::StatusOr<std::string> AskForIr(nlohmann::json request);
  absl::StatusOr<Script> AskForScript(nlohmann::json request, const Settings& settings,
                                      int64_t input_bytes);

  Connection& connection() { return connection_; }
  const Hello& hello() const { return hello_; }
  const AdapterOptions& options() const { return options_; }

  int64_t runs = 0;  // Of the present process.

 private:
  const TemporaryFolder scratch_;
  const AdapterOptions options_;
  const bool is_program_;
  Connection connection_;
  Hello hello_;
  std::vector<Settings> prepared_;  // In the present process.
};

// The error that a reply ends the command with, if it has one.
absl::Status Complaint(const nlohmann::json& reply);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ADAPTERS_ADAPTER_H_
