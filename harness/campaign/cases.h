// The cases of a run, and checking a stretch of them in this process.

#ifndef LOCKSTEP_HARNESS_CAMPAIGN_CASES_H_
#define LOCKSTEP_HARNESS_CAMPAIGN_CASES_H_

#include <optional>
#include <vector>

#include "harness/campaign/run.h"
#include "harness/oracles/oracle.h"

namespace lockstep {

struct BatchResult {
  int64_t cases = 0;  // If `failure` failed, it is the last of them.
  int64_t skipped = 0;
  Counters reached;
  Verdict failure;
  std::string oracle;  // That gave the failure. Empty after a crash or a hang.
  int result = -1;     // The output that was wrong, on an outside target.
  ElementCounts elements;
  // The indices of the cases that were compiled together with the failing one, and its own.
  std::vector<int64_t> together;
  bool passed_alone = false;  // Whether the failing case has already passed by itself.

  // Adds one case, with what its checks reached and judged.
  void Count(const Graph& graph, bool checked, Counters by_checks,
             const std::vector<Judged>& judged);

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(cases, skipped, reached, failure, oracle, result, elements, together, passed_alone);
  }
};

// Case i depends only on the spec and on i.
class CaseSource {
 public:
  // With `seeds`, cases are mutations of those graphs.
  static absl::StatusOr<CaseSource> Create(const RunSpec& spec, std::vector<Graph> seeds = {});

  Case Make(int64_t index) const { return Make(index, generator_); }
  Case Make(int64_t index, const GeneratorOptions& options) const;
  const RunSpec& spec() const { return spec_; }
  std::vector<const Oracle*> OraclesFor(int64_t index) const;
  uint64_t seed() const { return spec_.seed; }

  // How many cases Check should get at a time, so that their kernels share a module. 0 if the
  // backend builds none.
  int cases_per_module() const;
  // The cases first, first + stride, ..., up to `count` of them or the first that fails.
  absl::StatusOr<BatchResult> Check(Target& target, int64_t first, int64_t stride,
                                    int64_t count) const;

  // For a target that takes batches: all `count` cases, as stretches that each end at a failure.
  absl::StatusOr<std::vector<BatchResult>> CheckBatch(Target& target, int64_t first, int64_t stride,
                                                      int64_t count) const;

 private:
  CaseSource() = default;
  absl::StatusOr<BatchResult> CheckEach(Target& target, int64_t first, int64_t stride,
                                        int64_t count) const;

  RunSpec spec_;
  GeneratorOptions generator_;
  std::vector<const Oracle*> oracles_;
  std::vector<Graph> seeds_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CAMPAIGN_CASES_H_
