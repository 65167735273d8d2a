#include "compiler/process/pool.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "compiler/process/frame.h"
#include "compiler/process/memory.h"

namespace lockstep {
namespace {

constexpr double kWeighingSeconds = 0.1;

// Appends what has arrived. Returns false once the other side is gone.
bool ReceiveSome(int socket, std::string& buffer) {
  char chunk[1 << 16];
  const ssize_t count = read(socket, chunk, sizeof chunk);
  if (count > 0) buffer.append(chunk, count);
  return count > 0 || (count < 0 && (errno == EINTR || errno == EAGAIN));
}

bool SendSome(int socket, std::string& unsent) {
  const ssize_t count = send(socket, unsent.data(), unsent.size(), MSG_NOSIGNAL);
  if (count > 0) unsent.erase(0, count);
  return count >= 0 || errno == EINTR || errno == EAGAIN;
}

}  // namespace

void Serve(int socket, const std::function<std::string(const std::string&)>& answer) {
  for (std::string received; ReceiveSome(socket, received);) {
    const absl::StatusOr<std::optional<std::string>> request = TakeFrame(received);
    if (!request.ok()) return;
    if (!request->has_value()) continue;
    for (std::string unsent = Frame(answer(**request)); !unsent.empty();) {
      if (!SendSome(socket, unsent)) return;
    }
  }
}

void ProcessPool::Submit(int64_t tag, absl::string_view request, double timeout_seconds) {
  waiting_.push_back({tag, Frame(request), timeout_seconds});
}

std::optional<ProcessPool::Reply> ProcessPool::Dispatch() {
  while (!waiting_.empty()) {
    // A child that died while idle is not the next request's fault.
    workers_.remove_if([](const Worker& w) { return !w.request && w.child.Ended(); });
    auto idle =
        std::find_if(workers_.begin(), workers_.end(), [](const Worker& w) { return !w.request; });
    if (idle == workers_.end() && std::ssize(workers_) >= size_) break;
    Request request = std::move(waiting_.front());
    waiting_.pop_front();
    if (idle == workers_.end()) {
      absl::StatusOr<Child> child = start_();
      if (!child.ok()) return Reply{request.tag, child.status()};
      idle = workers_.insert(idle, Worker{*std::move(child)});
    }
    idle->deadline = Now() + request.timeout_seconds;
    idle->request = std::move(request);
  }
  return std::nullopt;
}

absl::StatusOr<std::optional<std::string>> ProcessPool::Exchange(Worker& worker) const {
  std::string& unsent = worker.request->unsent;
  const int socket = worker.child.socket();
  const size_t before = worker.received.size();
  const bool open =
      (unsent.empty() || SendSome(socket, unsent)) && ReceiveSome(socket, worker.received);
  LS_ASSIGN_OR_RETURN(std::optional<std::string> answer, TakeFrame(worker.received));
  if (answer && !worker.received.empty()) return absl::DataLossError("answered garbage");
  // An answer is weighed too, or a quick request would escape and the next one take the blame.
  if (memory_bytes_ > 0 && (answer || Now() - worker.weighed_at >= kWeighingSeconds)) {
    if (TreeHoldsMoreThan(worker.child.pid(), memory_bytes_))
      return absl::ResourceExhaustedError(
          absl::StrCat("more than ", memory_bytes_ >> 20, " MiB resident"));
    worker.weighed_at = Now();
  }
  if (answer) return answer;
  if (!open) return absl::AbortedError(DescribeEnd(worker.child.Stop()));
  if (Now() > worker.deadline && worker.received.size() == before) {
    return absl::DeadlineExceededError(
        absl::StrCat("no answer in ", worker.request->timeout_seconds, " s"));
  }
  return std::nullopt;
}

std::optional<ProcessPool::Reply> ProcessPool::Next(double wait_seconds) {
  const double give_up = Now() + wait_seconds;
  while (true) {
    if (std::optional<Reply> failed = Dispatch()) return failed;
    std::vector<pollfd> busy;
    double wake = give_up;
    for (auto worker = workers_.begin(); worker != workers_.end(); ++worker) {
      if (!worker->request) continue;
      absl::StatusOr<std::optional<std::string>> answer = Exchange(*worker);
      const int64_t tag = worker->request->tag;
      if (!answer.ok()) {
        workers_.erase(worker);
        return Reply{tag, answer.status()};
      }
      if (answer->has_value()) {
        worker->request.reset();
        return Reply{tag, **std::move(answer)};
      }
      busy.push_back(
          {worker->child.socket(),
           static_cast<short>(worker->request->unsent.empty() ? POLLIN : POLLIN | POLLOUT)});
      wake = std::min(wake, worker->deadline);
      if (memory_bytes_ > 0) wake = std::min(wake, worker->weighed_at + kWeighingSeconds);
    }
    if (busy.empty() || Now() >= give_up) return std::nullopt;
    poll(busy.data(), busy.size(), static_cast<int>(std::clamp(wake - Now(), 0.001, 1.0) * 1000));
  }
}

std::vector<absl::StatusOr<std::string>> ProcessPool::Map(const std::vector<std::string>& requests,
                                                          double timeout_seconds) {
  for (int i = 0; i < std::ssize(requests); ++i) Submit(i, requests[i], timeout_seconds);
  std::vector<absl::StatusOr<std::string>> answers(requests.size());
  for (size_t done = 0; done < requests.size();) {
    std::optional<Reply> reply = Next(1);
    if (!reply) continue;
    answers[reply->tag] = std::move(reply->answer);
    ++done;
  }
  return answers;
}

std::vector<pid_t> ProcessPool::pids() const {
  std::vector<pid_t> pids;
  for (const Worker& worker : workers_) pids.push_back(worker.child.pid());
  return pids;
}

}  // namespace lockstep
