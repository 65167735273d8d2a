#include "harness/campaign/campaign.h"

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "compiler/base/wire.h"
#include "compiler/process/pool.h"
#include "harness/campaign/findings.h"
#include "harness/target/outside.h"

namespace lockstep {
namespace {

constexpr double kBatchSeconds = 0.1;
constexpr double kSaveSeconds = 2;
constexpr int64_t kMostBatchCases = 64;
// How far workers may run ahead of one slow case.
constexpr size_t kMostWaitingBatches = 4096;
// The same on an outside target, for each process. These are all triaged after the time is up.
constexpr size_t kMostWaitingFailures = 6;

constexpr uintmax_t kLeastScratchBytes = 8 << 20;

// Without room for its files, a sound compiler fails, and a bisection loses its list of sites.
absl::Status CheckRoom(const std::string& scratch) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(scratch, error);
  if (error || space.capacity == 0 || space.available >= kLeastScratchBytes)
    return absl::OkStatus();
  return Unavailable("no space is left for temporary files in ", FolderOf(scratch),
                     "; TMPDIR chooses the folder");
}

Verdict FailureOfWorker(const absl::Status& status) {
  const std::string how(status.message());
  return Verdict::Fail(absl::IsDeadlineExceeded(status)    ? "hang"
                       : absl::IsResourceExhausted(status) ? "crash: out of memory"
                                                           : "crash: " + how,
                       "a worker failed: " + how);
}

// A batch that took its worker along, and whose cases are being checked one by one.
struct LostBatch {
  int64_t first = 0;
  Verdict failure;
  double since = 0;
};

class Campaign {
 public:
  Campaign(FuzzRun& run, const RunFolder& folder, Prober& prober, const FuzzOptions& options,
           const CaseSource& source)
      : run_(run),
        shard_(run.shards[0]),
        folder_(folder),
        prober_(prober),
        options_(options),
        keeper_{source, prober, run.spec.triage, folder.path(), options.command, options.preloads},
        pool_(
            prober.options().jobs,
            [this] { return Child::Fork(std::bind_front(&Campaign::Work, this)); },
            prober.options().memory_bytes),
        next_(shard_.cases),
        end_(options.cases <= shard_.index
                 ? 0
                 : (options.cases - shard_.index - 1) / shard_.count + 1) {}

  absl::Status Run() {
    const double start = Now(), before = shard_.seconds;
    deadline_ = start + options_.seconds;
    Mute();
    for (double saved = start;
         !prober_.stopped() &&
         std::ssize(shard_.findings) - CountMuted(shard_.findings) < options_.findings;) {
      FeedWorkers();
      if (running_.empty() && done_.empty()) break;
      if (const auto reply = pool_.Next(done_.contains(shard_.cases) ? 0 : 0.1))
        LS_RETURN_IF_ERROR(Receive(*reply));
      shard_.seconds = before + Now() - start;
      const size_t findings = shard_.findings.size();
      LS_RETURN_IF_ERROR(CommitNext());
      shard_.seconds = before + Now() - start;
      if (shard_.timeline.empty() ||
          shard_.seconds > shard_.timeline.back().seconds + kBatchSeconds)
        NoteMilestone(shard_);
      if (shard_.findings.size() > findings || Now() - saved > kSaveSeconds) {
        LS_RETURN_IF_ERROR(folder_.Save(run_));
        saved = Now();
      }
      if (options_.on_progress) options_.on_progress(shard_);
    }
    return absl::OkStatus();
  }

 private:
  // Positions count the shard's own cases.
  using Range = std::pair<int64_t, int64_t>;
  int64_t IndexAt(int64_t position) const { return shard_.index + position * shard_.count; }

  void Mute() {
    for (Finding& finding : shard_.findings)
      finding.muted_by = options_.suppressions.Match(finding, run_.spec.target);
  }

  int64_t NextBatchCases() const {
    // Which cases are compiled together must not depend on timing, or on where a run was resumed.
    const int fixed = std::max(prober_.target().batch_size(), keeper_.source.cases_per_module());
    return fixed > 0 ? fixed - next_ % fixed : batch_cases_;
  }

  void FeedWorkers() {
    const size_t most_waiting = prober_.target().outside() != nullptr
                                    ? kMostWaitingFailures * (pool_.size() + 1)
                                    : kMostWaitingBatches;
    while (std::ssize(running_) < pool_.size() && done_.size() < most_waiting && next_ < end_ &&
           Now() < deadline_) {
      const int64_t count = std::min(NextBatchCases(), end_ - next_);
      Submit(std::exchange(next_, next_ + count), count);
    }
  }

  absl::StatusOr<std::vector<BatchResult>> Check(int64_t first, int64_t count) const {
    Target& target = prober_.target();
    if (target.batch_size() > 0)
      return keeper_.source.CheckBatch(target, IndexAt(first), shard_.count, count);
    LS_ASSIGN_OR_RETURN(BatchResult result,
                        keeper_.source.Check(target, IndexAt(first), shard_.count, count));
    return std::vector{std::move(result)};
  }

  void Work(int socket) const {
    prober_.EnterChild();
    if (OutsideTarget* outside = prober_.target().outside()) outside->WhileWaiting(nullptr);
    // A scheduler sends it to every process of a job. Only the parent decides what it means.
    std::signal(SIGTERM, SIG_IGN);
    Serve(socket, [&](const std::string& request) {
      const auto [first, count] = *Decode<Range>(request);
      return EncodeResult(Check(first, count));
    });
  }

  void Submit(int64_t first, int64_t count) {
    running_[first] = {count, Now()};
    pool_.Submit(first, Encode(Range(first, count)),
                 prober_.target().batch_size() > 0 ? 1e9 : prober_.options().timeout_seconds);
  }

  absl::Status Receive(const ProcessPool::Reply& reply) {
    const auto [count, submitted] = running_.extract(reply.tag).mapped();
    if (absl::IsUnavailable(reply.answer.status())) return reply.answer.status();
    if (reply.answer.ok()) {
      LS_ASSIGN_OR_RETURN(auto stretches, DecodeResult<std::vector<BatchResult>>(*reply.answer));
      int64_t cases = 0;
      for (BatchResult& stretch : stretches)
        done_[reply.tag + std::exchange(cases, cases + stretch.cases)] = std::move(stretch);
      const double fitting = kBatchSeconds * static_cast<double>(cases) / (Now() - submitted);
      batch_cases_ = static_cast<int64_t>(std::clamp<double>(
          fitting, 1, static_cast<double>(std::min(2 * batch_cases_, kMostBatchCases))));
      if (cases < count) Submit(reply.tag + cases, count - cases);
    } else if (count > 1) {
      for (int64_t i = 0; i < count; ++i) Submit(reply.tag + i, 1);
      // Memory adds up over sound cases. An outside target's failures do not end a worker.
      if (!absl::IsResourceExhausted(reply.answer.status()) && prober_.target().batch_size() == 0)
        lost_[reply.tag + count - 1] = {reply.tag, FailureOfWorker(reply.answer.status()), Now()};
    } else {
      done_[reply.tag] = {.cases = 1, .failure = FailureOfWorker(reply.answer.status())};
    }
    return absl::OkStatus();
  }

  // If no case of a lost batch fails by itself, the batch's failure goes to the last of them.
  void BlameLostBatch(int64_t position, BatchResult& single) {
    const auto entry = lost_.lower_bound(position);
    if (entry == lost_.end() || entry->second.first > position) return;
    if (!single.failure.failed() && position < entry->first) return;
    const LostBatch lost = lost_.extract(entry).mapped();
    // Cases that are merely slow can add up to the limit.
    const bool slow = lost.failure.signature == "hang" &&
                      Now() - lost.since > prober_.options().timeout_seconds / 2;
    if (single.failure.failed() || slow) return;
    single.failure = lost.failure;
    single.together.clear();
    for (int64_t i = lost.first; i <= position; ++i) single.together.push_back(IndexAt(i));
  }

  // Changes nothing after an error, so that a resumed run meets the failure again.
  absl::Status Record(const BatchResult& batch) {
    LS_RETURN_IF_ERROR(CheckRoom(prober_.scratch()));
    std::vector<Finding> before = shard_.findings;
    // An outside target can take minutes over one failure, and the search goes on meanwhile.
    OutsideTarget* outside = prober_.target().outside();
    absl::Status search;
    if (outside != nullptr) {
      outside->WhileWaiting([&] {
        FeedWorkers();
        if (const auto reply = pool_.Next(0)) search.Update(Receive(*reply));
      });
    }
    absl::Status status = keeper_.Record(IndexAt(shard_.cases + batch.cases - 1), batch, shard_);
    if (outside != nullptr) outside->WhileWaiting(nullptr);
    status.Update(search);
    status.Update(CheckRoom(prober_.scratch()));
    if (!status.ok()) shard_.findings = std::move(before);
    Mute();
    return status;
  }

  absl::Status CommitNext() {
    const auto entry = done_.extract(shard_.cases);
    if (!entry) return absl::OkStatus();
    BatchResult& batch = entry.mapped();
    BlameLostBatch(shard_.cases, batch);
    if (batch.failure.failed()) LS_RETURN_IF_ERROR(Record(batch));
    shard_.cases += batch.cases;
    shard_.skipped += batch.skipped;
    if (shard_.elements) shard_.elements->Add(batch.elements);
    for (const auto& [name, count] : batch.reached) shard_.reached[name] += count;
    return absl::OkStatus();
  }

  FuzzRun& run_;
  Shard& shard_;
  const RunFolder& folder_;
  Prober& prober_;
  const FuzzOptions& options_;
  const FindingKeeper keeper_;
  ProcessPool pool_;
  int64_t next_;
  const int64_t end_;
  double deadline_ = 0;
  int64_t batch_cases_ = 1;
  std::map<int64_t, std::pair<int64_t, double>>
      running_;  // By position: the count, and since when.
  std::map<int64_t, BatchResult> done_;
  std::map<int64_t, LostBatch> lost_;  // By the position of its last case.
};

}  // namespace

absl::Status Fuzz(FuzzRun& run, const RunFolder& folder, Prober& prober,
                  const FuzzOptions& options) {
  LS_ASSIGN_OR_RETURN(const CaseSource source, CaseSource::Create(run.spec, options.seeds));
  absl::Status status = Campaign(run, folder, prober, options, source).Run();
  if (absl::IsCancelled(status)) status = absl::OkStatus();
  if (run.shards[0].cases > 0) status.Update(folder.Save(run));
  return status;
}

}  // namespace lockstep
