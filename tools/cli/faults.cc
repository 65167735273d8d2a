// `faults`: the planted faults, and how well the harness does on each.

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "compiler/faults/fault.h"
#include "compiler/process/child.h"
#include "harness/campaign/campaign.h"
#include "harness/lockstep/struck_sites.h"
#include "harness/triage/triage.h"
#include "tools/cli/commands.h"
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

// What one search found, and how the harness did with it.
struct Searched {
  int64_t cases = 0;
  double seconds = 0, triage_seconds = 0;
  int nodes = 0;
  // The first two hold for the case as it was found and as it was reduced.
  bool right_pass = true, right_site = true, within_bound = false;
  std::vector<std::string> misses;
};

// Over several searches.
struct Score {
  int searches = 0, blamed = 0, right_site = 0, within_bound = 0;
  std::vector<double> cases, seconds, nodes, triage_seconds;

  void Add(const std::optional<Searched>& found) {
    ++searches;
    if (!found) return;
    blamed += found->right_pass;
    right_site += found->right_site;
    within_bound += found->within_bound;
    cases.push_back(static_cast<double>(found->cases));
    seconds.push_back(found->seconds);
    nodes.push_back(found->nodes);
    triage_seconds.push_back(found->triage_seconds);
  }

  std::string Row(const char* name) const {
    return absl::StrFormat("%-31s %3d/%-3d %6.0f %7.2f %7.2f %5d %5d %8d %4.0f %4.0f %4.0f %7.2f\n",
                           name, cases.size(), searches, Quantile(cases, 0.5),
                           Quantile(seconds, 0.5), Quantile(seconds, 1), blamed, right_site,
                           within_bound, Quantile(nodes, 0.5), Quantile(nodes, 0.9),
                           Quantile(nodes, 1), Quantile(triage_seconds, 0.5));
  }

  Json AsJson() const {
    return {{"searches", searches},    {"found", cases.size()},
            {"blamed", blamed},        {"within_probe_bound", within_bound},
            {"cases", cases},          {"seconds", seconds},
            {"nodes", nodes},          {"triage_seconds", triage_seconds},
            {"right_site", right_site}};
  }
};

absl::Status JudgeBlame(const FaultInfo& fault, const Case& c, const Bisection& bisection,
                        Prober& prober, Searched& searched) {
  const bool found = !bisection.blames.empty();
  LS_ASSIGN_OR_RETURN(const bool right_site,
                      found ? NamesSite(fault, c, bisection.blames[0], prober) : false);
  searched.right_pass &= found && NamesPass(fault, bisection.blames[0]);
  searched.right_site &= right_site;
  if (!right_site)
    searched.misses.push_back(absl::StrCat(
        "with ", Counted(c.graph.CountOps(), "op"), ": ",
        found ? "blamed " + Describe(bisection.blames[0].culprit) : NameOf(bisection.verdict)));
  return absl::OkStatus();
}

// Takes the case apart as a run does.
absl::Status Judge(const FaultInfo& fault, const Case& c, Prober& prober, Searched& searched) {
  const double start = Now();
  LS_ASSIGN_OR_RETURN(const Bisection bisection,
                      BisectCase(c, prober, {.assume_deterministic = true, .max_causes = 1}));
  LS_ASSIGN_OR_RETURN(const Triaged triaged, Triage(c, bisection, prober));
  searched.triage_seconds = Now() - start;
  searched.nodes = triaged.c.graph.CountOps();
  const int needed = bisection.blames.empty() ? 0 : bisection.blames[0].sites_needed();
  searched.within_bound =
      bisection.probes <= 2 * std::log2(std::max(bisection.sites, 1)) * needed + 12;
  if (!searched.within_bound)
    searched.misses.push_back(absl::StrCat(bisection.probes, " probes for ", needed, " of ",
                                           Counted(bisection.sites, "site")));
  LS_RETURN_IF_ERROR(JudgeBlame(fault, c, bisection, prober, searched));
  return JudgeBlame(fault, triaged.c, triaged.bisection, prober, searched);
}

// A plain run, up to its first finding.
absl::StatusOr<std::optional<Searched>> Search(const FaultInfo& fault, uint64_t seed,
                                               const Flags& flags, Prober& prober) {
  LS_ASSIGN_OR_RETURN(const double seconds, ParseSeconds(flags.time, kDefaultSeconds));
  LS_ASSIGN_OR_RETURN(const TemporaryFolder scratch, TemporaryFolder::Create(prober.scratch()));
  LS_ASSIGN_OR_RETURN(const std::unique_ptr<RunFolder> folder, RunFolder::Lock(scratch.path()));
  FuzzRun run = {{.seed = seed,
                  .nodes = flags.nodes,
                  .ops = flags.ops,
                  .dtypes = flags.dtypes,
                  .settings = {{"inject", fault.name}},
                  .triage = false},
                 {Shard()}};
  LS_RETURN_IF_ERROR(Fuzz(run, *folder, prober, {.seconds = seconds, .findings = 1}));
  if (prober.stopped()) return absl::CancelledError("interrupted");
  if (run.shards[0].findings.empty()) return std::nullopt;
  const Finding& finding = run.shards[0].findings[0];
  Searched searched = {.cases = finding.first_case + 1, .seconds = finding.found_after_seconds};
  LS_ASSIGN_OR_RETURN(const Case c,
                      ReadCase(scratch.path() + "/" + finding.file, prober.target().ops()));
  LS_RETURN_IF_ERROR(Judge(fault, c, prober, searched));
  if (prober.stopped()) return absl::CancelledError("interrupted");
  for (const std::string& miss : searched.misses)
    absl::FPrintF(stderr, "%s, seed %d: %s\n", fault.name, seed, miss);
  return searched;
}

}  // namespace

absl::StatusOr<int> FaultsCommand(const Flags& flags) {
  for (const std::string& name : flags.arguments) LS_RETURN_IF_ERROR(FaultNamed(name).status());
  LS_ASSIGN_OR_RETURN(Bench bench, OpenBench(flags, kDefaultSeconds));
  if (flags.score && !flags.json) {
    Say(absl::StrFormat("%-31s %7s %6s %15s %11s %8s %14s %7s\n", "", "", "median",
                        "seconds to find", "right blame", "probes", "ops left", "seconds"),
        absl::StrFormat("%-31s %7s %6s %7s %7s %5s %5s %8s %4s %4s %4s %7s\n", "fault", "found",
                        "cases", "median", "most", "pass", "site", "in bound", "med", "90%", "most",
                        "triage"));
  }
  std::vector<Json> rows;
  Score all;
  for (const FaultInfo& fault : AllFaults()) {
    if (!flags.arguments.empty() && std::ranges::count(flags.arguments, fault.name) == 0) continue;
    Score score;
    for (int i = 0; flags.score && i < flags.seeds; ++i) {
      LS_ASSIGN_OR_RETURN(const std::optional<Searched> found,
                          Search(fault, flags.seed.value_or(0) + i, flags, bench.prober));
      score.Add(found);
      all.Add(found);
    }
    Json row = {{"name", fault.name},
                {"subsystem", fault.subsystem},
                {"pass", fault.pass},
                {"description", fault.description}};
    if (flags.score) row["score"] = score.AsJson();
    rows.push_back(row);
    if (!flags.json)
      Say(flags.score ? score.Row(fault.name)
                      : absl::StrFormat("%-31s %s/%s\n    %s\n", fault.name, fault.subsystem,
                                        fault.pass, fault.description));
    std::fflush(stdout);
  }
  flags.json ? PrintJson(rows) : Say(flags.score ? all.Row("all") : "");
  return std::ssize(all.cases) == all.searches ? kExitClean : kExitFinding;
}

}  // namespace lockstep
