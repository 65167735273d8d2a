// `faults`: the planted faults, and how well the harness does on each.

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "compiler/faults/fault.h"
#include "harness/campaign/campaign.h"
#include "tools/cli/commands.h"
#include "tools/cli/json.h"
#include "tools/cli/models.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

constexpr double kDefaultSeconds = 60;

// The value that this share of them do not exceed.
double Quantile(std::vector<double> values, double share) {
  std::sort(values.begin(), values.end());
  return values.empty()
             ? 0
             : values[std::max<int64_t>(
                          std::llround(std::ceil(share * static_cast<double>(values.size()))), 1) -
                      1];
}

// Over several searches.
struct Score {
  int searches = 0, blamed = 0, within_bound = 0;
  std::vector<double> cases, seconds, nodes, triage_seconds;

  void Add(const FaultInfo& fault, const std::optional<Finding>& found) {
    ++searches;
    if (!found) return;
    blamed += found->culprits.size() == 1 && found->culprits[0].subsystem == fault.subsystem &&
              found->culprits[0].pass == fault.pass;
    within_bound +=
        found->bisect_probes <= 2 * std::log2(std::max(found->sites, 1)) * found->sites_needed + 12;
    cases.push_back(static_cast<double>(found->first_case + 1));
    seconds.push_back(found->found_after_seconds);
    nodes.push_back(found->nodes);
    triage_seconds.push_back(found->triage_seconds);
  }

  std::string Row(const char* name) const {
    return absl::StrFormat("%-31s %3d/%-3d %6.0f %7.2f %7.2f %6d %6d %4.0f %4.0f %4.0f %7.2f\n",
                           name, cases.size(), searches, Quantile(cases, 0.5),
                           Quantile(seconds, 0.5), Quantile(seconds, 1), blamed, within_bound,
                           Quantile(nodes, 0.5), Quantile(nodes, 0.9), Quantile(nodes, 1),
                           Quantile(triage_seconds, 0.5));
  }

  Json::Members Members() const {
    return {{"searches", searches}, {"found", cases.size()},
            {"blamed", blamed},     {"within_probe_bound", within_bound},
            {"cases", cases},       {"seconds", seconds},
            {"nodes", nodes},       {"triage_seconds", triage_seconds}};
  }
};

// A plain run, up to its first finding.
absl::StatusOr<std::optional<Finding>> Search(const FaultInfo& fault, uint64_t seed,
                                              const Flags& flags, Prober& prober) {
  LS_ASSIGN_OR_RETURN(const double seconds, ParseSeconds(flags.time, kDefaultSeconds));
  LS_ASSIGN_OR_RETURN(const TemporaryFolder scratch, TemporaryFolder::Create(prober.scratch()));
  LS_ASSIGN_OR_RETURN(const std::unique_ptr<RunFolder> folder, RunFolder::Lock(scratch.path()));
  FuzzRun run = {{.seed = seed,
                  .nodes = flags.nodes,
                  .ops = flags.ops,
                  .dtypes = flags.dtypes,
                  .settings = {{"inject", fault.name}}},
                 {Shard()}};
  LS_RETURN_IF_ERROR(Fuzz(run, *folder, prober, {.seconds = seconds, .findings = 1}));
  if (prober.stopped()) return absl::CancelledError("interrupted");
  if (run.shards[0].findings.empty()) return std::nullopt;
  return run.shards[0].findings[0];
}

}  // namespace

absl::StatusOr<int> FaultsCommand(const Flags& flags) {
  for (const std::string& name : flags.arguments) LS_RETURN_IF_ERROR(FaultNamed(name).status());
  LS_ASSIGN_OR_RETURN(Bench bench, OpenBench(flags, kDefaultSeconds));
  if (flags.score && !flags.json) {
    Say(absl::StrFormat("%-31s %7s %6s %15s %6s %6s %14s %7s\n", "", "", "median",
                        "seconds to find", "blamed", "probes", "ops left", "seconds"),
        absl::StrFormat("%-31s %7s %6s %7s %7s %6s %6s %4s %4s %4s %7s\n", "fault", "found",
                        "cases", "median", "most", "right", "in bound", "med", "90%", "most",
                        "triage"));
  }
  std::vector<Json> rows;
  Score all;
  for (const FaultInfo& fault : AllFaults()) {
    if (!flags.arguments.empty() && std::ranges::count(flags.arguments, fault.name) == 0) continue;
    Score score;
    for (int i = 0; flags.score && i < flags.seeds; ++i) {
      LS_ASSIGN_OR_RETURN(const std::optional<Finding> found,
                          Search(fault, flags.seed.value_or(0) + i, flags, bench.prober));
      score.Add(fault, found);
      all.Add(fault, found);
    }
    Json::Members row = {{"name", fault.name},
                         {"subsystem", fault.subsystem},
                         {"pass", fault.pass},
                         {"description", fault.description}};
    if (flags.score) row.emplace_back("score", Json::Object(score.Members()));
    rows.push_back(Json::Object(row));
    if (!flags.json)
      Say(flags.score ? score.Row(fault.name)
                      : absl::StrFormat("%-31s %s/%s\n    %s\n", fault.name, fault.subsystem,
                                        fault.pass, fault.description));
    std::fflush(stdout);
  }
  flags.json ? Json(rows).Print() : Say(flags.score ? all.Row("all") : "");
  return std::ssize(all.cases) == all.searches ? kExitClean : kExitFinding;
}

}  // namespace lockstep
