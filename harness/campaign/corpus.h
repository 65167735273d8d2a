// The cases that were the first to reach something, kept to be mutated.
//
// They are files in the run's folder, which is how workers get them. A case is mutated only from
// entries that came well before it, so that neither the number of jobs nor a kill changes a run.

#ifndef LOCKSTEP_HARNESS_CAMPAIGN_CORPUS_H_
#define LOCKSTEP_HARNESS_CAMPAIGN_CORPUS_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/generator/choices.h"
#include "harness/target/target.h"

namespace lockstep {

// Whether reaching it for the first time keeps a case.
bool IsFeature(const std::string& counter);

class Corpus {
 public:
  // For one of `shards` shards of the run in `run_folder`.
  Corpus(const std::string& run_folder, const Target& target, int64_t shard, int64_t shards);

  // Case `index` needs all of the shard's cases before this one to be done.
  int64_t Horizon(int64_t index) const;
  // Null if there is none yet.
  absl::StatusOr<const Case*> Pick(int64_t index, Choices& choices) const;

  absl::Status Keep(int64_t index, const Case& c, const std::vector<std::string>& features) const;
  // An entry that an earlier run left in the file `path`, before this run begins.
  absl::Status Adopt(const Case& c, const std::string& path) const;
  std::set<std::string> AdoptedFeatures() const;
  // Copies this run's own entries into a folder that other runs may write at the same time.
  absl::Status Publish(const std::string& folder) const;

 private:
  absl::Status Write(const std::string& name, const Case& c,
                     const std::vector<std::string>& features) const;

  const std::string folder_;
  const Target& target_;
  const int64_t shard_, shards_, least_lag_;
  mutable int64_t listed_at_ = -1;  // A horizon.
  mutable std::vector<std::string> listed_;
  mutable std::map<std::string, Case> loaded_;
};

// The entries of one run's folder go into another's.
absl::Status MergeCorpus(const std::string& from_run, const std::string& to_run);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CAMPAIGN_CORPUS_H_
