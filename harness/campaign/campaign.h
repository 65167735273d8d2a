// Fuzzing: checks a run's cases in worker processes, and beside that triages those that fail.
//
// Results are taken in the order of the cases, whichever worker had them. So a run is the same with
// any number of jobs, and after any number of interruptions.

#ifndef LOCKSTEP_HARNESS_CAMPAIGN_CAMPAIGN_H_
#define LOCKSTEP_HARNESS_CAMPAIGN_CAMPAIGN_H_

#include <functional>
#include <string>
#include <vector>

#include "harness/campaign/run_folder.h"
#include "harness/campaign/suppressions.h"
#include "harness/oracles/prober.h"

namespace lockstep {

struct FuzzOptions {
  int64_t cases = INT64_MAX;     // Over all shards.
  double seconds = 1e18;         // Of this call. Cases that have begun are finished and triaged.
  int64_t findings = INT64_MAX;  // That are not muted.
  Suppressions suppressions;
  std::vector<Case> seeds;        // To mutate.
  std::string command;            // Recorded in findings.
  std::vector<Preload> preloads;  // The same.
  std::function<void(const Shard&)> on_progress;
};

// Goes on with the run's one shard, mutes its known findings, and saves it as it goes and at the
// end, also after an error.
absl::Status Fuzz(FuzzRun& run, const RunFolder& folder, Prober& prober,
                  const FuzzOptions& options);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CAMPAIGN_CAMPAIGN_H_
