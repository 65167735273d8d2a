// What checking a case with one oracle gives.

#ifndef LOCKSTEP_HARNESS_ORACLES_VERDICT_H_
#define LOCKSTEP_HARNESS_ORACLES_VERDICT_H_

#include <algorithm>
#include <string>
#include <vector>

#include "harness/target/target.h"

namespace lockstep {

// How much of one result of a graph a check has judged. An element is judged if a gross error in it
// would have been seen.
struct Judged {
  std::string result;  // As in "output 'y'".
  int64_t elements = 0;
  int64_t judged = 0;
  // By comparing two runs of a target that promises no bits, which may both be wrong.
  bool against_itself = false;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(result, elements, judged, against_itself);
  }
};

// Adds another check of the same graph. Each result keeps its better count, but one against
// a baseline comes first.
inline void MergeJudged(const std::vector<Judged>& more, std::vector<Judged>& all) {
  if (all.empty()) all = more;
  const auto weight = [](const Judged& j) { return std::pair(!j.against_itself, j.judged); };
  for (size_t i = 0; i < std::min(all.size(), more.size()); ++i)
    all[i] = std::ranges::max(all[i], more[i], {}, weight);
}

// It has a failure, or a reason for a skip, or else it is a pass.
struct Verdict {
  Failure failure;
  std::string skip;    // It holds no name, shape or value of the case.
  std::string detail;  // For people.
  // For outputs, then mutated inputs, then gradients. Empty if the target gave no results.
  std::vector<Judged> judged;
  bool no_effect = false;  // It was skipped since a setting under test had nothing to act on.
  std::optional<Repro> repro;
  // It is the expected side that crashed or gave an error, so not what the oracle varies.
  bool on_expected_side = false;
  std::vector<std::string> reached;  // For an open graph, as the names of Counters.

  bool failed() const { return static_cast<bool>(failure); }
  bool skipped() const { return !skip.empty(); }
  bool passed() const { return !failed() && !skipped(); }
  // Its signature or its reason.
  std::string summary() const { return failed() ? failure.signature() : skip; }

  static Verdict Fail(Failure::Kind kind, std::string detail) {
    return {.failure = {kind}, .detail = std::move(detail)};
  }
  static Verdict Skip(std::string reason, std::string detail = "") {
    return {.skip = std::move(reason), .detail = std::move(detail)};
  }
  // Skips in a target's own words.
  static Verdict Unsupported(absl::string_view message);
  static Verdict NoEffect(absl::string_view why);

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(failure, skip, detail, judged, no_effect, repro, on_expected_side, reached);
  }
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_VERDICT_H_
