#include "harness/adapters/connection.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "compiler/base/names.h"
#include "compiler/base/printable.h"

namespace lockstep {
namespace {

constexpr size_t kMostLastWords = 2000;
// Base64 makes 4 characters of 3 bytes, and some writers of JSON spell "/" with two.
constexpr int64_t kMostCharactersPerByte = 3;
// A parsed value takes many times the room of its text, and copying one recurses.
constexpr int kMostValues = 1 << 20, kMostDepth = 100;
// How many braces of a line may be tried as the start of a reply.
constexpr int kMostFalseStarts = 16;

// 'h' if `text` starts with the escape of a high surrogate, 'l' for a low one, and otherwise 0.
char SurrogateAt(absl::string_view text) {
  if (text.size() < 6 || !absl::StartsWith(text, "\\u") || absl::ascii_tolower(text[2]) != 'd')
    return 0;
  return absl::StrContains("89abAB", text[3]) ? 'h' : absl::ascii_isalpha(text[3]) ? 'l' : '\0';
}

// A compiler's message may hold any bytes. Adapters pass them on raw or, from Python, as lone
// surrogates, and JSON allows neither. This spells them out, within the strings of `text`.
std::string WithValidStrings(absl::string_view text) {
  std::string valid;
  for (bool quoted = false; !text.empty();) {
    size_t length = CharacterLength(text);
    if (quoted && (length == 0 || static_cast<unsigned char>(text[0]) < ' ')) {
      absl::StrAppend(&valid, length == 0 ? "\\\\x" : "\\u00",
                      absl::Hex(static_cast<unsigned char>(text[0]), absl::kZeroPad2));
      text.remove_prefix(1);
      continue;
    }
    if (text[0] == '"') quoted = !quoted;
    if (text[0] == '\\') length = 2;
    if (const char half = SurrogateAt(text); half == 'h' && SurrogateAt(text.substr(6)) == 'l') {
      length = 12;
    } else if (half != 0) {
      valid += '\\';
    }
    length = std::clamp<size_t>(length, 1, text.size());
    valid.append(text.data(), length);
    text.remove_prefix(length);
  }
  return valid;
}

bool IsModest(absl::string_view json) {
  int values = 0, depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    const bool opens = c == '[' || c == '{';
    depth += opens ? 1 : c == ']' || c == '}' ? -1 : 0;
    values += opens || c == ',' ? 1 : 0;
    if (depth > kMostDepth || values > kMostValues) return false;
  }
  return true;
}

std::optional<nlohmann::json> ReplyIn(absl::string_view line, int64_t id) {
  if (!absl::StrContains(line, "\"id\"")) return std::nullopt;
  // Stray output may lack a line break of its own.
  size_t start = line.find('{');
  for (int tries = 0; start != line.npos && tries < kMostFalseStarts;
       ++tries, start = line.find('{', start + 1)) {
    const absl::string_view text = line.substr(start);
    if (!IsModest(text)) continue;
    auto reply = nlohmann::json::parse(text.begin(), text.end(), nullptr, false);
    if (reply.is_discarded()) reply = nlohmann::json::parse(WithValidStrings(text), nullptr, false);
    if (reply.is_object() && reply.contains("id") && reply["id"] == id) return reply;
  }
  return std::nullopt;
}

// It has a name because a fork keeps no file open. Open for writing too, it never hangs up.
absl::StatusOr<int> OpenPipe(const std::string& path) {
  const int file = mkfifo(path.c_str(), 0600) == 0 || errno == EEXIST
                       ? open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)
                       : -1;
  if (file < 0)
    return Unavailable("cannot make a pipe in ", FolderOf(path), ": ", std::strerror(errno));
  return file;
}

std::string InMib(int64_t bytes) { return absl::StrCat(bytes >> 20, " MiB"); }

}  // namespace

Connection::Connection(Launch launch, std::string log_folder, std::function<bool()> should_stop,
                       int64_t memory_bytes)
    : launch_(std::move(launch)),
      log_folder_(std::move(log_folder)),
      should_stop_(std::move(should_stop)),
      memory_bytes_(memory_bytes) {}

Connection::~Connection() { Stop(); }

bool Connection::running() const { return keeper_ != nullptr && owner_ == getpid(); }

void Connection::Stop() {
  // A fork must not stop its parent's adapter.
  if (!running()) std::ignore = keeper_.release();
  keeper_.reset();
  if (stderr_ >= 0 && owner_ == getpid()) {
    for (const int file : {stderr_, requests_, replies_}) close(file);
    unlink(PipePath().c_str());
  }
  stderr_ = requests_ = replies_ = -1;
  std::string().swap(received_);
  searched_ = 0;
}

std::string Connection::PipePath() const {
  if (launch_.is_program) return log_folder_ + "/output";
  return absl::StrCat(log_folder_, "/stderr-", owner_, "-", reinterpret_cast<uintptr_t>(this));
}

void Connection::SetUpFiles(int socket, const std::string& pipe) const {
  if (!launch_.is_program) {
    dup2(socket, STDIN_FILENO);
    dup2(socket, STDOUT_FILENO);
    dup2(open(pipe.c_str(), O_WRONLY | O_CLOEXEC), STDERR_FILENO);
  } else if (starts_ > 1) {
    for (const int file : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
      dup2(open("/dev/null", O_RDWR | O_CLOEXEC), file);
  } else if (launch_.output_to_stderr) {
    dup2(STDERR_FILENO, STDOUT_FILENO);
  }
  close(socket);
}

absl::Status Connection::Start() {
  Stop();
  owner_ = getpid();
  ++starts_;
  const std::string pipe = PipePath();
  LS_ASSIGN_OR_RETURN(stderr_, OpenPipe(pipe));
  if (launch_.is_program) {
    LS_ASSIGN_OR_RETURN(requests_, OpenPipe(log_folder_ + "/requests"));
    LS_ASSIGN_OR_RETURN(replies_, OpenPipe(log_folder_ + "/replies"));
  }
  const pid_t group = getpgrp();
  std::vector<std::string> words = launch_.command;
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const auto become_adapter = [&](int socket) {
    const rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    SetUpFiles(socket, pipe);
    if (launch_.is_program) {
      // Only the foreground may read the terminal.
      if (isatty(STDIN_FILENO) != 0) setpgid(0, group);
      clearenv();
    }
    for (const auto& [name, value] : launch_.environment) setenv(name.c_str(), value.c_str(), 1);
    setenv("LOCKSTEP_JOB", absl::StrCat(owner_).c_str(), 1);
    execvp(arguments[0], arguments.data());
    perror(arguments[0]);
    _exit(127);
  };
  LS_ASSIGN_OR_RETURN(keeper_, Keeper::Start(become_adapter, memory_bytes_));
  return absl::OkStatus();
}

void Connection::ReadStderr() {
  // All that a pipe holds, even with pages of 64 KiB.
  char chunk[1 << 16];
  ssize_t count = sizeof chunk;
  for (int reads = 0; reads < 16 && count == sizeof chunk; ++reads) {
    count = read(stderr_, chunk, sizeof chunk);
    if (count <= 0) return;
    stderr_bytes_ += count;
    last_words_.append(chunk, count);
    last_words_.erase(0, last_words_.size() - std::min(last_words_.size(), kMostLastWords));
  }
}

std::optional<nlohmann::json> Connection::TakeReply() {
  std::optional<nlohmann::json> reply;
  size_t start = 0;
  for (size_t end; !reply && (end = received_.find('\n', searched_)) != std::string::npos;) {
    reply = ReplyIn(absl::string_view(received_).substr(start, end - start), id_);
    start = searched_ = end + 1;
  }
  stray_bytes_ += static_cast<int64_t>(start);
  received_.erase(0, start);
  searched_ = reply ? 0 : received_.size();
  return reply;
}

absl::Status Connection::CheckForFlood(int64_t reply_bytes) const {
  if (stray_bytes_ + stderr_bytes_ > kAllowanceBytes)
    return absl::DataLossError(
        absl::StrCat("the adapter flooded ", stray_bytes_ > stderr_bytes_ ? "stdout" : "stderr",
                     ": over ", InMib(kAllowanceBytes), " that is no reply, in one request"));
  if (const int64_t most = kAllowanceBytes + kMostCharactersPerByte * reply_bytes;
      std::ssize(received_) > most)
    return absl::DataLossError(absl::StrCat("the adapter flooded stdout: a line of over ",
                                            InMib(most), ", which is too long for the reply"));
  return absl::OkStatus();
}

absl::Status Connection::HowItEnded() {
  const Keeper::End end = keeper_->Stop();
  if (!end.over_memory) return absl::AbortedError(DescribeEnd(end.wait_status));
  return absl::ResourceExhaustedError(absl::StrCat("the adapter and its children held more than ",
                                                   InMib(memory_bytes_), " of memory"));
}

absl::StatusOr<nlohmann::json> Connection::Ask(nlohmann::json request, double timeout_seconds,
                                               int64_t reply_bytes) {
  if (running()) {
    ReadStderr();
  } else {
    LS_RETURN_IF_ERROR(Start());
  }
  last_words_.clear();
  stray_bytes_ = stderr_bytes_ = 0;
  request["id"] = ++id_;
  const std::string line =
      request.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  const double deadline = Now() + timeout_seconds;
  const int out = launch_.is_program ? requests_ : keeper_->socket(),
            in = launch_.is_program ? replies_ : keeper_->socket();
  for (size_t sent = 0;;) {
    pollfd files[] = {{in, POLLIN}, {stderr_, POLLIN}, {sent < line.size() ? out : -1, POLLOUT}};
    poll(files, std::size(files), 100);
    // Asked first, so that all that it wrote is read below.
    const bool ended = keeper_->Ended();
    if (const size_t rest = line.size() - sent; rest > 0)
      sent += std::max<ssize_t>(launch_.is_program ? write(out, &line[sent], rest)
                                                   : send(out, &line[sent], rest, MSG_NOSIGNAL),
                                0);
    char chunk[1 << 16];
    const ssize_t count = read(in, chunk, sizeof chunk);
    received_.append(chunk, std::max<ssize_t>(count, 0));
    // Read second, so that what it said before its reply is there.
    ReadStderr();
    if (std::optional<nlohmann::json> reply = TakeReply()) return *std::move(reply);
    if (count == 0 && !ended) poll(nullptr, 0, 1);
    absl::Status end = CheckForFlood(reply_bytes);
    if (ended && count <= 0) {
      end.Update(HowItEnded());
    } else if (should_stop_ && should_stop_()) {
      end = absl::CancelledError("interrupted");
    } else if (Now() > deadline) {
      end.Update(absl::DeadlineExceededError(absl::StrCat("no answer in ", timeout_seconds, " s")));
    }
    if (end.ok()) continue;
    Stop();
    return end;
  }
}

}  // namespace lockstep
