// Lines of JSON to and from an adapter's process, which is started when it is needed and replaced
// when it crashes or hangs.

#ifndef LOCKSTEP_HARNESS_ADAPTERS_CONNECTION_H_
#define LOCKSTEP_HARNESS_ADAPTERS_CONNECTION_H_

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "compiler/base/files.h"
#include "compiler/process/child.h"

namespace lockstep {

class Connection {
 public:
  // `log_folder` takes the process's stderr, and must outlive this.
  Connection(std::vector<std::string> command, Environment environment, std::string log_folder,
             std::function<bool()> should_stop);
  ~Connection();

  // Gives `request` an id, and returns the reply with that id. Other output is ignored.
  // Aborted if the process ends, with how; DeadlineExceeded; or Cancelled.
  absl::StatusOr<nlohmann::json> Ask(nlohmann::json request, double timeout_seconds);

  // Whether this process, and not one that it was forked from, has an adapter.
  bool running() const;
  void Stop();
  // The end of what the adapter has written to stderr since the last request.
  std::string LastWords() const;

 private:
  absl::Status Start();
  std::string LogFile() const;
  std::optional<nlohmann::json> TakeReply();

  const std::vector<std::string> command_;
  const Environment environment_;
  const std::string log_folder_;
  const std::function<bool()> should_stop_;
  std::unique_ptr<Child> child_;
  pid_t owner_ = 0;
  int64_t id_ = 0;
  std::string received_;
  size_t searched_ = 0;  // So much of `received_` has no line break.
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ADAPTERS_CONNECTION_H_
