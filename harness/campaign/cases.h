// The cases of a run, and checking a batch of them in this process.

#ifndef LOCKSTEP_HARNESS_CAMPAIGN_CASES_H_
#define LOCKSTEP_HARNESS_CAMPAIGN_CASES_H_

#include <optional>
#include <vector>

#include "harness/campaign/corpus.h"
#include "harness/campaign/run.h"
#include "harness/oracles/batch.h"

namespace lockstep {

// Cases in a row, of which only the last may have failed.
struct Stretch {
  int64_t cases = 0;
  int64_t skipped = 0;
  Counters reached;
  ElementCounts elements;
  std::optional<Suspect> suspect;
  // For each feature, the first case that reached it, or -1 if that failed or was skipped.
  std::map<std::string, int64_t> firsts;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(cases, skipped, reached, elements, suspect, firsts);
  }
};

// Case i depends only on the spec, the target, i, and the corpus up to its horizon.
class CaseSource {
 public:
  // With `seeds`, all cases are mutations of those. `target` and `corpus` must outlive this.
  static absl::StatusOr<CaseSource> Create(const RunSpec& spec, Target& target,
                                           std::vector<Case> seeds = {},
                                           const Corpus* corpus = nullptr);

  const RunSpec& spec() const { return spec_; }
  absl::StatusOr<Case> Make(int64_t index) const;
  // As this oracle checks it.
  absl::StatusOr<Case> Make(int64_t index, const std::string& oracle) const;
  std::vector<const Oracle*> OraclesFor(const Case& c, int64_t index) const;

  // How many cases Check should get at a time, since they are compiled together. 0: any number.
  int batch_size() const { return batch_size_; }
  // The `count` cases first, first + stride, and so on.
  absl::StatusOr<std::vector<Stretch>> Check(int64_t first, int64_t stride, int64_t count) const;

 private:
  class Batch;

  CaseSource(RunSpec spec, Target& target) : spec_(std::move(spec)), target_(&target) {}
  uint64_t DrawIndex(int64_t index) const;
  absl::StatusOr<const Case*> ParentOf(int64_t index) const;
  absl::StatusOr<Case> Generate(int64_t index, const Case* parent) const;

  RunSpec spec_;
  Target* target_;
  GeneratorOptions generator_;
  std::vector<Oracle> oracles_;
  std::vector<Case> seeds_;
  const Corpus* corpus_ = nullptr;
  GenerateRequest of_target_;
  double target_share_ = 0;  // Of the cases, which the target makes.
  int batch_size_ = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CAMPAIGN_CASES_H_
