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
  // For a process that is prepared. What earlier requests have leaked is not this one's fault, so
  // one that passes the memory limit after others is made again in a new process.
  absl::StatusOr<nlohmann::json> Ask(const nlohmann::json& request, const Settings& settings,
                                     double seconds, int64_t reply_bytes = 0);

  // Appends them to the file, unless that is "". Without a list, it asks for that of the last run.
  absl::Status LogSwitches(const std::string& path, nlohmann::json listed,
                           const Settings& settings);
  absl::StatusOr<std::string> AskForIr(const nlohmann::json& request);
  absl::StatusOr<Script> AskForScript(const nlohmann::json& request, const Settings& settings,
                                      int64_t input_bytes);

  Connection& connection() { return connection_; }
  const Hello& hello() const { return hello_; }
  const AdapterOptions& options() const { return options_; }
  // The limit for which the last request was made again, or "".
  const std::string& repeated_for() const { return repeated_for_; }

 private:
  const TemporaryFolder scratch_;
  const AdapterOptions options_;
  const bool is_program_;
  Connection connection_;
  Hello hello_;
  std::vector<Settings> prepared_;  // In the present process.
  bool used_ = false;               // The present process has been asked something.
  std::string repeated_for_;
};

// The counter that tells the user of a restart which was no case's fault.
std::string RestartNote(const std::string& limit);

// The error that a reply ends the command with, if it has one.
absl::Status Complaint(const nlohmann::json& reply);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ADAPTERS_ADAPTER_H_
