#include "harness/adapters/connection.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "compiler/base/names.h"
#include "compiler/base/printable.h"

namespace lockstep {
namespace {

constexpr size_t kMostLastWords = 2000;
constexpr size_t kMostLineBytes = size_t{1} << 32;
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

}  // namespace

Connection::Connection(std::vector<std::string> command, Environment environment,
                       std::string log_folder, std::function<bool()> should_stop)
    : command_(std::move(command)),
      environment_(std::move(environment)),
      log_folder_(std::move(log_folder)),
      should_stop_(std::move(should_stop)) {}

Connection::~Connection() { Stop(); }

bool Connection::running() const { return child_ != nullptr && owner_ == getpid(); }

void Connection::Stop() {
  // A fork must not stop its parent's adapter.
  if (!running()) std::ignore = child_.release();
  child_.reset();
  received_.clear();
  searched_ = 0;
}

std::string Connection::LogFile() const { return absl::StrCat(log_folder_, "/stderr-", owner_); }

absl::Status Connection::Start() {
  Stop();
  owner_ = getpid();
  std::ignore = truncate(LogFile().c_str(), 0);
  std::vector<std::string> words = command_;
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  LS_ASSIGN_OR_RETURN(
      Child child, Child::Fork([&](int socket) {
        const rlimit no_core = {0, 0};
        setrlimit(RLIMIT_CORE, &no_core);
        dup2(socket, STDIN_FILENO);
        dup2(socket, STDOUT_FILENO);
        close(socket);
        dup2(open(LogFile().c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600),
             STDERR_FILENO);
        for (const auto& [name, value] : environment_) setenv(name.c_str(), value.c_str(), 1);
        execvp(arguments[0], arguments.data());
        perror(arguments[0]);
        _exit(127);
      }));
  child_ = std::make_unique<Child>(std::move(child));
  return absl::OkStatus();
}

std::string Connection::LastWords() const {
  const std::string all = ReadFile(LogFile()).value_or("");
  return all.substr(all.size() - std::min(all.size(), kMostLastWords));
}

std::optional<nlohmann::json> Connection::TakeReply() {
  for (size_t end; (end = received_.find('\n', searched_)) != std::string::npos;) {
    const std::string line = received_.substr(0, end);
    received_.erase(0, end + 1);
    searched_ = 0;
    // Stray output may lack a line break of its own.
    size_t start = line.find('{');
    for (int tries = 0; start != line.npos && tries < kMostFalseStarts;
         ++tries, start = line.find('{', start + 1)) {
      auto reply =
          nlohmann::json::parse(line.c_str() + start, line.c_str() + line.size(), nullptr, false);
      if (reply.is_discarded())
        reply = nlohmann::json::parse(WithValidStrings(line.substr(start)), nullptr, false);
      if (reply.is_object() && reply.contains("id") && reply["id"] == id_) return reply;
    }
  }
  if (received_.size() > kMostLineBytes) received_.clear();
  searched_ = received_.size();
  return std::nullopt;
}

absl::StatusOr<nlohmann::json> Connection::Ask(nlohmann::json request, double timeout_seconds) {
  if (running()) {
    std::ignore = truncate(LogFile().c_str(), 0);
  } else {
    LS_RETURN_IF_ERROR(Start());
  }
  request["id"] = ++id_;
  const std::string line =
      request.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  const double deadline = Now() + timeout_seconds;
  for (size_t sent = 0;;) {
    pollfd socket = {child_->socket(),
                     static_cast<int16_t>(sent < line.size() ? POLLIN | POLLOUT : POLLIN)};
    poll(&socket, 1, 100);
    // Asked first, so that all that it wrote is read below.
    const bool ended = child_->Ended();
    if (sent < line.size())
      sent += std::max<ssize_t>(
          send(socket.fd, line.data() + sent, line.size() - sent, MSG_NOSIGNAL), 0);
    char chunk[1 << 16];
    const ssize_t count = read(socket.fd, chunk, sizeof chunk);
    received_.append(chunk, std::max<ssize_t>(count, 0));
    if (std::optional<nlohmann::json> reply = TakeReply()) return *std::move(reply);
    if (count == 0 && !ended) poll(nullptr, 0, 1);
    absl::Status end;
    if (ended && count <= 0) {
      end = absl::AbortedError(DescribeEnd(child_->Stop()));
    } else if (should_stop_ && should_stop_()) {
      end = absl::CancelledError("interrupted");
    } else if (Now() > deadline) {
      end = absl::DeadlineExceededError(absl::StrCat("no answer in ", timeout_seconds, " s"));
    }
    if (end.ok()) continue;
    Stop();
    return end;
  }
}

}  // namespace lockstep
