#include "harness/campaign/resolve.h"

#include <algorithm>
#include <array>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "compiler/base/hash.h"
#include "compiler/base/wire.h"
#include "harness/campaign/grouping.h"
#include "harness/reduce/windows.h"
#include "harness/triage/recurrence.h"
#include "harness/triage/triage.h"

namespace lockstep {
namespace {

using enum Effort;

// Where a bisection is cheap, a finding is recognised by one probe only from so many cases on.
constexpr int64_t kFrequent = 20;
// Another bug may need a frequent one's rule to show, so one failure in so many is still bisected.
constexpr uint64_t kAuditPeriod = 16;
// The probes of a rare case stay as slow as a timeout, and all later failures wait for it.
constexpr double kTimeoutsToReduce = 6;
// Without triage, so many wrong results with one signature are kept apart.
constexpr int64_t kMostUntriaged = 100;

bool IsSilent(const Failure& failure) {
  using enum Failure::Kind;
  return std::ranges::count(std::array{kError, kCrash, kOutOfMemory, kHang}, failure.kind) == 0;
}

// A failing case as a step leaves it.
struct Exhibit {
  std::string text;
  Finding finding;
  std::vector<std::string> traits;  // Of the ops that lead to the failure.
  std::string symptom;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(text, finding, traits, symptom);
  }
};

class Resolver {
 public:
  Resolver(const Suspect& suspect, const std::vector<Finding>& findings, const CaseSource& source,
           Prober& prober, Effort allowed, Notebook& notebook)
      : suspect_(suspect),
        findings_(findings),
        source_(source),
        prober_(prober),
        can_(prober.target().Describe()),
        allowed_(allowed),
        notebook_(notebook),
        drafts_(can_.slow && source.spec().triage) {}

  Effort needs = kNone;

  absl::StatusOr<Resolution> Run() {
    const bool triage = source_.spec().triage;
    // Where probes are slow, the text of an error is enough.
    if (can_.slow && triage && suspect_.failure.kind == Failure::Kind::kError) {
      for (int i = 0; i < std::ssize(findings_); ++i) {
        if (Resembles(suspect_.failure, {}, findings_[i])) return Resolution{.known = i};
      }
    }
    LS_ASSIGN_OR_RETURN(std::optional<Exhibit> confirmed, Confirm());
    if (!confirmed && StopDrafting()) {
      LS_ASSIGN_OR_RETURN(confirmed, Confirm());
    }
    if (!confirmed) {
      LS_ASSIGN_OR_RETURN(const bool slow, IsMerelySlow());
      return slow ? Resolution() : Elusive();
    }
    // A check of the target itself has no case to take apart. A hang would cost dozens of a slow
    // target's timeouts and restarts, and all later failures wait for it.
    const bool stalls = can_.slow && confirmed->finding.failure.kind == Failure::Kind::kHang;
    if (!triage || stalls || confirmed->finding.nodes == 0) return AsItIs(*std::move(confirmed));
    LS_ASSIGN_OR_RETURN(const int known, Recognise(*confirmed));
    if (known >= 0) return Resolution{.known = known};
    return TakeApart(*confirmed);
  }

 private:
  template <typename T>
  absl::StatusOr<T> Step(const std::string& name, Effort effort,
                         const std::function<absl::StatusOr<T>()>& make) {
    if (!notebook_.answers.contains(name)) {
      if (effort > allowed_) {
        needs = effort;
        return absl::UnknownError("a step is missing");
      }
      const double start = Now();
      LS_ASSIGN_OR_RETURN(const T answer, make());
      if (prober_.stopped()) return absl::CancelledError("interrupted");
      notebook_.answers[name] = Encode(answer);
      notebook_.seconds += Now() - start;
    }
    return Decode<T>(notebook_.answers[name]);
  }

  // For the steps that come before a new finding's replays.
  auto Drafting() {
    prober_.target().draft = drafts_;
    return absl::Cleanup([this] { prober_.target().draft = false; });
  }

  // What a kernel finds in uninitialised memory may differ in a draft. Tells whether there were
  // any.
  bool StopDrafting() {
    attempt_ += "again, ";
    return std::exchange(drafts_, false);
  }

  Exhibit ExhibitOf(const Case& c, const Verdict& verdict) const {
    const Conditions& conditions = c.conditions;
    return {PrintCase(c),
            {.oracle = conditions.oracle,
             .failure = conditions.failure,
             .nodes = c.CountOps(),
             .culprits = conditions.culprits,
             .detail = verdict.detail,
             .ops = OpsIn(c),
             .batch = conditions.batch.others(),
             .rate = conditions.rate},
            TraitsOf(c),
            SymptomOf(c, verdict, source_.spec().settings)};
  }

  Case CaseOf(const Exhibit& exhibit) const {
    return ParseCase(exhibit.text, {.ops = prober_.target().ops()}).value();
  }

  // The oracles that may have been at work.
  absl::StatusOr<std::vector<std::string>> Oracles() const {
    if (!suspect_.oracle.empty()) return std::vector{suspect_.oracle};
    LS_ASSIGN_OR_RETURN(const Case c, source_.Make(suspect_.index));
    std::vector<std::string> names;
    for (const Oracle* oracle : source_.OraclesFor(c, suspect_.index))
      names.push_back(oracle->name);
    return names;
  }

  absl::StatusOr<std::optional<Exhibit>> Confirm() {
    return Step<std::optional<Exhibit>>(
        attempt_ + "confirm", kRecognise, [&]() -> absl::StatusOr<std::optional<Exhibit>> {
          const auto drafting = Drafting();
          LS_ASSIGN_OR_RETURN(const std::vector<std::string> names, Oracles());
          for (const std::string& name : names) {
            LS_ASSIGN_OR_RETURN(const Case c, source_.Make(suspect_.index, name));
            LS_ASSIGN_OR_RETURN(const Oracle oracle, OracleNamed(prober_.target(), name));
            LS_ASSIGN_OR_RETURN(const Checked checked, CheckWithOracles(c, {oracle}, prober_, 0, 0,
                                                                        !source_.spec().triage));
            if (!checked.verdict.failed()) continue;
            Exhibit exhibit = ExhibitOf(checked.c, checked.verdict);
            if (oracle.once())
              std::tie(exhibit.finding.nodes, exhibit.finding.ops) =
                  std::pair(0, std::vector<std::string>());
            // A known bug's ops elsewhere in the graph explain nothing.
            if (const auto& repro = checked.verdict.repro; repro && repro->mismatch) {
              const Case cone = OnlyOutput(c, repro->mismatch->result).value_or(c);
              exhibit.traits = TraitsOf(cone);
              if (cone.open)
                exhibit.symptom = SymptomOf(cone, checked.verdict, source_.spec().settings);
            }
            return exhibit;
          }
          return std::nullopt;
        });
  }

  // A busy machine can take a slow case past the limit. It has passed since.
  absl::StatusOr<bool> IsMerelySlow() {
    if (suspect_.failure.kind != Failure::Kind::kHang) return false;
    return Step<bool>("slow", kRecognise,
                      [&] { return notebook_.seconds > prober_.options().timeout_seconds / 2; });
  }

  absl::StatusOr<bool> FailsUnder(const Exhibit& exhibit,
                                  const std::function<std::string(const std::string&)>& pattern) {
    return Step<bool>("under " + pattern(""), kRecognise, [&] {
      const auto drafting = Drafting();
      Case c = CaseOf(exhibit);
      const std::string setting = prober_.target().anatomy().setting();
      ApplySettings({{setting, pattern(SettingsOf(c.conditions)[setting])}}, c.conditions);
      return Recurs(c, prober_);
    });
  }

  absl::StatusOr<bool> FailsOn(const Rung& rung, const Exhibit& exhibit) {
    if (&rung == &can_.ladder.back()) return true;
    return Step<bool>("on " + rung.name, kRecognise, [&] {
      Case c = CaseOf(exhibit);
      ApplySettings(rung.settings, c.conditions);
      return Recurs(c, prober_);
    });
  }

  // Those whose mandatory code is grouped by the symptom.
  absl::Span<const Rung> RungsFor(const Exhibit& exhibit) const {
    if (exhibit.symptom.empty() || can_.narrow_culprits || can_.ladder.size() < 3) return {};
    return absl::MakeSpan(can_.ladder).subspan(1, can_.ladder.size() - 2);
  }

  // The known finding that at most one probe says the failure belongs to, or -1. To take a failure
  // apart needs dozens, and would leave no time for the search.
  absl::StatusOr<int> Recognise(const Exhibit& exhibit) {
    const Finding& found = exhibit.finding;
    const Anatomy& anatomy = prober_.target().anatomy();
    const bool narrow = can_.narrow_culprits;
    if (narrow && StableHash("audit", suspect_.index) % kAuditPeriod == 0) return -1;
    for (const Rung& rung : RungsFor(exhibit)) {
      const int known = FindGroup(findings_, GroupOnRung(rung, exhibit.symptom));
      if (known < 0) continue;
      LS_ASSIGN_OR_RETURN(const bool fails, FailsOn(rung, exhibit));
      if (fails) return known;
    }
    for (int i = 0; i < std::ssize(findings_); ++i) {
      const Finding& known = findings_[i];
      if (known.culprits.empty() ||
          !(narrow ? known.count >= kFrequent && known.failure == found.failure
                   : Resembles(found.failure, exhibit.traits, known)))
        continue;
      const bool mandatory = narrow ? known.culprits[0].site.empty() : known.workaround.empty();
      // One probe cannot tell a fault in one mandatory pass from one in another.
      if (mandatory && narrow) continue;
      if (mandatory) {
        const auto rung = std::ranges::find(can_.ladder, known.culprits[0], &Rung::culprit);
        LS_ASSIGN_OR_RETURN(const bool fails,
                            rung == can_.ladder.end() ? true : FailsOn(*rung, exhibit));
        if (fails) return i;
        continue;
      }
      // A broad culprit may have others that stand in for it, which its workaround names too.
      const std::string off = known.workaround.substr(known.workaround.find('=') + 1);
      LS_ASSIGN_OR_RETURN(const bool fails, FailsUnder(exhibit, [&](const std::string& given) {
                            return narrow ? anatomy.Without(given, known.culprits[0])
                                          : absl::StrCat(given, given.empty() ? "" : ",", off);
                          }));
      if (!fails) return i;
    }
    return -1;
  }

  absl::StatusOr<bool> IsSteady(const std::string& name, const Exhibit& exhibit) {
    // Without triage most failures are new, so none waits for the one before it.
    const Effort effort = source_.spec().triage ? kTakeApart : kRecognise;
    return Step<bool>(name, effort, [&] { return AlwaysRecurs(CaseOf(exhibit), prober_); });
  }

  absl::StatusOr<Resolution> WithReport(Exhibit exhibit, Resolution resolution) {
    if (source_.spec().triage) {
      LS_ASSIGN_OR_RETURN(resolution.report, Step<BugReport>(attempt_ + "report", kTakeApart, [&] {
                            return ComposeBugReport(CaseOf(exhibit), exhibit.finding.workaround,
                                                    exhibit.finding.change, prober_);
                          }));
    }
    resolution.finding = std::move(exhibit.finding);
    resolution.text = std::move(exhibit.text);
    return resolution;
  }

  absl::StatusOr<Resolution> AsItIs(Exhibit exhibit) {
    Finding& found = exhibit.finding;
    const std::string plain = GroupOf(found.oracle, found.failure, {});
    found.groups = {plain};
    // No text tells the wrong results of another compiler's many defects apart, so their ops do.
    if (!source_.spec().triage && !can_.narrow_culprits && IsSilent(found.failure)) {
      const std::string own = absl::StrCat(plain, "\n", absl::StrJoin(exhibit.traits, "\n"));
      const int64_t alike = std::ranges::count_if(findings_, [&](const Finding& other) {
        return !other.groups.empty() && other.groups[0].starts_with(plain + "\n");
      });
      if (alike < kMostUntriaged || FindGroup(findings_, own) >= 0) found.groups = {own};
    }
    const int known = FindGroup(findings_, found.groups[0]);
    if (known >= 0 && found.nodes >= findings_[known].nodes) return Resolution{.known = known};
    if (known < 0 && found.nodes > 0) {
      LS_ASSIGN_OR_RETURN(const bool steady, IsSteady("steady", exhibit));
      if (!steady) return Elusive();
    }
    return WithReport(std::move(exhibit), {.known = known});
  }

  absl::StatusOr<std::optional<Exhibit>> Reduce(const Exhibit& exhibit, const Bisection& first) {
    return Step<std::optional<Exhibit>>(
        attempt_ + "reduce", kTakeApart, [&]() -> absl::StatusOr<std::optional<Exhibit>> {
          const auto drafting = Drafting();
          const double most = kTimeoutsToReduce * std::max(60.0, prober_.options().timeout_seconds);
          LS_ASSIGN_OR_RETURN(const Triaged triaged,
                              Triage(CaseOf(exhibit), first, prober_,
                                     can_.slow ? std::optional(most) : std::nullopt));
          if (triaged.bisection.verdict == Bisection::Verdict::kFlaky) return std::nullopt;
          Exhibit reduced = ExhibitOf(triaged.c, triaged.verdict);
          Finding& finding = reduced.finding;
          const Bisection& counted = first.probes > 0 ? first : triaged.bisection;
          finding.sites = counted.sites;
          finding.sites_needed = counted.blames.empty() ? 0 : counted.blames[0].sites_needed();
          finding.bisect_probes = counted.probes;
          finding.reduce_probes = triaged.reduce_probes;
          if (triaged.bisection.blames.empty()) return reduced;
          const Blame& blame = triaged.bisection.blames[0];
          finding.change = ShowChange(triaged.c, triaged.bisection, blame, prober_);
          finding.workaround = blame.workaround;
          return reduced;
        });
  }

  // A switch that even the plainest graph meets has room for many defects. One that only certain
  // ops bring up is a small piece of code.
  absl::StatusOr<bool> HasNarrowCulprit(const Exhibit& reduced) {
    if (reduced.finding.workaround.empty()) return false;
    return Step<bool>(attempt_ + "narrow", kTakeApart, [&]() -> absl::StatusOr<bool> {
      const Case c = CaseOf(reduced);
      // An open graph has settings that no other takes.
      Case plain = {StandInGraph(), c.open ? Conditions() : c.conditions};
      ApplySettings(source_.spec().settings, plain.conditions);
      plain.conditions.oracle = can_.Primary().name;
      LS_ASSIGN_OR_RETURN(const Probed run, prober_.CheckWithSites(plain));
      const Culprit& culprit = reduced.finding.culprits[0];
      return culprit.pass != "*" && !run.sites.empty() &&
             std::ranges::none_of(run.sites, [&](const std::string& site) {
               return prober_.target().anatomy().CulpritAt(site) == culprit;
             });
    });
  }

  absl::StatusOr<Resolution> TakeApart(const Exhibit& confirmed) {
    const Finding& found = confirmed.finding;
    LS_ASSIGN_OR_RETURN(const Bisection first, Step<Bisection>("bisect", kRecognise, [&] {
                          return BisectBeforeReducing(CaseOf(confirmed), prober_);
                        }));
    const std::string first_group = GroupOf(found.oracle, found.failure, first.culprits());
    if (const int known = FindGroup(findings_, first_group); known >= 0 && can_.narrow_culprits)
      return Resolution{.known = known};
    // Where replays are slow, they are made only for a finding that is new.
    LS_ASSIGN_OR_RETURN(bool steady, can_.slow ? true : IsSteady("steady", confirmed));
    LS_ASSIGN_OR_RETURN(std::optional<Exhibit> reduced,
                        steady ? Reduce(confirmed, first) : std::nullopt);
    if (!reduced) return AfterLosingIt(confirmed);
    Finding& finding = reduced->finding;
    Resolution resolution;
    if (can_.narrow_culprits || finding.culprits.empty()) {
      finding.groups = {GroupOf(finding.oracle, finding.failure, finding.culprits)};
      // A case that went wrong in another mandatory pass before it was reduced had two defects.
      const bool had_another = !first.blames.empty() && first.culprits()[0].site.empty();
      std::vector<std::string> aliases;
      if (first_group != finding.groups[0] && !had_another) aliases = {first_group};
      if (const int known = FindGroup(findings_, finding.groups[0]); known >= 0)
        return Resolution{.known = known, .groups = aliases};
      finding.groups.insert(finding.groups.end(), aliases.begin(), aliases.end());
    } else {
      finding.groups = BroadGroupsOf(finding, reduced->traits);
      for (const Rung& rung : RungsFor(*reduced)) {
        if (rung.culprit != finding.culprits[0]) continue;
        finding.groups.push_back(GroupOnRung(rung, reduced->symptom));
        if (const int known = FindGroup(findings_, finding.groups.back()); known >= 0)
          return Resolution{.known = known};
      }
      LS_ASSIGN_OR_RETURN(const bool narrow, HasNarrowCulprit(*reduced));
      const auto same = std::ranges::find_if(
          findings_, [&](const Finding& known) { return HasSameCause(known, finding, narrow); });
      if (same != findings_.end()) {
        resolution = {.known = static_cast<int>(same - findings_.begin()),
                      .groups = {finding.groups[1]}};
        if (!ShowsBetter(finding, *same)) return resolution;
      }
    }
    LS_ASSIGN_OR_RETURN(steady,
                        can_.slow ? IsSteady(attempt_ + "steady when reduced", *reduced) : true);
    if (!steady) return AfterLosingIt(confirmed);
    return WithReport(*std::move(reduced), std::move(resolution));
  }

  // The reduced case does not always fail. If the whole one does, the reduction is at fault.
  absl::StatusOr<Resolution> AfterLosingIt(const Exhibit& confirmed) {
    LS_ASSIGN_OR_RETURN(const bool steady, IsSteady("steady", confirmed));
    if (!steady) return Elusive();
    return StopDrafting() ? TakeApart(confirmed) : AsItIs(confirmed);
  }

  // The case as it was found, alone or with the rest of its batch.
  absl::StatusOr<Case> AsFound(bool in_batch) const {
    LS_ASSIGN_OR_RETURN(const std::vector<std::string> oracles, Oracles());
    if (oracles.empty()) return Unavailable("case ", suspect_.index, ": ", suspect_.detail);
    LS_ASSIGN_OR_RETURN(Case c, source_.Make(suspect_.index, oracles[0]));
    c.conditions.failure = suspect_.failure;
    RestOfBatch& rest = c.conditions.batch;
    for (const int64_t index : suspect_.together) {
      if (index == suspect_.index || !in_batch) continue;
      LS_ASSIGN_OR_RETURN(const Case other, source_.Make(index, oracles[0]));
      (index < suspect_.index ? rest.before : rest.after).push_back(PrintCase({other.graph}));
    }
    return c;
  }

  // A failure that does not always show when its case runs by itself is kept with the batch that it
  // needs, or with its rate.
  absl::StatusOr<Resolution> Elusive() {
    const std::string oracle = suspect_.oracle.empty() ? can_.Primary().name : suspect_.oracle;
    const auto keep = [](Exhibit exhibit, const std::string& group) {
      exhibit.finding.groups = {group};
      return Resolution{.finding = std::move(exhibit.finding), .text = std::move(exhibit.text)};
    };
    LS_ASSIGN_OR_RETURN(const bool in_batch,
                        suspect_.together.size() < 2
                            ? false
                            : Step<bool>("in batch", kRecognise, [&]() -> absl::StatusOr<bool> {
                                LS_ASSIGN_OR_RETURN(const Case together, AsFound(true));
                                return Recurs(together, prober_);
                              }));
    if (in_batch) {
      const std::string group =
          absl::StrCat(oracle, ": in a batch: ", suspect_.failure.signature());
      if (const int known = FindGroup(findings_, group); known >= 0)
        return Resolution{.known = known};
      LS_ASSIGN_OR_RETURN(
          std::optional<Exhibit> kept,
          Step<std::optional<Exhibit>>("batch", kTakeApart, [&] { return WithNeededBatch(); }));
      if (kept) return keep(*std::move(kept), group);
    }
    Failure flaky = suspect_.failure;
    flaky.flaky = true;
    const std::string group = GroupOf(oracle, flaky, {});
    if (const int known = FindGroup(findings_, group); known >= 0)
      return Resolution{.known = known};
    LS_ASSIGN_OR_RETURN(Exhibit kept,
                        Step<Exhibit>("rate", kTakeApart, [&] { return WithRate(); }));
    return keep(std::move(kept), group);
  }

  // With as little of its batch as makes it fail each time, if there is such a part.
  absl::StatusOr<std::optional<Exhibit>> WithNeededBatch() {
    LS_ASSIGN_OR_RETURN(const Case alone, AsFound(false));
    LS_ASSIGN_OR_RETURN(Case together, AsFound(true));
    // If the batch has left something behind in the target's process, any part of it would seem to
    // do.
    LS_ASSIGN_OR_RETURN(const bool lingers, Recurs(alone, prober_));
    if (!lingers) {
      LS_ASSIGN_OR_RETURN(together.conditions.batch, ShrinkBatch(together, prober_));
    }
    LS_ASSIGN_OR_RETURN(const bool steady, AlwaysRecurs(together, prober_));
    return steady ? std::optional(ExhibitOf(together, {.detail = suspect_.detail})) : std::nullopt;
  }

  // It keeps its batch unless it recurs without.
  absl::StatusOr<Exhibit> WithRate() {
    LS_ASSIGN_OR_RETURN(Case c, AsFound(false));
    LS_ASSIGN_OR_RETURN(Rate rate, MeasureRate(c, prober_));
    if (rate.failures == 0 && suspect_.together.size() > 1) {
      LS_ASSIGN_OR_RETURN(c, AsFound(true));
      LS_ASSIGN_OR_RETURN(rate, MeasureRate(c, prober_));
    }
    // One replay had passed before these.
    ++rate.runs;
    c.conditions.rate = rate;
    c.conditions.failure.flaky = true;
    return ExhibitOf(c, {.detail = suspect_.detail});
  }

  const Suspect& suspect_;
  const std::vector<Finding>& findings_;
  const CaseSource& source_;
  Prober& prober_;
  const Description& can_;
  const Effort allowed_;
  Notebook& notebook_;
  bool drafts_;
  std::string attempt_;  // Tells steps from those that were made before, in drafts.
};

}  // namespace

absl::StatusOr<Resolution> Resolve(const Suspect& suspect, const std::vector<Finding>& findings,
                                   const CaseSource& source, Prober& prober, Effort allowed,
                                   Notebook& notebook) {
  Resolver resolver(suspect, findings, source, prober, allowed, notebook);
  absl::StatusOr<Resolution> resolution = resolver.Run();
  if (resolver.needs != kNone) return Resolution{.needs = resolver.needs};
  return resolution;
}

}  // namespace lockstep
