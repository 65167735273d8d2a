#include "harness/bisect/applications.h"

#include "compiler/base/names.h"

namespace lockstep {
namespace {

// With this off, a graph runs as it was traced.
constexpr char kGraphSwitch[] = "graphs/compile";

}  // namespace

absl::Status BlameApplication(const Experiments& experiments, const std::string& given,
                              const ProbeResult& failing, Blame& blame) {
  const bool mandatory = blame.site.empty();
  const std::string name = mandatory ? kGraphSwitch : blame.site,
                    base = mandatory ? given : blame.first_bad;
  const auto own = [&](ProbeResult run) {
    std::erase_if(run.asked,
                  [&](const std::string& site) { return !site.starts_with(name + "@"); });
    return run;
  };
  const auto pattern = [&](const AllowedSites& allowed) {
    std::string terms = base.empty() ? name : base + "," + name;
    for (const std::string& site : allowed.sites) absl::StrAppend(&terms, ",+", site);
    return allowed.all ? base : terms;
  };
  const ProbeResult all = own(failing);
  std::vector<std::string> needed = all.asked;
  if (needed.size() > 1) {
    absl::Status error;
    const auto probe = [&](const AllowedSites& allowed) -> std::optional<ProbeResult> {
      if (allowed.all) return all;
      if (allowed.sites.empty() && !mandatory) return ProbeResult{Outcome::kPass, all.asked};
      absl::StatusOr<ProbeResult> run = experiments.run(pattern(allowed), {});
      error = run.status();
      return run.ok() ? std::optional(own(*std::move(run))) : std::nullopt;
    };
    const SearchResult found = SearchSites(probe, {.max_causes = 1, .assume_deterministic = true});
    LS_RETURN_IF_ERROR(error);
    if (found.causes.empty()) return absl::OkStatus();
    needed = found.causes[0].sites;
    if (!mandatory) {
      blame.last_good = pattern(found.causes[0].last_good);
      blame.first_bad = pattern(found.causes[0].first_bad);
    }
  }
  if (needed.empty()) return absl::OkStatus();
  blame.culprit.site = needed.back().substr(name.size() + 1);
  blame.with.insert(blame.with.end(), needed.begin(), needed.end() - 1);
  return absl::OkStatus();
}

}  // namespace lockstep
