// Long-lived child processes that each answer one request at a time. One that crashes, hangs or
// answers garbage costs only the request that it had, and is replaced.

#ifndef LOCKSTEP_COMPILER_PROCESS_POOL_H_
#define LOCKSTEP_COMPILER_PROCESS_POOL_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "compiler/process/child.h"

namespace lockstep {

// The child's side: answers requests on `socket` until the parent closes it.
void Serve(int socket, const std::function<std::string(const std::string&)>& answer);

class ProcessPool {
 public:
  struct Reply {
    int64_t tag;
    // Aborted after a crash, with how the process ended as the message. DeadlineExceeded after a
    // hang, ResourceExhausted above the memory limit, DataLoss after garbage, and Unavailable if no
    // process could be started.
    absl::StatusOr<std::string> answer;
  };

  // Children are started by `start` when there is work for them, up to `size`. A busy child and its
  // descendants may keep `memory_bytes` resident; 0 is no limit.
  ProcessPool(int size, std::function<absl::StatusOr<Child>()> start, int64_t memory_bytes = 0)
      : size_(size), start_(std::move(start)), memory_bytes_(memory_bytes) {}

  void Submit(int64_t tag, absl::string_view request, double timeout_seconds);
  // Some submitted request's reply, or nothing if none comes in time.
  std::optional<Reply> Next(double wait_seconds);
  // The answers, in the order of the requests. Nothing else may be pending.
  std::vector<absl::StatusOr<std::string>> Map(const std::vector<std::string>& requests,
                                               double timeout_seconds);

  int size() const { return size_; }
  std::vector<pid_t> pids() const;

 private:
  struct Request {
    int64_t tag;
    std::string unsent;
    double timeout_seconds;
  };
  struct Worker {
    Child child;
    std::optional<Request> request;
    double deadline = 0;
    double weighed_at = Now();
    std::string received;
  };

  std::optional<Reply> Dispatch();
  absl::StatusOr<std::optional<std::string>> Exchange(Worker& worker) const;

  int size_;
  std::function<absl::StatusOr<Child>()> start_;
  int64_t memory_bytes_;
  std::deque<Request> waiting_;
  std::list<Worker> workers_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_PROCESS_POOL_H_
