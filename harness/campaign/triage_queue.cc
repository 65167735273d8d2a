#include "harness/campaign/triage_queue.h"

#include <algorithm>
#include <filesystem>

#include "compiler/base/wire.h"
#include "compiler/gate/pattern.h"
#include "harness/target/case_settings.h"

namespace lockstep {
namespace {

struct Request {
  Suspect suspect;
  std::vector<Finding> findings;
  Notebook notebook;
  Effort effort = Effort::kNone;
  int probes = 1;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(suspect, findings, notebook, effort, probes);
  }
};

std::string QueuedFile(int64_t index) { return absl::StrCat("findings/", index, ".queued.case"); }

std::string FileFor(const Finding& finding) {
  std::string name = finding.culprits.empty() ? finding.oracle : finding.culprits[0].pass;
  if (name == "mandatory" || name == "*") name = finding.culprits[0].subsystem;
  return absl::StrCat("findings/", finding.first_case, "-", EscapeSitePart(name.substr(0, 60)),
                      ".case");
}

}  // namespace

TriageQueue::TriageQueue(Shard& shard, const CaseSource& source, Prober& prober, std::string folder,
                         std::string command, std::vector<Preload> preloads)
    : shard_(shard),
      source_(source),
      prober_(prober),
      folder_(std::move(folder)),
      command_(std::move(command)),
      preloads_(std::move(preloads)) {
  // A kill may have come between saving the run and removing these.
  for (const std::string& path : ListFolder(folder_ + "/findings")) {
    const int64_t index = std::strtoll(FileNameOf(path).c_str(), nullptr, 10);
    if ("findings/" + FileNameOf(path) == QueuedFile(index) && index % shard.count == shard.index &&
        std::ranges::count(shard.queue, index, &Suspect::index) == 0)
      decided_.push_back(QueuedFile(index));
  }
  Tidy();
}

absl::Status TriageQueue::Write(const std::string& file, Case c) const {
  c.conditions = WithoutLocalPaths(std::move(c.conditions), prober_.target());
  c.conditions.preloads = preloads_;
  return WriteCase(folder_ + "/" + file, c);
}

absl::Status TriageQueue::Add(Suspect suspect) {
  LS_RETURN_IF_ERROR(prober_.CheckRoom());
  LS_ASSIGN_OR_RETURN(Case c, suspect.oracle.empty() ? source_.Make(suspect.index)
                                                     : source_.Make(suspect.index, suspect.oracle));
  // Until it is confirmed, a pass of it does not say that anything was fixed.
  suspect.file = QueuedFile(suspect.index);
  suspect.nodes = c.CountOps();
  suspect.found_after_seconds = shard_.seconds;
  LS_RETURN_IF_ERROR(Write(suspect.file, std::move(c)));
  shard_.queue.push_back(std::move(suspect));
  return absl::OkStatus();
}

absl::StatusOr<Resolution> TriageQueue::Peek(const Suspect& suspect) {
  return Resolve(suspect, shard_.findings, source_, prober_, Effort::kNone,
                 states_[suspect.index].notebook);
}

absl::StatusOr<std::vector<TriageQueue::Job>> TriageQueue::Ready(int most) {
  std::vector<Job> jobs, guesses;
  // Those that may yet turn out to be new. A later failure of the same kind is likely to be the
  // same, so it is taken apart only by a worker that has nothing else to do.
  std::vector<Failure> open;
  for (const Suspect& suspect : shard_.queue) {
    if (std::ssize(jobs) >= most) break;
    const bool follows = std::ranges::count(open, suspect.failure) > 0;
    if (!states_[suspect.index].busy) {
      LS_ASSIGN_OR_RETURN(const Resolution next, Peek(suspect));
      if (next.needs == Effort::kNone && !next.finding) continue;
      if (next.needs == Effort::kTakeApart && follows) {
        guesses.push_back({suspect.index, Effort::kTakeApart, /*guess=*/true});
      } else if (next.needs != Effort::kNone) {
        jobs.push_back({suspect.index, follows ? Effort::kRecognise : Effort::kTakeApart});
      }
    }
    if (!follows) open.push_back(suspect.failure);
  }
  jobs.insert(jobs.end(), guesses.begin(), guesses.end());
  jobs.resize(std::min<size_t>(jobs.size(), std::max(most, 0)));
  return jobs;
}

std::string TriageQueue::Begin(const Job& job, int probes) {
  State& state = states_[job.index];
  state.busy = true;
  return Encode(Request{*std::ranges::find(shard_.queue, job.index, &Suspect::index),
                        shard_.findings, state.notebook, job.effort, probes});
}

std::string TriageQueue::Work(absl::string_view bytes) const {
  return EncodeResult([&]() -> absl::StatusOr<Notebook> {
    LS_ASSIGN_OR_RETURN(Request request, Decode<Request>(bytes));
    ProberOptions options = prober_.options();
    options.jobs = request.probes;
    LS_ASSIGN_OR_RETURN(Prober prober, Prober::Create(prober_.target(), std::move(options)));
    LS_RETURN_IF_ERROR(Resolve(request.suspect, request.findings, source_, prober, request.effort,
                               request.notebook)
                           .status());
    // A probe that had no room may have looked like a pass.
    LS_RETURN_IF_ERROR(prober.CheckRoom());
    return std::move(request.notebook);
  }());
}

absl::Status TriageQueue::Finish(int64_t index, absl::string_view answer) {
  LS_ASSIGN_OR_RETURN(Notebook notebook, DecodeResult<Notebook>(answer));
  if (const auto state = states_.find(index); state != states_.end())
    state->second = {std::move(notebook)};
  return absl::OkStatus();
}

absl::Status TriageQueue::Apply(const Suspect& suspect, Resolution resolution) {
  Finding* known = resolution.known < 0 ? nullptr : &shard_.findings[resolution.known];
  if (resolution.finding) {
    Finding finding = *std::move(resolution.finding);
    finding.build = source_.spec().origin.build;
    finding.target_version = prober_.target().Describe().version;
    finding.command = command_;
    finding.triage_seconds = states_[suspect.index].notebook.seconds;
    finding.first_case = known != nullptr ? known->first_case : suspect.index;
    finding.found_after_seconds =
        known != nullptr ? known->found_after_seconds : suspect.found_after_seconds;
    finding.file = known != nullptr ? known->file : FileFor(finding);
    if (known != nullptr)
      std::tie(finding.groups, finding.count) = std::tie(known->groups, known->count);
    LS_ASSIGN_OR_RETURN(Case c, ParseCase(resolution.text, {.ops = prober_.target().ops()}));
    LS_RETURN_IF_ERROR(Write(finding.file, std::move(c)));
    LS_ASSIGN_OR_RETURN(
        const std::vector<std::string> files,
        WriteBugReport(folder_ + "/" + finding.file.substr(0, finding.file.rfind('.')),
                       resolution.report));
    for (const std::string& file : files)
      finding.attachments.push_back("findings/" + FileNameOf(file));
    (known != nullptr ? *known : shard_.findings.emplace_back()) = std::move(finding);
  }
  if (known == nullptr) return absl::OkStatus();
  ++known->count;
  for (const std::string& group : resolution.groups) {
    if (std::ranges::count(known->groups, group) == 0) known->groups.push_back(group);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> TriageQueue::Decide() {
  bool wrote = false;
  while (!shard_.queue.empty()) {
    const Suspect& suspect = shard_.queue.front();
    LS_ASSIGN_OR_RETURN(Resolution resolution, Peek(suspect));
    if (resolution.needs != Effort::kNone) break;
    wrote |= resolution.finding.has_value();
    LS_RETURN_IF_ERROR(Apply(suspect, std::move(resolution)));
    states_.erase(suspect.index);
    decided_.push_back(suspect.file);
    shard_.queue.erase(shard_.queue.begin());
  }
  return wrote;
}

void TriageQueue::Tidy() {
  std::error_code ignored;
  for (const std::string& file : std::exchange(decided_, {})) {
    // Large tensors lie beside a case.
    for (const char* suffix : {"", ".data"})
      std::filesystem::remove_all(absl::StrCat(folder_, "/", file, suffix), ignored);
  }
}

}  // namespace lockstep
