// The failures of a run, from when they are seen until they count under a finding. Workers make
// their steps in any order, and they are decided in the order of their cases.

#ifndef LOCKSTEP_HARNESS_CAMPAIGN_TRIAGE_QUEUE_H_
#define LOCKSTEP_HARNESS_CAMPAIGN_TRIAGE_QUEUE_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/campaign/resolve.h"

namespace lockstep {

class TriageQueue {
 public:
  // `command` and `preloads` are recorded in findings.
  TriageQueue(Shard& shard, const CaseSource& source, Prober& prober, std::string folder,
              std::string command, std::vector<Preload> preloads);

  // Writes its case.
  absl::Status Add(Suspect suspect);

  struct Job {
    int64_t index;  // Of the case.
    Effort effort;
    bool guess = false;  // An earlier failure may well make it needless.
  };
  // Those that a worker could take now, the most useful first, and no more than `most`.
  absl::StatusOr<std::vector<Job>> Ready(int most);
  // The request for a worker, which may run so many probes at once.
  std::string Begin(const Job& job, int probes);
  // The worker's side.
  std::string Work(absl::string_view request) const;
  absl::Status Finish(int64_t index, absl::string_view answer);

  // Decides the failures at the front whose steps are all made, and writes their findings. Tells
  // whether any was written.
  absl::StatusOr<bool> Decide();
  // Removes the cases of decided failures. The run must have been saved without them.
  void Tidy();

 private:
  struct State {
    Notebook notebook;
    bool busy = false;
  };

  absl::StatusOr<Resolution> Peek(const Suspect& suspect);
  absl::Status Write(const std::string& file, Case c) const;
  absl::Status Apply(const Suspect& suspect, Resolution resolution);

  Shard& shard_;
  const CaseSource& source_;
  Prober& prober_;
  const std::string folder_, command_;
  const std::vector<Preload> preloads_;
  std::map<int64_t, State> states_;  // By case.
  std::vector<std::string> decided_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CAMPAIGN_TRIAGE_QUEUE_H_
