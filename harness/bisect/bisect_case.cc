#include "harness/bisect/bisect_case.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_split.h"
#include "compiler/base/wire.h"
#include "harness/bisect/bisect_sites.h"
#include "harness/oracles/open_graphs.h"
#include "harness/oracles/oracle.h"

namespace lockstep {
namespace {

// Errors that begin alike for so long count as one failure. The rest often names what a pass has
// made of the graph.
constexpr size_t kTellingErrorBytes = 48;
// Of a failure that comes and goes: how often it is replayed to learn its rate, how often it must
// then show, and the chance that a probe misses it.
constexpr int kRateRuns = 12, kLeastFailures = 3;
constexpr double kChanceToMiss = 0.002;

// Whether `a` still shows `b`. A wrong value would hide changed bits.
bool IsAlike(const Failure& a, const Failure& b) {
  if (a.kind == Failure::Kind::kWrongValue && b.kind == Failure::Kind::kRounding) return true;
  return a.kind == b.kind &&
         a.what.substr(0, kTellingErrorBytes) == b.what.substr(0, kTellingErrorBytes);
}

// A stray read or write may give any value, or end the process in any way.
bool MayBeOfMemory(const Failure& failure) {
  return failure.of_values() || failure.kind == Failure::Kind::kWrongBits ||
         failure.kind == Failure::Kind::kCrash;
}

bool IsLooselyAlike(const Failure& a, const Failure& b) {
  return IsAlike(a, b) || (MayBeOfMemory(a) && MayBeOfMemory(b));
}

class CaseBisector {
 public:
  CaseBisector(Case failing, Prober& prober, Oracle oracle, int repeats)
      : case_(std::move(failing)),
        prober_(prober),
        target_(prober.target()),
        oracle_(std::move(oracle)),
        repeats_(repeats) {}

  absl::StatusOr<Bisection> Run(BisectOptions options) {
    const Description& description = target_.Describe();
    bool lower = false;
    for (const Rung& rung : description.ladder) {
      rung_ = &rung;
      if (description.Unmet(rung.settings, SettingsOf(case_.conditions)).empty()) break;
      if (options.only_switched) continue;
      LS_ASSIGN_OR_RETURN(lower, Fails([&](Conditions& c) { ApplySettings(rung.settings, c); }));
      if (lower) break;
    }
    if (lower) ApplySettings(rung_->settings, case_.conditions);
    // An exact compiler's plainest rung does not depend on timing.
    options.keep_to_budget |=
        description.exact && rung_ == description.ladder.data() && !oracle_.leaves_rung;
    options.to_application = case_.open.has_value();
    if (oracle_.comparison != nullptr) {
      for (const auto& [name, value] : oracle_.comparison->actual.settings)
        options.switched.push_back(name);
    }
    const Experiments experiments = {
        .run = std::bind_front(&CaseBisector::Probe, this),
        .last_ir = [&] { return target_.anatomy().IrLeftIn(prober_.scratch()); },
        .blame_mandatory = std::bind_front(&CaseBisector::BlameMandatory, this),
        .probes = [&] { return probes_; }};
    const Anatomy& anatomy = target_.anatomy();
    LS_ASSIGN_OR_RETURN(Bisection result,
                        BisectSites(anatomy, experiments,
                                    SettingsOf(case_.conditions)[anatomy.setting()], options));
    if (lower) std::tie(result.rung, result.on_rung) = std::tie(rung_->name, rung_->settings);
    return result;
  }

 private:
  bool IsSame(const Verdict& verdict) const {
    return (repeats_ > 1 ? IsLooselyAlike : IsAlike)(verdict.failure, case_.conditions.failure);
  }

  absl::StatusOr<ProbeResult> Probe(const std::string& pattern, const Settings& changes) {
    Case probed = case_;
    ApplySettings(With(changes, {{target_.anatomy().setting(), pattern}}), probed.conditions);
    Probed run;
    for (int i = 0; i < repeats_ && !IsSame(run.verdict); ++i) {
      ++probes_;
      LS_ASSIGN_OR_RETURN(run, prober_.CheckWithSites(probed));
    }
    // A target may list them only for a graph that it compiles by itself, and that does not crash.
    if (first_sites_.empty() && run.sites.empty() && probed.conditions.batch.others() > 0) {
      probed.conditions.batch = {};
      LS_ASSIGN_OR_RETURN(Probed alone, prober_.CheckWithSites(probed));
      run.sites = std::move(alone.sites);
    }
    if (first_sites_.empty()) first_sites_ = run.sites;
    if (run.sites.empty() && target_.Describe().isolated) run.sites = first_sites_;
    const Verdict& verdict = run.verdict;
    // With a site refused, what the oracle varies may have nothing left to act on. And a run that
    // has no result is as good as it gets for a case that used to crash.
    const bool gone = verdict.passed() || verdict.no_effect ||
                      (verdict.skipped() && case_.conditions.failure.kind == Failure::Kind::kCrash);
    return ProbeResult{
        gone              ? Outcome::kPass
        : IsSame(verdict) ? Outcome::kFail
                          : Outcome::kOther,
        target_.anatomy().InOrder(std::move(run.sites)),
        // A run that is only slow tells nothing.
        verdict.failed() && !IsSame(verdict) && verdict.failure.kind != Failure::Kind::kHang};
  }

  using Change = std::function<void(Conditions&)>;

  absl::StatusOr<bool> Fails(const Change& change, bool in_any_way = false) {
    Case probed = case_;
    change(probed.conditions);
    for (int i = 0; i < repeats_; ++i) {
      ++probes_;
      LS_ASSIGN_OR_RETURN(const Verdict verdict, prober_.Check(probed));
      if (in_any_way ? verdict.failed() : IsSame(verdict)) return true;
    }
    return false;
  }

  Culprit FirstWrongStage(const Change& narrow) {
    ++probes_;
    const absl::StatusOr<std::string> answer =
        prober_.Isolated([&]() -> absl::StatusOr<std::string> {
          Conditions conditions = case_.conditions;
          narrow(conditions);
          Trial trial(case_, target_);
          trial.settings = With(SettingsOf(conditions), conditions.vary);
          LS_ASSIGN_OR_RETURN(const RunResult* expected, trial.Reference());
          LS_ASSIGN_OR_RETURN(const auto stage,
                              target_.FirstWrongStage(trial.Request(), *expected));
          return Encode(stage.value_or(rung_->culprit));
        });
    return Decode<Culprit>(answer.value_or("")).value_or(Culprit{"unknown", "unknown"});
  }

  absl::Status BlameSettings(const Change& narrow, Bisection& result) {
    std::vector<std::string> names;
    for (const auto& [name, value] : case_.conditions.vary) names.push_back(name);
    absl::Status error;
    const auto vary_only = [&](const AllowedSites& kept) -> std::optional<ProbeResult> {
      const auto drop_others = [&](Conditions& c) {
        narrow(c);
        std::erase_if(c.vary, [&](const auto& setting) {
          return std::ranges::count(kept.sites, setting.first) == 0;
        });
      };
      const absl::StatusOr<bool> fails =
          kept.all || kept.sites == names ? true : Fails(drop_others);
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
    if (result.blames.empty()) result.blames.push_back({{"settings", oracle_.name}});
    for (Blame& blame : result.blames) blame.workaround = oracle_.carrier;
    return absl::OkStatus();
  }

  absl::Status BlameMandatory(const std::string& pattern, Bisection& result) {
    const Description& description = target_.Describe();
    const auto narrow = [&](Conditions& c) {
      ApplySettings({{target_.anatomy().setting(), pattern}}, c);
    };
    if (description.uncompiled && !oracle_.leaves_rung &&
        case_.conditions.failure.kind != Failure::Kind::kWrongStage) {
      LS_ASSIGN_OR_RETURN(const bool uncompiled, Fails([&](Conditions& c) {
                            narrow(c);
                            ApplySettings(*description.uncompiled, c);
                          }));
      if (uncompiled) result.verdict = Bisection::Verdict::kFailsOnReference;
      if (uncompiled) return absl::OkStatus();
    }
    if (!oracle_.carrier.empty() || oracle_.leaves_rung) {
      const auto plain_run = [&](Conditions& c) {
        narrow(c);
        c.oracle = description.Primary().name;
        c.settings = With(c.settings, std::exchange(c.vary, {}));
      };
      LS_ASSIGN_OR_RETURN(const bool is_wrong, Fails(plain_run, /*in_any_way=*/true));
      if (!is_wrong && !oracle_.leaves_rung) return BlameSettings(narrow, result);
      if (!is_wrong) result.blames.push_back({description.ladder.back().culprit});
      if (!is_wrong) return absl::OkStatus();
    }
    result.blames.push_back({description.has_stages ? FirstWrongStage(narrow) : rung_->culprit});
    return absl::OkStatus();
  }

  Case case_;
  Prober& prober_;
  Target& target_;
  const Oracle oracle_;
  const int repeats_;  // How many runs must pass before a probe counts as passed.
  const Rung* rung_ = nullptr;
  std::vector<std::string> first_sites_;
  int probes_ = 0;
};

}  // namespace

absl::StatusOr<Bisection> BisectCase(const Case& failing, Prober& prober,
                                     const BisectOptions& options) {
  LS_ASSIGN_OR_RETURN(const Oracle oracle, OracleNamed(prober.target(), failing.conditions.oracle));
  Case c = failing;
  c.conditions.failure.flaky = false;
  const auto bisect = [&](int repeats) {
    absl::StatusOr<Bisection> result = CaseBisector(c, prober, oracle, repeats).Run(options);
    return absl::IsCancelled(result.status()) ? Bisection() : result;
  };
  using enum Bisection::Verdict;
  Bisection first = {kFlaky};
  if (!c.conditions.rate) {
    LS_ASSIGN_OR_RETURN(first, bisect(1));
  }
  if (options.assume_deterministic || options.only_switched ||
      (first.verdict != kFlaky && first.verdict != kDoesNotFail && first.verdict != kInconclusive))
    return first;
  // A failure that shows often enough can still be bisected, if no single pass is believed.
  Rate rate = {0, kRateRuns};
  for (int i = 0; i < kRateRuns; ++i) {
    const absl::StatusOr<Verdict> verdict = prober.Check(c);
    if (absl::IsCancelled(verdict.status())) return Bisection();
    LS_RETURN_IF_ERROR(verdict.status());
    rate.failures += IsLooselyAlike(verdict->failure, c.conditions.failure);
  }
  first.probes += kRateRuns;
  if (rate.failures < rate.runs && rate.failures > 0) first.rate = rate;
  if (rate.failures < kLeastFailures || (first.verdict == kInconclusive && !first.rate))
    return first;
  // With fewer sites it may show more seldom.
  const double share = 0.7 * static_cast<double>(rate.failures) / kRateRuns;
  LS_ASSIGN_OR_RETURN(
      Bisection patient,
      bisect(static_cast<int>(std::ceil(std::log(kChanceToMiss) / std::log1p(-share)))));
  patient.probes += first.probes;
  patient.rate = first.rate;
  return patient;
}

std::string ShowChange(const Case& failing, const Bisection& bisection, const Blame& blame,
                       Prober& prober) {
  Target& target = prober.target();
  const absl::StatusOr<Oracle> oracle = OracleNamed(target, failing.conditions.oracle);
  if (blame.site.empty() || !oracle.ok()) return "";
  Settings settings = With(SettingsOf(failing.conditions), bisection.on_rung);
  if (oracle->comparison != nullptr) settings = With(settings, oracle->comparison->actual.settings);
  settings = With(settings, failing.conditions.vary);
  const auto dump = [&](const std::string& pattern) -> std::vector<std::string> {
    settings[target.anatomy().setting()] = pattern;
    const absl::StatusOr<std::string> text = prober.Isolated([&] {
      if (!failing.open)
        return target.Dump({failing.graph, settings, {failing.graph.InputData()}}, blame.culprit);
      Case c = failing;
      ApplySettings(With(bisection.on_rung, {{target.anatomy().setting(), pattern}}), c.conditions);
      return target.open_graphs()->Dump(c, *oracle->comparison, blame.culprit);
    });
    return absl::StrSplit(text.ok() ? *text : std::string(text.status().message()), '\n',
                          absl::SkipEmpty());
  };
  const std::vector<std::string> good = dump(blame.last_good), bad = dump(blame.first_bad);
  return good.empty() || bad.empty() ? "" : ShowDifference(good, bad);
}

}  // namespace lockstep
