#include "harness/bisect/bisection.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "harness/bisect/anatomy.h"

namespace lockstep {
namespace {

constexpr int kMostShownLines = 16;
constexpr size_t kMostComparedPairs = 4'000'000;

// Takes a longest common subsequence out of both.
void DropCommonLines(std::vector<std::string>& a, std::vector<std::string>& b) {
  std::vector common(a.size() + 1, std::vector<int>(b.size() + 1));
  for (size_t i = 1; i <= a.size(); ++i) {
    for (size_t j = 1; j <= b.size(); ++j)
      common[i][j] = a[i - 1] == b[j - 1] ? common[i - 1][j - 1] + 1
                                          : std::max(common[i - 1][j], common[i][j - 1]);
  }
  for (auto i = std::ssize(a), j = std::ssize(b); i > 0 && j > 0;) {
    if (a[i - 1] == b[j - 1]) {
      a.erase(a.begin() + --i);
      b.erase(b.begin() + --j);
    } else {
      --(common[i - 1][j] > common[i][j - 1] ? i : j);
    }
  }
}

}  // namespace

std::vector<Culprit> Bisection::culprits() const {
  std::vector<Culprit> all;
  for (const Blame& blame : blames) {
    all.push_back(blame.culprit);
    all.insert(all.end(), blame.accomplices.rbegin(), blame.accomplices.rend());
  }
  return all;
}

std::string ShowDifference(std::vector<std::string> before, std::vector<std::string> after) {
  while (!before.empty() && !after.empty() && before.back() == after.back()) {
    before.pop_back();
    after.pop_back();
  }
  const auto same = std::mismatch(before.begin(), before.end(), after.begin(), after.end()).first -
                    before.begin();
  before.erase(before.begin(), before.begin() + same);
  after.erase(after.begin(), after.begin() + same);
  if (before.size() * after.size() <= kMostComparedPairs) DropCommonLines(before, after);
  std::string text;
  for (const auto& [sign, lines] : {std::pair("- ", &before), std::pair("+ ", &after)}) {
    const int64_t end = std::min<int64_t>(std::ssize(*lines), kMostShownLines);
    for (int64_t i = 0; i < end; ++i) absl::StrAppend(&text, sign, (*lines)[i], "\n");
    if (end < std::ssize(*lines))
      absl::StrAppend(&text, sign, "(", std::ssize(*lines) - end, " more lines)\n");
  }
  return text;
}

std::string ShowFirstDifference(const std::vector<LoggedIr>& good,
                                const std::vector<LoggedIr>& bad) {
  const auto [before, after] = std::ranges::mismatch(good, bad);
  return before != good.end() && after != bad.end() && before->pass == after->pass
             ? ShowDifference(before->lines, after->lines)
             : "";
}

const char* NameOf(Bisection::Verdict verdict) {
  constexpr const char* kNames[] = {"found", "does_not_fail", "fails_on_reference",
                                    "flaky", "inconclusive",  "stopped"};
  return kNames[static_cast<int>(verdict)];
}

std::string VariableFor(const std::string& setting) {
  return "LOCKSTEP_" + absl::AsciiStrToUpper(setting);
}

}  // namespace lockstep
