#include "harness/campaign/campaign.h"

#include <algorithm>
#include <csignal>

#include "compiler/base/wire.h"
#include "compiler/process/pool.h"
#include "harness/campaign/triage_queue.h"

namespace lockstep {
namespace {

constexpr double kBatchSeconds = 0.1;
constexpr double kSaveSeconds = 2;
// A new failure is saved at once, unless saving would then take more than this share of the time.
constexpr double kMostSavingShare = 0.05;
constexpr int64_t kMostBatchCases = 64;
// How far workers may run ahead of one slow case.
constexpr size_t kMostWaitingStretches = 4096;
// The search waits when triage is so far behind, since all that is triaged after the time is up.
constexpr int kMostQueuedPerJob = 16;
constexpr double kNoLimit = 1e9;
constexpr char kSearch = 's', kTriage = 't';

// A batch that took its worker along, and whose cases are being checked one by one.
struct LostBatch {
  int64_t first = 0;
  Verdict verdict;
  double since = 0;
};

class Campaign {
 public:
  Campaign(FuzzRun& run, const RunFolder& folder, Prober& prober, const FuzzOptions& options,
           const CaseSource& source, const Corpus& corpus)
      : run_(run),
        shard_(run.shards[0]),
        folder_(folder),
        prober_(prober),
        options_(options),
        source_(source),
        corpus_(corpus),
        adopted_(corpus.AdoptedFeatures()),
        isolated_(prober.target().Describe().isolated),
        jobs_(prober.options().jobs),
        queue_(shard_, source, prober, folder.path(), options.command, options.preloads),
        searchers_(
            jobs_, [this] { return StartWorker(); }, isolated_ ? 0 : prober.options().memory_bytes),
        clean_workers_(jobs_, [this] { return StartWorker(); }),
        next_(shard_.cases),
        end_(options.cases <= shard_.index
                 ? 0
                 : (options.cases - shard_.index - 1) / shard_.count + 1) {}

  absl::Status Run() {
    const double start = Now(), before = shard_.seconds;
    deadline_ = start + options_.seconds;
    for (Mute(); !prober_.stopped() && Unmuted() < options_.findings;) {
      LS_RETURN_IF_ERROR(FeedWorkers());
      if (running_.empty() && done_.empty() && shard_.queue.empty()) break;
      LS_RETURN_IF_ERROR(Wait());
      shard_.seconds = before + Now() - start;
      const size_t queued = shard_.queue.size();
      LS_RETURN_IF_ERROR(Commit());
      unsaved_failure_ |= shard_.queue.size() > queued;
      LS_ASSIGN_OR_RETURN(const bool found, queue_.Decide());
      if (found) Mute();
      if (shard_.timeline.empty() ||
          shard_.seconds > shard_.timeline.back().seconds + kBatchSeconds)
        NoteMilestone(shard_);
      if (found ||
          Now() - saved_at_ > (unsaved_failure_ ? save_seconds_ / kMostSavingShare : kSaveSeconds))
        LS_RETURN_IF_ERROR(Save());
      if (options_.on_progress) options_.on_progress(shard_);
    }
    return absl::OkStatus();
  }

  absl::Status Save() {
    if (shard_.cases == 0) return absl::OkStatus();
    const double start = Now();
    LS_RETURN_IF_ERROR(folder_.Save(run_));
    queue_.Tidy();
    saved_at_ = Now();
    save_seconds_ = saved_at_ - start;
    unsaved_failure_ = false;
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

  int64_t Unmuted() const { return std::ssize(shard_.findings) - CountMuted(shard_.findings); }

  absl::StatusOr<Child> StartWorker() const {
    return Child::Fork([this](int socket) {
      prober_.EnterChild();
      // A scheduler sends it to every process of a job. Only the parent decides what it means.
      std::signal(SIGTERM, SIG_IGN);
      Serve(socket, [&](const std::string& request) {
        const absl::string_view body = absl::string_view(request).substr(1);
        if (request[0] == kTriage) return queue_.Work(body);
        const auto [first, count] = *Decode<Range>(body);
        return EncodeResult(source_.Check(IndexAt(first), shard_.count, count));
      });
    });
  }

  // Probes are forks of a process that has never run the target, unless that is isolated already.
  ProcessPool& triagers() { return isolated_ ? searchers_ : clean_workers_; }

  int FreeJobs() const { return jobs_ - static_cast<int>(running_.size()) - TriageJobs(); }

  int TriageJobs() const {
    int jobs = 0;
    for (const auto& [index, probes] : triaging_) jobs += probes;
    return jobs;
  }

  // The next failure could be the last that the run wants, and the run must end with its case.
  bool AtLimit() const { return Unmuted() + std::ssize(shard_.queue) >= options_.findings; }

  bool MaySearch() const {
    const int64_t last = IndexAt(next_ + std::max<int64_t>(source_.batch_size(), kMostBatchCases));
    const bool has_corpus = !run_.spec.guided || next_ == shard_.cases ||
                            corpus_.Horizon(last) <= IndexAt(shard_.cases);
    return next_ < end_ && Now() < deadline_ && has_corpus &&
           done_.size() < (AtLimit() ? kMostQueuedPerJob * jobs_ : kMostWaitingStretches) &&
           std::ssize(shard_.queue) < int64_t{kMostQueuedPerJob} * jobs_;
  }

  absl::Status FeedWorkers() {
    // The search keeps half of the jobs for as long as it can use them.
    const bool searching = MaySearch();
    const int share = searching ? std::max(jobs_ / 2, 1) : jobs_;
    int free = std::min(FreeJobs(), share - TriageJobs());
    LS_ASSIGN_OR_RETURN(std::vector<TriageQueue::Job> ready, queue_.Ready(free));
    if (searching || !isolated_)
      std::erase_if(ready, [](const TriageQueue::Job& job) { return job.guess; });
    for (int left = static_cast<int>(ready.size()); const TriageQueue::Job& job : ready) {
      const int probes = isolated_ || job.effort != Effort::kTakeApart ? 1 : free / left;
      triaging_[job.index] = probes;
      free -= probes;
      --left;
      triagers().Submit(~job.index, kTriage + queue_.Begin(job, probes), kNoLimit);
    }
    while (FreeJobs() > 0 && MaySearch()) {
      // Which cases are compiled together must not depend on timing, or on where a run was resumed.
      const int fixed = source_.batch_size();
      const int64_t count =
          std::min(fixed > 0 ? fixed - next_ % fixed : batch_cases_, end_ - next_);
      Submit(std::exchange(next_, next_ + count), count);
    }
    return absl::OkStatus();
  }

  void Submit(int64_t first, int64_t count) {
    running_[first] = {count, Now()};
    searchers_.Submit(first, kSearch + Encode(Range(first, count)),
                      isolated_ ? kNoLimit : prober_.options().timeout_seconds);
  }

  absl::Status Wait() {
    const bool both = !isolated_ && !triaging_.empty() && !running_.empty();
    const double seconds = !AtLimit() && done_.contains(shard_.cases) ? 0 : both ? 0.002 : 0.1;
    for (ProcessPool* pool : {&searchers_, &clean_workers_}) {
      const std::optional<ProcessPool::Reply> reply = pool->Next(seconds);
      if (!reply) continue;
      if (reply->tag >= 0) return Receive(*reply);
      triaging_.erase(~reply->tag);
      if (!reply->answer.ok())
        return Unavailable("the triage of case ", ~reply->tag,
                           " was lost: ", reply->answer.status().message());
      return queue_.Finish(~reply->tag, *reply->answer);
    }
    return absl::OkStatus();
  }

  absl::Status Receive(const ProcessPool::Reply& reply) {
    const auto [count, submitted] = running_.extract(reply.tag).mapped();
    if (reply.answer.ok()) {
      LS_ASSIGN_OR_RETURN(auto stretches, DecodeResult<std::vector<Stretch>>(*reply.answer));
      int64_t position = reply.tag;
      for (Stretch& stretch : stretches)
        done_[std::exchange(position, position + stretch.cases)] = std::move(stretch);
      const double fitting = kBatchSeconds * static_cast<double>(count) / (Now() - submitted);
      batch_cases_ = static_cast<int64_t>(std::clamp<double>(
          fitting, 1, static_cast<double>(std::min(2 * batch_cases_, kMostBatchCases))));
      return absl::OkStatus();
    }
    const std::optional<Verdict> lost = VerdictOnLostProcess(reply.answer.status());
    // An isolated target's failures do not end a worker.
    if (!lost || isolated_)
      return Unavailable("a worker was lost: ", reply.answer.status().message());
    if (count == 1) {
      done_[reply.tag] = {.cases = 1,
                          .suspect = Suspect{IndexAt(reply.tag), "", lost->failure, lost->detail}};
      return absl::OkStatus();
    }
    for (int64_t i = 0; i < count; ++i) Submit(reply.tag + i, 1);
    // Memory adds up over sound cases.
    if (lost->failure.kind != Failure::Kind::kOutOfMemory)
      lost_[reply.tag + count - 1] = {reply.tag, *lost, Now()};
    return absl::OkStatus();
  }

  // If no case of a lost batch fails by itself, the batch's failure goes to the last of them.
  void BlameLostBatch(int64_t position, Stretch& single) {
    const auto entry = lost_.lower_bound(position);
    if (entry == lost_.end() || entry->second.first > position) return;
    if (!single.suspect && position < entry->first) return;
    const LostBatch lost = lost_.extract(entry).mapped();
    // Cases that are merely slow can add up to the limit.
    const bool slow = lost.verdict.failure.kind == Failure::Kind::kHang &&
                      Now() - lost.since > prober_.options().timeout_seconds / 2;
    if (single.suspect || slow) return;
    single.suspect = {IndexAt(position), "", lost.verdict.failure, lost.verdict.detail};
    for (int64_t i = lost.first; i <= position; ++i) single.suspect->together.push_back(IndexAt(i));
  }

  absl::Status KeepWhatIsNew(const Stretch& stretch) {
    std::map<int64_t, std::vector<std::string>> news;
    for (const auto& [name, index] : stretch.firsts) {
      if (index >= 0 && !shard_.reached.contains(name) && !adopted_.contains(name))
        news[index].push_back(name);
    }
    for (const auto& [index, features] : news) {
      LS_ASSIGN_OR_RETURN(Case c, source_.Make(index));
      c.conditions.settings = Except(c.conditions.settings, run_.spec.settings);
      LS_RETURN_IF_ERROR(corpus_.Keep(index, c, features));
    }
    return absl::OkStatus();
  }

  // Counts the cases that are next in order, and queues their failures.
  absl::Status Commit() {
    while (!AtLimit()) {
      const auto entry = done_.extract(shard_.cases);
      if (!entry) break;
      Stretch& stretch = entry.mapped();
      BlameLostBatch(shard_.cases, stretch);
      if (run_.spec.guided) LS_RETURN_IF_ERROR(KeepWhatIsNew(stretch));
      if (stretch.suspect) LS_RETURN_IF_ERROR(queue_.Add(*std::move(stretch.suspect)));
      shard_.cases += stretch.cases;
      shard_.skipped += stretch.skipped;
      if (shard_.elements) shard_.elements->Add(stretch.elements);
      for (const auto& [name, count] : stretch.reached) shard_.reached[name] += count;
    }
    return absl::OkStatus();
  }

  FuzzRun& run_;
  Shard& shard_;
  const RunFolder& folder_;
  Prober& prober_;
  const FuzzOptions& options_;
  const CaseSource& source_;
  const Corpus& corpus_;
  const std::set<std::string> adopted_;  // What the entries of earlier runs reach.
  const bool isolated_;
  const int jobs_;
  TriageQueue queue_;
  ProcessPool searchers_, clean_workers_;
  int64_t next_;
  const int64_t end_;
  double deadline_ = 0;
  double saved_at_ = Now(), save_seconds_ = 0;
  bool unsaved_failure_ = false;
  int64_t batch_cases_ = 1;
  // By position: the count, and since when.
  std::map<int64_t, std::pair<int64_t, double>> running_;
  std::map<int64_t, int> triaging_;  // By case: how many jobs it has.
  std::map<int64_t, Stretch> done_;
  std::map<int64_t, LostBatch> lost_;  // By the position of its last case.
};

}  // namespace

absl::Status Fuzz(FuzzRun& run, const RunFolder& folder, Prober& prober,
                  const FuzzOptions& options) {
  const Corpus corpus(folder.path(), prober.target(), run.shards[0].index, run.shards[0].count);
  LS_ASSIGN_OR_RETURN(const CaseSource source,
                      CaseSource::Create(run.spec, prober.target(), options.seeds, &corpus));
  Campaign campaign(run, folder, prober, options, source, corpus);
  absl::Status status = campaign.Run();
  if (absl::IsCancelled(status)) status = absl::OkStatus();
  status.Update(campaign.Save());
  return status;
}

}  // namespace lockstep
