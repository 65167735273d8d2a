#include "harness/bisect/bisect_case.h"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "absl/strings/str_split.h"
#include "compiler/base/names.h"
#include "compiler/gate/passes.h"
#include "compiler/gate/pattern.h"
#include "harness/oracles/trial.h"

namespace lockstep {
namespace {

// An oracle may compile several times, and blame goes by the order of the pipeline.
std::vector<std::string> InPipelineOrder(std::vector<std::string> sites) {
  std::multimap<const PassInfo*, std::string> by_pass;
  const PassInfo* rank = BuiltinPasses().data();
  for (std::string& site : sites) {
    // A custom pass stays after the built-in one before it.
    if (const PassInfo* pass = FindPass(SplitSite(site).pass))
      rank = pass->name == "inline" ? FindPass("lower") : pass;
    by_pass.emplace(rank, std::move(site));
  }
  sites.clear();
  for (auto& [pass, site] : by_pass) sites.push_back(std::move(site));
  return sites;
}

// Beside the site log of Prober::CheckWithSites.
std::string IrLogOf(const Prober& prober) { return IrLogBeside(prober.scratch() + "/sites"); }

class CaseBisector {
 public:
  CaseBisector(Case failing, Prober& prober) : case_(std::move(failing)), prober_(prober) {}

  absl::StatusOr<Bisection> Run(BisectOptions options) {
    std::string& backend = case_.conditions.backend;
    std::string simplest;
    if (!backend.empty() && backend != "sim") {
      LS_ASSIGN_OR_RETURN(const bool on_sim, FailsIf([](Conditions& c) { c.backend = "sim"; }));
      if (on_sim) simplest = backend = "sim";
    }
    // Nothing on sim depends on timing.
    options.keep_to_budget |=
        (backend.empty() || backend == "sim") && case_.conditions.oracle != "backends";
    const Experiments experiments = {.run =
                                         [&](const std::string& pattern, const Settings& changes) {
                                           ++more_probes_;
                                           unlink(IrLog().c_str());
                                           return ProbeGate(pattern, changes);
                                         },
                                     .last_ir = [&] { return ReadIrLog(IrLog()); },
                                     // It changes the case's gate, which the search still needs.
                                     .blame_mandatory =
                                         [&](const std::string& gate, Bisection& found) {
                                           CaseBisector narrowed(case_, prober_);
                                           const absl::Status status =
                                               narrowed.BlameMandatory(gate, found);
                                           more_probes_ += narrowed.more_probes_;
                                           return status;
                                         },
                                     .probes = [&] { return more_probes_; }};
    LS_ASSIGN_OR_RETURN(
        Bisection result,
        BisectSites([&](const std::string& pattern) { return ProbeGate(pattern, {}); },
                    case_.conditions.gate, options, &experiments));
    result.backend = simplest;
    return result;
  }

 private:
  bool IsSame(const Verdict& verdict) const {
    return verdict.failed() && verdict.signature == case_.conditions.signature;
  }

  std::string IrLog() const { return IrLogOf(prober_); }

  absl::StatusOr<ProbeResult> ProbeGate(const std::string& pattern, const Settings& changes) {
    Case probed = case_;
    probed.conditions.settings = With(probed.conditions.settings, changes);
    probed.conditions.gate = pattern;
    LS_ASSIGN_OR_RETURN(Probe probe, prober_.CheckWithSites(std::move(probed)));
    return ProbeResult{
        probe.verdict.passed()  ? Outcome::kPass
        : IsSame(probe.verdict) ? Outcome::kFail
                                : Outcome::kOther,
        InPipelineOrder(std::move(probe.sites)),
        // A run that is only slow tells nothing.
        probe.verdict.failed() && !IsSame(probe.verdict) && probe.verdict.signature != "hang"};
  }

  absl::StatusOr<bool> FailsIf(const std::function<void(Conditions&)>& change,
                               bool in_any_way = false) {
    Case probed = case_;
    change(probed.conditions);
    ++more_probes_;
    LS_ASSIGN_OR_RETURN(const Verdict verdict, prober_.Check(probed));
    return in_any_way ? verdict.failed() : IsSame(verdict);
  }

  Culprit FirstWrongStage() {
    ++more_probes_;
    const absl::StatusOr<std::string> answer =
        prober_.Isolated([&]() -> absl::StatusOr<std::string> {
          Trial trial(case_, prober_.target());
          trial.settings = With(SettingsOf(case_.conditions), case_.conditions.vary);
          LS_ASSIGN_OR_RETURN(const RunResult* expected, trial.Reference());
          LS_ASSIGN_OR_RETURN(const auto stage,
                              prober_.target().FirstWrongStage(trial.Request(), *expected));
          return stage ? stage->subsystem + " " + stage->pass : "";
        });
    if (!answer.ok()) return {"unknown", "unknown"};
    if (const std::vector<std::string> words = Split(*answer, ' '); words.size() == 2)
      return {words[0], words[1]};
    // The plan is right. sim runs the kernel IR, and the other backends its text.
    const std::string& backend = case_.conditions.backend;
    return {"codegen", backend.empty() || backend == "sim" ? "generate" : "emit"};
  }

  absl::Status BlameSettings(Bisection& result) {
    std::vector<std::string> names;
    for (const auto& [name, value] : case_.conditions.vary) names.push_back(name);
    absl::Status error;
    const auto vary_only = [&](const AllowedSites& kept) -> std::optional<ProbeResult> {
      const auto drop_others = [&](Conditions& c) {
        std::erase_if(c.vary, [&](const auto& setting) {
          return std::ranges::count(kept.sites, setting.first) == 0;
        });
      };
      const absl::StatusOr<bool> fails =
          kept.all || kept.sites == names ? true : FailsIf(drop_others);
      error = fails.status();
      if (!fails.ok()) return std::nullopt;
      return ProbeResult{*fails ? Outcome::kFail : Outcome::kPass, names};
    };
    const SearchResult found =
        SearchSites(vary_only, {.max_causes = 1, .assume_deterministic = true});
    LS_RETURN_IF_ERROR(error);
    for (const Cause& cause : found.causes) {
      for (const std::string& name : cause.sites) result.blames.push_back({{"settings", name}});
    }
    const std::string& oracle = case_.conditions.oracle;
    if (result.blames.empty()) result.blames.push_back({{"settings", oracle}});
    for (Blame& blame : result.blames)
      blame.workaround = oracle == "cache"        ? "cache=false"
                         : oracle == "subprocess" ? "compile_workers=0"
                                                  : "";
    return absl::OkStatus();
  }

  absl::Status BlameMandatory(const std::string& gate, Bisection& result) {
    Conditions& conditions = case_.conditions;
    conditions.gate = gate;
    const std::string& oracle = conditions.oracle;
    if (oracle != "stages" && oracle != "backends") {
      LS_ASSIGN_OR_RETURN(const bool on_reference,
                          FailsIf([](Conditions& c) { c.backend = "reference"; }));
      if (on_reference) result.verdict = Bisection::Verdict::kFailsOnReference;
      if (on_reference) return absl::OkStatus();
    }
    const auto plain_run = [](Conditions& c) {
      c.oracle = "reference";
      c.settings = With(c.settings, c.vary);
    };
    LS_ASSIGN_OR_RETURN(const bool is_wrong, FailsIf(plain_run, /*in_any_way=*/true));
    if (!is_wrong && (oracle == "subprocess" || oracle == "cache")) return BlameSettings(result);
    result.blames.push_back(
        {!is_wrong && oracle == "backends" ? Culprit{"codegen", "emit"} : FirstWrongStage()});
    return absl::OkStatus();
  }

  Case case_;
  Prober& prober_;
  int more_probes_ = 0;
};

}  // namespace

absl::StatusOr<Bisection> BisectCase(Case failing, Prober& prober, const BisectOptions& options) {
  return CaseBisector(std::move(failing), prober).Run(options);
}

absl::StatusOr<std::vector<LoggedIr>> IrOfCheck(Case c, Prober& prober) {
  unlink(IrLogOf(prober).c_str());
  c.conditions.gate += ",log=ir";
  LS_RETURN_IF_ERROR(prober.CheckWithSites(std::move(c)).status());
  return ReadIrLog(IrLogOf(prober));
}

std::string ShowChange(const Case& failing, const Blame& blame, Prober& prober) {
  if (blame.culprit.site.empty()) return "";
  const auto dump = [&](const std::string& gate) -> std::vector<std::string> {
    Settings settings =
        With(With(SettingsOf(failing.conditions), failing.conditions.vary), {{"gate", gate}});
    if (blame.culprit.pass == "reorder_for_locality")
      settings["reorder_for_locality"] = settings["reorder_for_locality_in_training"] = "true";
    const absl::StatusOr<std::string> text = prober.Isolated(
        [&] { return prober.target().Dump({failing.graph, settings}, blame.culprit.pass); });
    return absl::StrSplit(text.ok() ? *text : std::string(text.status().message()), '\n',
                          absl::SkipEmpty());
  };
  return ShowDifference(dump(blame.last_good), dump(blame.first_bad));
}

}  // namespace lockstep
