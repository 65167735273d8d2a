// The cases of a run on an outside target: only of the ops and dtypes that it takes, with values
// that mostly stay clear of what specifications leave open, and checked in batches.

#ifndef LOCKSTEP_HARNESS_CAMPAIGN_OUTSIDE_CASES_H_
#define LOCKSTEP_HARNESS_CAMPAIGN_OUTSIDE_CASES_H_

#include <vector>

#include "harness/campaign/cases.h"
#include "harness/target/outside.h"

namespace lockstep {

class OutsideCases {
 public:
  // Both must outlive this.
  static absl::StatusOr<OutsideCases> Create(const CaseSource& source, OutsideTarget& target);

  // The case that `oracle` checks at this index.
  Case Make(int64_t index, const std::string& oracle) const;

  // As CaseSource::CheckBatch. A case that fails has also been tried by itself.
  absl::StatusOr<std::vector<BatchResult>> Check(int64_t first, int64_t stride,
                                                 int64_t count) const;

 private:
  OutsideCases(const CaseSource& source, OutsideTarget& target)
      : source_(source), target_(target) {}

  bool Applies(const Comparison& comparison, const Graph& graph, int64_t index) const;

  const CaseSource& source_;
  OutsideTarget& target_;
  GeneratorOptions generator_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CAMPAIGN_OUTSIDE_CASES_H_
