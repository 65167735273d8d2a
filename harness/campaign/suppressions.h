// Mutes known findings, by a file that people write. docs/suppressions.md has its format.

#ifndef LOCKSTEP_HARNESS_CAMPAIGN_SUPPRESSIONS_H_
#define LOCKSTEP_HARNESS_CAMPAIGN_SUPPRESSIONS_H_

#include <string>
#include <vector>

#include "harness/campaign/run.h"

namespace lockstep {

inline constexpr int kSuppressionsFormatVersion = 1;

class Suppressions {
 public:
  // With no paths, nothing is muted.
  static absl::StatusOr<Suppressions> Read(const std::vector<std::string>& paths);
  // `file_name` is for messages.
  absl::Status Add(absl::string_view content, const std::string& file_name);

  // "FILE:LINE" of the first line that matches, or "". An empty `target` is Lockstep's compiler.
  std::string Match(const Finding& finding, const std::string& target) const;

  // Sets `muted_by`, and remembers every line that matched.
  void Mute(Finding& finding, const std::string& target);
  // A message for each line that no call of Mute has matched.
  std::vector<std::string> Unused() const;

 private:
  struct Term {
    std::string key, pattern;
  };
  struct Line {
    std::string place;
    std::vector<Term> terms;
    bool used = false;

    bool Matches(const Finding& finding, const std::string& target) const;
  };

  static absl::StatusOr<std::vector<Term>> ParseTerms(absl::string_view text);

  std::vector<Line> lines_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CAMPAIGN_SUPPRESSIONS_H_
