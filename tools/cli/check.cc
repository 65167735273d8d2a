// `check`.

#include <nlohmann/json.hpp>

#include "compiler/base/names.h"
#include "harness/campaign/run_folder.h"
#include "harness/report/judged.h"
#include "harness/triage/recurrence.h"
#include "harness/triage/triage.h"
#include "tools/cli/commands.h"
#include "tools/cli/models.h"
#include "tools/cli/program.h"
#include "tools/cli/recorded.h"
#include "tools/cli/summary.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

constexpr double kDefaultTimeoutSeconds = 600;

struct Models {
  std::vector<std::string> paths;
  FoundWith found_with;  // Empty unless they are a run's findings.
};

absl::StatusOr<Models> ModelsIn(const std::string& path) {
  if (!IsFolder(path)) return Models{{path}};
  Models models;
  std::vector<std::string>& paths = models.paths;
  if (IsRunFolder(path)) {
    LS_ASSIGN_OR_RETURN(const FuzzRun run, ReadRun(path));
    for (const Finding& finding : Totals(run).findings) paths.push_back(path + "/" + finding.file);
    models.found_with = WhatRunUsed(run);
  } else {
    paths = ListFolder(path);
    std::erase_if(paths, [](const std::string& p) {
      return ExtensionOf(p) != ".case" && ExtensionOf(p) != ".onnx" && !IsModule(p);
    });
  }
  if (paths.empty()) Warn(path + " holds no case, model or finding");
  return models;
}

// The results with elements of which none was judged.
std::vector<std::string> UnjudgedResults(const Verdict& verdict) {
  std::vector<std::string> names;
  for (const Judged& result : verdict.judged) {
    if (result.elements > 0 && result.judged == 0) names.push_back(result.result);
  }
  return names;
}

// What a pass leaves unsaid.
std::string DescribeGaps(const Checked& checked, const Flags& flags) {
  std::string text;
  for (const Judged& result : checked.verdict.judged) {
    if (result.judged < result.elements)
      absl::StrAppend(&text, result.result, ": ", result.judged, " of ", result.elements,
                      " elements judged\n");
  }
  if (!checked.verdict.detail.empty()) absl::StrAppend(&text, checked.verdict.detail, "\n");
  for (const auto& [oracle, skip] : checked.skips) {
    if (!flags.oracles.empty() || skip.no_effect)
      absl::StrAppend(&text, "the oracle ", oracle, " skipped it: ", skip.skip, "\n");
  }
  return text;
}

// Checks files one by one, and adds up what they show.
class Checker {
 public:
  explicit Checker(Suppressions suppressions) : suppressions_(std::move(suppressions)) {}

  // Gives the lines to print.
  absl::StatusOr<std::string> Check(const std::string& path, const Flags& flags,
                                    const FoundWith& run, Prober& prober) {
    LS_ASSIGN_OR_RETURN(Checked checked, CheckModel(path, flags, prober));
    Clearance clearance;
    if (checked.verdict.passed() && UnjudgedResults(checked.verdict).empty()) {
      LS_ASSIGN_OR_RETURN(clearance, TryToClear(path, flags, run, prober, checked));
    }
    const Verdict& verdict = checked.verdict;
    ++total_.cases;
    if (clearance.departure.omission)
      return Skip(path, clearance.departure.what + "; pass that, since a case runs no file itself");
    total_.elements->Add(verdict.judged);
    if (verdict.failed()) return Fail(path, flags, checked, prober.target());
    std::vector<std::string> reasons;
    if (!verdict.passed()) reasons.push_back(verdict.skip);
    // Another oracle's pass does not stand in for one that the user named.
    for (const auto& [oracle, skip] : checked.skips) {
      if (verdict.passed() && !flags.oracles.empty() && skip.no_effect)
        reasons.push_back(absl::StrCat(oracle, ": ", skip.skip));
    }
    if (const auto names = UnjudgedResults(verdict); !names.empty())
      reasons.push_back("nothing was judged of " + Join(names));
    if (!reasons.empty()) return Skip(path, Join(reasons, "; ")) + Indented(verdict.detail);
    if (clearance.fixed) fixed_.push_back(path);
    return absl::StrCat(clearance.fixed ? "fixed " : "ok    ", path, "\n", Indented(clearance.note),
                        Indented(DescribeGaps(checked, flags)));
  }

  void PrintTotals(bool json, double seconds) {
    if (total_.cases == 0) return;
    if (!json) return Say("judged: ", DescribeJudged(total_), "\n");
    total_.seconds = seconds;
    std::vector<Json> unjudged;
    for (const auto& [path, reason] : unjudged_)
      unjudged.push_back(Json::object({{"case", path}, {"reason", reason}}));
    Json members = TotalsAsJson(total_, "");
    members.update({{"fixed", fixed_}, {"unjudged", unjudged}});
    PrintJson(members);
  }

  absl::StatusOr<int> ExitCode() const {
    if (total_.cases == 0) return Unsupported("no case was checked");
    const int code = ExitCodeFor(total_.findings, suppressions_);
    if (code != kExitClean || unjudged_.empty()) return code;
    const auto& [path, reason] = unjudged_[0];
    const bool nothing = total_.cases == total_.skipped && total_.elements->judged == 0;
    return Unsupported(
        nothing ? "no case was checked: " : "not all was judged: ", path, ": ", reason,
        unjudged_.size() > 1 ? absl::StrCat(" (and ", unjudged_.size() - 1, " more)") : "");
  }

 private:
  // What a pass says of the finding that a case records, if it records one.
  struct Clearance {
    bool fixed = false;
    Departure departure;
    std::string note;
  };

  // Replays a finding until its pass can be trusted. A replay that does not pass goes to `checked`.
  static absl::StatusOr<Clearance> TryToClear(const std::string& path, const Flags& flags,
                                              const FoundWith& run, Prober& prober,
                                              Checked& checked) {
    if (ExtensionOf(path) != ".case" && !checked.c.conditions.failure) return Clearance();
    LS_ASSIGN_OR_RETURN(const Case file, ReadGivenCase(path, flags));
    const Conditions& recorded = file.conditions;
    if (!recorded.failure && !recorded.rate) return Clearance();
    const Departure departure =
        DepartureOf(checked.c.conditions, flags, prober.target(), recorded, run);
    const Clearance departed = {false, departure, "the finding may stand: " + departure.what};
    const bool flaky = checked.c.conditions.rate || recorded.failure.flaky;
    if (departure.omission || (!departure.what.empty() && !flaky)) return departed;
    Case c = checked.c;
    // Of several oracles, the last has left its own conditions.
    if (departure.what.empty() && !recorded.oracle.empty()) {
      LS_ASSIGN_OR_RETURN(
          c, LoadModel(path, flags, {.target = &prober.target(), .may_be_open = true}));
    }
    const Replays replays = ReplaysFor(recorded);
    LS_ASSIGN_OR_RETURN(const Verdict verdict, Replay(c, replays.runs, prober));
    if (!verdict.passed()) {
      checked = {std::move(c), verdict};
      return Clearance();
    }
    if (!departure.what.empty()) return departed;
    const std::string passes = "it passed " + Counted(replays.runs, "replay");
    if (replays.conclusive) return Clearance{.fixed = true, .note = flaky ? passes : ""};
    return Clearance{.note = "the finding may stand: " + passes +
                             ", but it had recurred too seldom for that to tell"};
  }

  std::string Skip(const std::string& path, const std::string& reason) {
    ++total_.skipped;
    unjudged_.emplace_back(path, reason);
    return absl::StrCat("skip  ", path, ": ", reason, "\n");
  }

  std::string Fail(const std::string& path, const Flags& flags, const Checked& checked,
                   const Target& target) {
    const Conditions& conditions = checked.c.conditions;
    Finding& finding =
        total_.findings.emplace_back(Finding{.oracle = conditions.oracle,
                                             .failure = checked.verdict.failure,
                                             .file = path,
                                             .nodes = checked.c.CountOps(),
                                             .culprits = conditions.culprits,
                                             .detail = checked.verdict.detail,
                                             .target_version = target.Describe().version,
                                             .ops = OpsIn(checked.c),
                                             .batch = conditions.batch.others(),
                                             .rate = conditions.rate});
    finding.failure.flaky = conditions.rate.has_value();
    suppressions_.Mute(finding, flags.target);
    return (finding.muted_by.empty() ? "FAIL  " : "muted ") + path + ": " +
           DescribeFinding(finding, "");
  }

  Suppressions suppressions_;
  Shard total_;
  std::vector<std::string> fixed_;
  std::vector<std::pair<std::string, std::string>> unjudged_;  // Each path, and why.
};

}  // namespace

absl::StatusOr<int> CheckCommand(const Flags& flags) {
  LS_RETURN_IF_ERROR(CheckSubject("check", flags));
  if (!flags.program.empty()) return CheckProgramCommand(flags);
  if (!flags.out.empty())
    return Invalid("--out is for a program; `reduce` writes a model's finding");
  Progress progress;
  std::string doing;
  LS_ASSIGN_OR_RETURN(Suppressions suppressions, Suppressions::Read(flags.suppressions));
  Checker checker(std::move(suppressions));
  // By target and limits. Each is opened once, and only if a case needs it.
  std::map<std::vector<std::string>, absl::StatusOr<Bench>> benches;
  const auto check = [&](const std::string& path, const FoundWith& run) -> absl::Status {
    LS_ASSIGN_OR_RETURN(Flags own, WithTargetOf(path, flags));
    doing = "checking " + FileNameOf(path);
    if (own.backend.empty() && own.target.empty())
      doing += " (a large model is faster with --backend host)";
    // A run's findings replay under its limits.
    if (own.timeout.empty()) own.timeout = run.timeout;
    if (own.memory.empty()) own.memory = run.memory;
    const std::vector key = {own.target, own.timeout, own.memory};
    if (!benches.contains(key))
      benches.emplace(key, OpenBench(own, kDefaultTimeoutSeconds, Heartbeat(progress, doing)));
    absl::StatusOr<Bench>& bench = benches.at(key);
    LS_RETURN_IF_ERROR(bench.status());
    LS_ASSIGN_OR_RETURN(const std::string lines, checker.Check(path, own, run, bench->prober));
    progress.Clear();
    if (!flags.json) Say(lines);
    std::fflush(stdout);
    return absl::OkStatus();
  };
  // One bad file does not hide what the others show.
  absl::Status error;
  for (const std::string& argument : flags.arguments) {
    const absl::StatusOr<Models> models = ModelsIn(argument);
    error.Update(models.status());
    if (!models.ok()) continue;
    for (const std::string& path : models->paths) {
      const absl::Status status = check(path, models->found_with);
      if (absl::IsCancelled(status)) return status;
      if (!status.ok() && !error.ok()) Warn(status.message());
      error.Update(status);
    }
  }
  progress.Clear();
  checker.PrintTotals(flags.json, progress.elapsed());
  LS_RETURN_IF_ERROR(error);
  return checker.ExitCode();
}

}  // namespace lockstep
