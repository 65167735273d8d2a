// What checking a case with one oracle gives.

#ifndef LOCKSTEP_HARNESS_ORACLES_VERDICT_H_
#define LOCKSTEP_HARNESS_ORACLES_VERDICT_H_

#include <algorithm>
#include <string>
#include <vector>

#include "compiler/base/status.h"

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

struct Verdict {
  enum class Kind : uint8_t { kPass, kFail, kSkip };

  Kind kind = Kind::kPass;
  // How it failed, or why it was skipped. It holds no name, shape or value of the case.
  std::string signature;
  std::string detail;  // For people.
  // For outputs, then mutated inputs, then gradients. Empty if the target gave no results.
  std::vector<Judged> judged;

  bool failed() const { return kind == Kind::kFail; }
  bool passed() const { return kind == Kind::kPass; }
  static Verdict Fail(std::string signature, std::string detail) {
    return {Kind::kFail, std::move(signature), std::move(detail)};
  }
  static Verdict Skip(std::string reason) { return {Kind::kSkip, std::move(reason)}; }

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(kind, signature, detail, judged);
  }
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_VERDICT_H_
