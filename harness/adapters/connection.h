// Lines of JSON to and from an adapter's process, which is started when it is needed and replaced
// when it crashes, hangs, floods its output or outgrows its memory. Nothing that it writes reaches
// the disk, and nothing that it starts outlives it.

#ifndef LOCKSTEP_HARNESS_ADAPTERS_CONNECTION_H_
#define LOCKSTEP_HARNESS_ADAPTERS_CONNECTION_H_

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "compiler/base/files.h"
#include "compiler/process/child.h"
#include "harness/adapters/keeper.h"

namespace lockstep {

struct Launch {
  std::vector<std::string> command;
  Environment environment;  // On top of this process's.
  // A user's program has exactly that environment, and keeps stdin, stdout and stderr the first
  // time that it is started. Any of its processes may answer, through the named pipes "requests",
  // "replies" and "output" in the connection's folder.
  bool is_program = false;
  bool output_to_stderr = false;
};

class Connection {
 public:
  // What one request may bring that is no reply, and what a reply may have beside its tensors.
  static constexpr int64_t kAllowanceBytes = int64_t{32} << 20;

  // `log_folder` takes a named pipe for the process's stderr, and must outlive this.
  // `memory_bytes` limits the resident memory of the process and its descendants, unless it is 0.
  Connection(Launch launch, std::string log_folder, std::function<bool()> should_stop,
             int64_t memory_bytes = 0);
  ~Connection();

  // Gives `request` an id, and returns the reply with that id. Other output is ignored.
  // `reply_bytes` is the size that the reply's tensors should have, before base64.
  // Aborted if the process ends, with how; DeadlineExceeded; ResourceExhausted above the memory
  // limit; DataLoss for a flood; or Cancelled. After any of these the process is gone.
  absl::StatusOr<nlohmann::json> Ask(nlohmann::json request, double timeout_seconds,
                                     int64_t reply_bytes = 0);

  // Whether this process, and not one that it was forked from, has an adapter.
  bool running() const;
  void Stop();
  int starts() const { return starts_; }
  // The end of what the adapter has written to stderr since the last request.
  std::string LastWords() const { return last_words_; }

 private:
  absl::Status Start();
  void SetUpFiles(int socket, const std::string& pipe) const;
  void ReadStderr();
  std::optional<nlohmann::json> TakeReply();
  absl::Status CheckForFlood(int64_t reply_bytes) const;
  absl::Status HowItEnded();
  std::string PipePath() const;

  const Launch launch_;
  const std::string log_folder_;
  const std::function<bool()> should_stop_;
  const int64_t memory_bytes_;
  std::unique_ptr<Keeper> keeper_;
  int stderr_ = -1, requests_ = -1, replies_ = -1;  // The last two only for a program.
  int starts_ = 0;
  pid_t owner_ = 0;
  int64_t id_ = 0;
  std::string received_;
  size_t searched_ = 0;  // So much of `received_` has no line break.
  std::string last_words_;
  // Within the current request.
  int64_t stray_bytes_ = 0, stderr_bytes_ = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ADAPTERS_CONNECTION_H_
