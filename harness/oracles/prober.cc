#include "harness/oracles/prober.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "compiler/base/names.h"
#include "compiler/base/wire.h"
#include "compiler/process/pool.h"
#include "harness/oracles/batch.h"
#include "harness/oracles/open_graphs.h"

namespace lockstep {
namespace {

constexpr size_t kMostLastWords = 2000;
constexpr uintmax_t kLeastScratchBytes = 8 << 20;

}  // namespace

std::optional<Verdict> VerdictOnLostProcess(const absl::Status& status) {
  const std::string how(status.message());
  if (absl::IsDeadlineExceeded(status)) return Verdict::Fail(Failure::Kind::kHang, how);
  if (absl::IsResourceExhausted(status))
    return Verdict::Fail(Failure::Kind::kOutOfMemory, how + "; --memory sets the limit");
  if (absl::IsDataLoss(status))
    return Verdict{.failure = {Failure::Kind::kCrash, how}, .detail = how};
  if (!absl::IsAborted(status)) return std::nullopt;
  return Verdict{.failure = {Failure::Kind::kCrash, how},
                 .detail = "the process ended with " + how};
}

absl::Status Prober::CheckRoom() const {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(scratch(), error);
  if (error || space.capacity == 0 || space.available >= kLeastScratchBytes)
    return absl::OkStatus();
  return Unavailable("no space is left for temporary files in ", FolderOf(scratch()),
                     "; TMPDIR chooses the folder");
}

absl::StatusOr<Prober> Prober::Create(Target& target, ProberOptions options) {
  LS_ASSIGN_OR_RETURN(TemporaryFolder scratch, TemporaryFolder::Create());
  return Prober(target, std::move(options), std::move(scratch));
}

void Prober::EnterChild() const {
  setenv("TMPDIR", scratch().c_str(), 1);
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // A bisection may repeat one crash hundreds of times.
  dup2(open((scratch() + "/stderr").c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600),
       STDERR_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

std::vector<absl::StatusOr<std::string>> Prober::Fork(
    size_t count, const std::function<std::string(size_t)>& answer) {
  std::vector<absl::StatusOr<std::string>> answers(count, absl::CancelledError("interrupted"));
  // One request for each child, so that no probe sees what another left behind.
  for (size_t first = 0; first < count; first += options_.jobs) {
    size_t pending = std::min<size_t>(count - first, options_.jobs);
    ProcessPool pool(
        options_.jobs,
        [&] {
          return Child::Fork([&](int socket) {
            EnterChild();
            Serve(socket, [&](const std::string& number) { return answer(std::stoul(number)); });
          });
        },
        options_.memory_bytes);
    for (size_t i = first; i < first + pending; ++i)
      pool.Submit(static_cast<int64_t>(i), absl::StrCat(i), options_.timeout_seconds);
    while (pending > 0 && !stopped()) {
      std::optional<ProcessPool::Reply> reply = pool.Next(0.1);
      if (!reply) continue;
      answers[reply->tag] = std::move(reply->answer);
      --pending;
    }
  }
  return answers;
}

absl::StatusOr<Verdict> Prober::Received(const absl::StatusOr<std::string>& answer) const {
  if (answer.ok()) return DecodeResult<Verdict>(*answer);
  std::optional<Verdict> lost = VerdictOnLostProcess(answer.status());
  if (!lost) return answer.status();
  const std::string said = ReadFile(scratch() + "/stderr").value_or("").substr(0, kMostLastWords);
  if (lost->failure.kind == Failure::Kind::kCrash && !said.empty()) lost->detail += ":\n" + said;
  return *std::move(lost);
}

std::vector<absl::StatusOr<Verdict>> Prober::CheckEach(const Case* cases, size_t count,
                                                       bool explain) {
  ++calls_;
  const auto check = [&](size_t i) {
    return cases[i].open ? CheckOpen(cases[i], target_) : CheckInBatch(cases[i], target_, explain);
  };
  std::vector<absl::StatusOr<Verdict>> verdicts;
  if (!target_.Describe().isolated) {
    for (const auto& answer : Fork(count, [&](size_t i) { return EncodeResult(check(i)); }))
      verdicts.push_back(Received(answer));
  } else if (count == 1 || cases[0].open || cases[0].conditions.batch.others() > 0) {
    for (size_t i = 0; i < count; ++i) verdicts.push_back(check(i));
  } else if (const auto all = CheckTogether({cases, cases + count}, target_); all.ok()) {
    verdicts.assign(all->begin(), all->end());
  } else {
    verdicts.assign(count, all.status());
  }
  for (absl::StatusOr<Verdict>& verdict : verdicts) {
    if (!verdict.ok() || verdict->passed()) continue;
    if (absl::Status room = CheckRoom(); !room.ok()) verdict = std::move(room);
  }
  return verdicts;
}

std::vector<absl::StatusOr<Verdict>> Prober::CheckAll(const std::vector<Case>& cases) {
  return CheckEach(cases.data(), cases.size(), false);
}

absl::StatusOr<Verdict> Prober::Check(const Case& c, bool explain) {
  absl::StatusOr<Verdict> verdict = CheckEach(&c, 1, false)[0];
  if (!explain || !verdict.ok() || verdict->failure.kind != Failure::Kind::kWrongBits)
    return verdict;
  // The runs that explain a failure may themselves crash.
  const absl::StatusOr<Verdict> explained = CheckEach(&c, 1, true)[0];
  return explained.ok() && explained->failure == verdict->failure ? explained : verdict;
}

absl::StatusOr<Probed> Prober::CheckWithSites(const Case& c) {
  const std::string log = scratch() + "/sites";
  unlink(log.c_str());
  unlink(IrLogBeside(log).c_str());
  target_.site_log = log;
  absl::StatusOr<Verdict> verdict = Check(c);
  target_.site_log.clear();
  LS_RETURN_IF_ERROR(verdict.status());
  return Probed{*std::move(verdict), Split(ReadFile(log).value_or(""), '\n')};
}

absl::StatusOr<std::string> Prober::Isolated(
    const std::function<absl::StatusOr<std::string>()>& body) {
  if (target_.Describe().isolated) return body();
  LS_ASSIGN_OR_RETURN(const std::string answer,
                      Fork(1, [&](size_t) { return EncodeResult(body()); })[0]);
  return DecodeResult<std::string>(answer);
}

}  // namespace lockstep
