#include "harness/oracles/prober.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "compiler/base/names.h"
#include "compiler/base/wire.h"
#include "compiler/process/pool.h"
#include "harness/oracles/batch.h"
#include "harness/oracles/outside_trials.h"

namespace lockstep {
namespace {

constexpr size_t kMostLastWords = 2000;

std::vector<absl::StatusOr<Verdict>> CheckOutside(OutsideTarget& target, const Case* cases,
                                                  size_t count) {
  std::vector<Question> questions;
  std::vector<absl::StatusOr<Answer>> answers;
  const bool have_batches = std::any_of(
      cases, cases + count, [](const Case& c) { return c.conditions.batch.others() > 0; });
  for (size_t i = 0; i < count; ++i) {
    const absl::StatusOr<Question> question = QuestionOf(cases[i], target);
    if (!question.ok()) return {count, question.status()};
    questions.push_back(*question);
    if (have_batches) answers.push_back(AskAlone(target, cases[i]));
  }
  if (!have_batches) answers = AskTogether(target, questions);
  std::vector<absl::StatusOr<Verdict>> verdicts;
  for (const absl::StatusOr<Answer>& answer : answers)
    answer.ok() ? verdicts.emplace_back(answer->verdict) : verdicts.emplace_back(answer.status());
  return verdicts;
}

}  // namespace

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

std::vector<absl::StatusOr<Verdict>> Prober::CheckEach(const Case* cases, size_t count,
                                                       bool explain) {
  if (target_.outside() != nullptr) return CheckOutside(*target_.outside(), cases, count);
  const auto check = [&](size_t i) {
    return EncodeResult(CheckInBatch(cases[i], target_, explain));
  };
  std::vector<absl::StatusOr<Verdict>> verdicts;
  for (const absl::StatusOr<std::string>& answer : Fork(count, check)) {
    const std::string how(answer.status().message());
    if (answer.ok()) {
      verdicts.push_back(DecodeResult<Verdict>(*answer));
    } else if (absl::IsDeadlineExceeded(answer.status())) {
      verdicts.push_back(Verdict::Fail("hang", how));
    } else if (absl::IsResourceExhausted(answer.status())) {
      verdicts.push_back(Verdict::Fail("crash: out of memory", how + "; --memory sets the limit"));
    } else if (absl::IsAborted(answer.status()) || absl::IsDataLoss(answer.status())) {
      const std::string said =
          ReadFile(scratch() + "/stderr").value_or("").substr(0, kMostLastWords);
      verdicts.push_back(Verdict::Fail(
          "crash: " + how,
          absl::StrCat("the process ended with ", how, said.empty() ? "" : ":\n", said)));
    } else {
      verdicts.push_back(answer.status());
    }
  }
  return verdicts;
}

std::vector<absl::StatusOr<Verdict>> Prober::CheckAll(const std::vector<Case>& cases) {
  return CheckEach(cases.data(), cases.size(), false);
}

absl::StatusOr<Verdict> Prober::Check(const Case& c, bool explain) {
  absl::StatusOr<Verdict> verdict = CheckEach(&c, 1, false)[0];
  if (!explain || target_.outside() != nullptr || !verdict.ok() || !verdict->failed())
    return verdict;
  // The runs that explain a failure may themselves crash.
  const absl::StatusOr<Verdict> explained = CheckEach(&c, 1, true)[0];
  return explained.ok() && explained->signature == verdict->signature ? explained : verdict;
}

absl::StatusOr<Probe> Prober::CheckWithSites(Case c) {
  const std::string log = scratch() + "/sites";
  unlink(log.c_str());
  c.conditions.settings["site_log"] = log;
  LS_ASSIGN_OR_RETURN(Verdict verdict, Check(c));
  return Probe{std::move(verdict), Split(ReadFile(log).value_or(""), '\n')};
}

absl::StatusOr<std::string> Prober::Isolated(
    const std::function<absl::StatusOr<std::string>()>& body) {
  LS_ASSIGN_OR_RETURN(const std::string answer,
                      Fork(1, [&](size_t) { return EncodeResult(body()); })[0]);
  return DecodeResult<std::string>(answer);
}

}  // namespace lockstep
