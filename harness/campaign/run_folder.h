// A run on disk: `run.json`, and a case in `findings/` for each cause. docs/fuzzing.md has the
// format. Files are replaced whole, and a case is written before the run that names it, so a kill
// at any moment leaves a run that can be resumed.

#ifndef LOCKSTEP_HARNESS_CAMPAIGN_RUN_FOLDER_H_
#define LOCKSTEP_HARNESS_CAMPAIGN_RUN_FOLDER_H_

#include <memory>
#include <string>
#include <vector>

#include "harness/campaign/run.h"

namespace lockstep {

inline constexpr int kRunFormatVersion = 2;

bool IsRunFolder(const std::string& path);
absl::StatusOr<FuzzRun> ReadRun(const std::string& path);

// The one writer of a folder. Its lock dies with the process.
class RunFolder {
 public:
  static absl::StatusOr<std::unique_ptr<RunFolder>> Lock(const std::string& path);
  ~RunFolder();

  const std::string& path() const { return path_; }
  // The run that the folder holds, which must be of this spec and origin and have this shard, or a
  // new one. That shard comes first.
  absl::StatusOr<FuzzRun> Resume(const RunSpec& spec, int64_t shard, int64_t shards) const;
  absl::Status Save(const FuzzRun& run) const;

 private:
  RunFolder(std::string path, int lock) : path_(std::move(path)), lock_(lock) {}

  std::string path_;
  int lock_;
};

// Joins shards of one run, in any order, into `out`. Of two copies of a shard, the further one
// wins.
absl::StatusOr<FuzzRun> MergeRuns(const std::vector<std::string>& paths, const std::string& out);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CAMPAIGN_RUN_FOLDER_H_
