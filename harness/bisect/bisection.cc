#include "harness/bisect/bisection.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "compiler/gate/passes.h"
#include "compiler/gate/pattern.h"
#include "harness/bisect/attribute.h"

namespace lockstep {
namespace {

constexpr int kMostShownLines = 16;

std::string Workaround(const SiteParts& site) {
  const PassInfo* pass = FindPass(site.pass);
  if (pass != nullptr && !pass->off.empty() && site.rule != "capture") return pass->off;
  return absl::StrCat("gate=-*/", site.pass, "/", site.rule, "@*");
}

class SiteBisector {
 public:
  SiteBisector(const PatternProbe& probe, const std::string& gate, GatePattern given,
               const BisectOptions& options, const Experiments* experiments)
      : probe_(probe),
        gate_(gate),
        given_(std::move(given)),
        options_(options),
        experiments_(experiments),
        // Every search begins by finding the graph.
        from_(options.from == "pre_grad_graph" ? "" : EscapeSitePart(options.from)) {}

  absl::StatusOr<Bisection> Run() {
    const SearchResult result =
        SearchSites(std::bind_front(&SiteBisector::Probe, this),
                    {.max_causes = options_.max_causes,
                     .assume_deterministic = options_.assume_deterministic,
                     .keep_to_budget = options_.keep_to_budget,
                     .before_repeats = std::bind_front(&SiteBisector::Examine, this),
                     .halve_only = options_.halve_only});
    if (!error_.ok() && !absl::IsCancelled(error_)) return error_;
    if (result.verdict == SearchVerdict::kFailsWithAllRefused && !from_.empty()) {
      return result.sites == 0
                 ? Invalid("no site here belongs to a graph, subsystem or pass named ",
                           Quoted(options_.from))
                 : Invalid("it still fails with every site of ", Quoted(options_.from),
                           " refused; bisect without --from");
    }
    using enum Bisection::Verdict;
    constexpr Bisection::Verdict kVerdicts[] = {kFound, kDoesNotFail,  kFound,
                                                kFlaky, kInconclusive, kStopped};
    const Bisection::Verdict searched =
        error_.ok() ? kVerdicts[static_cast<int>(result.verdict)] : kStopped;
    if (searched != kFound) found_.verdict = searched;
    if (found_.verdict != kFound) found_.blames.clear();
    if (searched == kStopped) {
      for (const Cause& cause : result.causes)
        found_.blames.push_back(BlameSite(cause, cause.sites.size() - 1));
    }
    found_.suspects = result.suspects;
    found_.probes = result.probes + OtherProbes();
    found_.sites = result.sites;
    return std::move(found_);
  }

 private:
  std::string PatternOf(const AllowedSites& allowed) const {
    if (allowed.all) return gate_;
    const std::string only = OnlySites(allowed.sites);
    return from_.empty() ? only
                         : absl::StrCat(gate_, gate_.empty() ? "" : ",", "-", from_, "/*,-*/",
                                        from_, "/*", only.substr(2));
  }

  std::optional<ProbeResult> Probe(const AllowedSites& allowed) {
    if (!error_.ok()) return std::nullopt;
    const std::string pattern = PatternOf(allowed);
    absl::StatusOr<ProbeResult> answer = probe_(pattern);
    error_ = answer.status();
    if (!answer.ok()) return std::nullopt;
    failed_otherwise_[Fingerprint(pattern)] = answer->failed_otherwise;
    std::erase_if(answer->asked, [&](const std::string& site) {
      return !given_.Allows(site) ||
             !(from_.empty() || absl::StrContains("/" + site, "/" + from_ + "/"));
    });
    return *std::move(answer);
  }

  absl::StatusOr<bool> FailsOtherwise(const std::string& pattern) {
    const auto known = failed_otherwise_.find(Fingerprint(pattern));
    if (known != failed_otherwise_.end()) return known->second;
    LS_ASSIGN_OR_RETURN(const ProbeResult answer, experiments_->run(pattern, {}));
    return answer.failed_otherwise;
  }

  Blame BlameSite(const Cause& cause, size_t position) const {
    const SiteParts site = SplitSite(cause.sites[position]);
    Blame blame = {{site.subsystem, site.pass, cause.sites[position]},
                   cause.sites,
                   PatternOf(cause.without[position]),
                   PatternOf(cause.first_bad),
                   Workaround(site)};
    std::erase(blame.with, cause.sites[position]);
    blame.last_good_fails_otherwise = failed_otherwise_.at(Fingerprint(blame.last_good));
    return blame;
  }

  absl::Status AddBlames(const Cause& cause) {
    Attribution culprit = {cause.sites.size() - 1};
    // Under `from` other sites are allowed too, so to clear these is not to accuse mandatory code.
    if (experiments_ != nullptr && from_.empty()) {
      LS_ASSIGN_OR_RETURN(culprit, Attribute(cause, *experiments_,
                                             std::bind_front(&SiteBisector::FailsOtherwise, this)));
    }
    Blame blame = BlameSite(cause, culprit.site.value_or(cause.sites.size() - 1));
    if (!culprit.site) {
      Bisection mandatory = {.verdict = Bisection::Verdict::kFound};
      LS_RETURN_IF_ERROR(experiments_->blame_mandatory(culprit.gate, mandatory));
      if (mandatory.verdict == Bisection::Verdict::kFlaky) found_.verdict = mandatory.verdict;
      if (!mandatory.blames.empty()) {
        blame.culprit = mandatory.blames[0].culprit;
        blame.with = cause.sites;
      }
    }
    found_.blames.push_back(std::move(blame));
    return absl::OkStatus();
  }

  int Examine(const std::vector<Cause>& causes) {
    if (causes.empty() && experiments_ != nullptr && from_.empty())
      error_ = experiments_->blame_mandatory(OnlySites({}), found_);
    for (const Cause& cause : causes) {
      if (error_.ok()) error_ = AddBlames(cause);
    }
    return OtherProbes();
  }

  int OtherProbes() const { return experiments_ != nullptr ? experiments_->probes() : 0; }

  const PatternProbe& probe_;
  const std::string& gate_;
  const GatePattern given_;
  const BisectOptions& options_;
  const Experiments* experiments_;
  const std::string from_;
  absl::flat_hash_map<std::string, bool> failed_otherwise_;  // By each pattern's fingerprint.
  absl::Status error_;
  Bisection found_ = {.verdict = Bisection::Verdict::kFound};
};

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
  for (const Blame& blame : blames) all.push_back(blame.culprit);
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

absl::StatusOr<Bisection> BisectSites(const PatternProbe& probe, const std::string& gate,
                                      const BisectOptions& options,
                                      const Experiments* experiments) {
  LS_ASSIGN_OR_RETURN(GatePattern given, GatePattern::Parse(gate));
  if (given.stop()) return Invalid("a bisection sets stop= itself; take it out of the gate");
  return SiteBisector(probe, gate, std::move(given), options, experiments).Run();
}

}  // namespace lockstep
