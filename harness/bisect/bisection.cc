#include "harness/bisect/bisection.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "compiler/base/names.h"
#include "compiler/gate/passes.h"
#include "compiler/gate/pattern.h"

namespace lockstep {
namespace {

constexpr int kMostShownLines = 16;

std::string Workaround(const SiteParts& site) {
  const PassInfo* pass = FindPass(site.pass);
  if (pass != nullptr && !pass->off.empty() && site.rule != "capture") return pass->off;
  return absl::StrCat("gate=-*/", site.pass, "/", site.rule, "@*");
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
  std::string text;
  for (const auto& [sign, lines] : {std::pair("- ", &before), std::pair("+ ", &after)}) {
    const int64_t end = std::min<int64_t>(std::ssize(*lines), same + kMostShownLines);
    for (int64_t i = same; i < end; ++i) absl::StrAppend(&text, sign, (*lines)[i], "\n");
    if (end < std::ssize(*lines))
      absl::StrAppend(&text, sign, "(", std::ssize(*lines) - end, " more lines)\n");
  }
  return text;
}

const char* NameOf(Bisection::Verdict verdict) {
  constexpr const char* kNames[] = {"found", "does_not_fail", "fails_on_reference",
                                    "flaky", "inconclusive",  "stopped"};
  return kNames[static_cast<int>(verdict)];
}

absl::StatusOr<Bisection> BisectSites(const PatternProbe& probe, const std::string& gate,
                                      const BisectOptions& options) {
  LS_ASSIGN_OR_RETURN(const GatePattern given, GatePattern::Parse(gate));
  // Every search begins by finding the graph.
  const std::string from = options.from == "pre_grad_graph" ? "" : EscapeSitePart(options.from);
  const auto pattern_of = [&](const AllowedSites& allowed) {
    if (allowed.all) return gate;
    const std::string only = OnlySites(allowed.sites);
    return from.empty() ? only
                        : absl::StrCat(gate, gate.empty() ? "" : ",", "-", from, "/*,-*/", from,
                                       "/*", only.substr(2));
  };
  absl::Status error;
  const SearchResult result = SearchSites(
      [&](const AllowedSites& allowed) -> std::optional<ProbeResult> {
        absl::StatusOr<ProbeResult> answer = probe(pattern_of(allowed));
        error = answer.status();
        if (!answer.ok()) return std::nullopt;
        std::erase_if(answer->asked, [&](const std::string& site) {
          return !given.Allows(site) ||
                 !(from.empty() || absl::StrContains("/" + site, "/" + from + "/"));
        });
        return *std::move(answer);
      },
      {.max_causes = options.max_causes, .assume_deterministic = options.assume_deterministic});
  if (!error.ok() && !absl::IsCancelled(error)) return error;
  using enum Bisection::Verdict;
  constexpr Bisection::Verdict kVerdicts[] = {kFound, kDoesNotFail,  kFound,
                                              kFlaky, kInconclusive, kStopped};
  if (result.verdict == SearchVerdict::kFailsWithAllRefused && !from.empty() && result.sites == 0)
    return Invalid("no site here belongs to a graph, subsystem or pass named ",
                   Quoted(options.from));
  if (result.verdict == SearchVerdict::kFailsWithAllRefused && !from.empty())
    return Invalid("it still fails with every site of ", Quoted(options.from),
                   " refused; bisect without --from");
  Bisection bisection = {.verdict = kVerdicts[static_cast<int>(result.verdict)],
                         .suspects = result.suspects,
                         .probes = result.probes,
                         .sites = result.sites};
  for (const Cause& cause : result.causes) {
    const SiteParts site = SplitSite(cause.sites.back());
    bisection.blames.push_back({{site.subsystem, site.pass, cause.sites.back()},
                                {cause.sites.begin(), cause.sites.end() - 1},
                                pattern_of(cause.last_good),
                                pattern_of(cause.first_bad),
                                Workaround(site)});
  }
  return bisection;
}

}  // namespace lockstep
