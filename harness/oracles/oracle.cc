#include "harness/oracles/oracle.h"

#include <algorithm>

#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "harness/oracles/checks.h"
#include "harness/oracles/outside_trials.h"

namespace lockstep {
namespace {

// The first two parts of a message such as "sim: race: thread 3 ...", short of any name or number.
std::string SignatureOf(absl::string_view message) {
  message = message.substr(0, std::min(message.find_first_of("'0123456789\n,"),
                                       message.find(':', message.find(':') + 1)));
  return Join(Split(message, ':'), ": ");
}

absl::Status CheckNames(const std::vector<std::string>& names,
                        const std::vector<std::string>& known) {
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0)
      return Invalid("unknown oracle ", Quoted(name), " (there are ", Join(known), ")",
                     DidYouMean(name, known));
  }
  return absl::OkStatus();
}

}  // namespace

const std::vector<Oracle>& AllOracles() {
  static const auto* const oracles = new std::vector<Oracle>{
      {"reference", "compiled against the reference evaluator", 1, nullptr, CheckReference},
      {"reorder", "reorder_for_locality on against off", 1, nullptr, CheckReorder},
      {"partition", "cut, captured and replayed against whole", 1, PreparePartition,
       CheckPartition},
      {"config", "random settings and gate decisions against the reference", 2, PrepareConfig,
       CheckReference},
      {"metamorphic", "with extra outputs, dead code and a row alone against without", 8, nullptr,
       CheckMetamorphic},
      {"determinism", "a repeat, falsified timings and the other wave size", 8, PrepareDeterminism,
       CheckDeterminism},
      {"stages", "the value after each pass against the reference", 32, nullptr, CheckStages},
      {"subprocess", "compiled in a warm worker against in process", 32, PrepareSubprocess,
       CheckSubprocess},
      {"cache", "a warm cache against none, with one thing changed", 16, PrepareCache, CheckCache},
      {"backends", "sim, host and the GPU against each other", 512, nullptr, CheckBackends},
  };
  return *oracles;
}

absl::StatusOr<std::vector<const Oracle*>> OraclesNamed(const std::vector<std::string>& names) {
  std::vector<const Oracle*> found;
  std::vector<std::string> known;
  for (const Oracle& oracle : AllOracles()) {
    known.emplace_back(oracle.name);
    if (names.empty() || std::ranges::count(names, oracle.name) > 0) found.push_back(&oracle);
  }
  LS_RETURN_IF_ERROR(CheckNames(names, known));
  return found;
}

absl::StatusOr<std::vector<Oracle>> OraclesOf(const Target& target,
                                              const std::vector<std::string>& names) {
  std::vector<Oracle> found;
  if (target.outside() == nullptr) {
    LS_ASSIGN_OR_RETURN(const std::vector<const Oracle*> own, OraclesNamed(names));
    for (const Oracle* oracle : own) found.push_back(*oracle);
    return found;
  }
  std::vector<std::string> known;
  for (const Comparison& comparison : target.outside()->capabilities().comparisons) {
    known.push_back(comparison.name);
    if (names.empty() ? comparison.period > 0 && !comparison.once
                      : std::ranges::count(names, comparison.name) > 0)
      found.push_back({comparison.name.c_str(), comparison.help.c_str()});
  }
  LS_RETURN_IF_ERROR(CheckNames(names, known));
  return found;
}

Conditions Prepare(const Oracle& oracle, const Case& c, const Target& target, uint64_t seed,
                   uint64_t index) {
  Conditions conditions = c.conditions;
  if (conditions.oracle == oracle.name) return conditions;
  conditions.oracle = oracle.name;
  conditions.signature.clear();
  conditions.culprits.clear();
  conditions.vary.clear();
  Choices choices = Choices::FromSeed(StableHash(oracle.name, seed), index);
  if (oracle.prepare != nullptr) oracle.prepare(c.graph, target, choices, conditions);
  return conditions;
}

absl::StatusOr<Verdict> Check(Trial& trial, const Conditions& conditions) {
  if (OutsideTarget* outside = trial.target.outside()) {
    LS_ASSIGN_OR_RETURN(const Answer answer,
                        AskAlone(*outside, {trial.graph, conditions, trial.expectations}));
    return answer.verdict;
  }
  const auto oracle = std::ranges::find(AllOracles(), conditions.oracle, &Oracle::name);
  if (oracle == AllOracles().end()) return OraclesNamed({conditions.oracle}).status();
  trial.settings = SettingsOf(conditions);
  trial.vary = conditions.vary;
  if (trial.AllowsOtherBits() && oracle->check != CheckReference)
    return Verdict::Skip("the settings allow other bits");
  absl::StatusOr<Verdict> verdict = CheckExpectations(trial);
  if (verdict.ok() && verdict->passed()) verdict = oracle->check(trial);
  // The other oracles may pass a target that is as far from the reference on both of their sides.
  if (verdict.ok() && verdict->passed() && !trial.expectations.empty() &&
      oracle->check != CheckReference)
    verdict = CheckReference(trial);
  const std::string message(verdict.status().message());
  if (absl::IsInternal(verdict.status())) return Verdict::Fail(SignatureOf(message), message);
  if (absl::IsUnimplemented(verdict.status()))
    return Verdict{Verdict::Kind::kSkip, "unsupported", message};
  if (verdict.ok() && verdict->passed() && trial.Setting("backend") == "reference" &&
      trial.expectations.empty()) {
    return Verdict::Skip("the reference has nothing to be compared with");
  }
  // A comparison of bits sees every element.
  if (verdict.ok() && verdict->kind != Verdict::Kind::kSkip && verdict->judged.empty())
    verdict->judged = AllJudged(trial.graph);
  return verdict;
}

}  // namespace lockstep
