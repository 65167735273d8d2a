#include "harness/triage/recurrence.h"

#include <algorithm>
#include <cmath>

#include "compiler/process/child.h"

namespace lockstep {
namespace {

constexpr int kSteadyRuns = 3;
// A rate is measured up to so many failures, and given up after so many runs for each one seen.
constexpr int64_t kEnoughFailures = 5, kRunsPerFailure = 1000;
constexpr double kMostSeconds = 60;
constexpr int kMostShrinkingProbes = 24;
constexpr double kOddsAgainstChance = 1000;
constexpr int64_t kRunsWithoutRate = 100;

RestOfBatch Without(const RestOfBatch& batch, int64_t begin, int64_t end) {
  RestOfBatch rest;
  const int64_t before = std::ssize(batch.before);
  for (int64_t i = 0; i < batch.others(); ++i) {
    if (i >= begin && i < end) continue;
    i < before ? rest.before.push_back(batch.before[i])
               : rest.after.push_back(batch.after[i - before]);
  }
  return rest;
}

}  // namespace

absl::StatusOr<bool> Recurs(const Case& failing, Prober& prober) {
  LS_ASSIGN_OR_RETURN(const Verdict verdict, prober.Check(failing));
  return verdict.failed() && verdict.failure == failing.conditions.failure;
}

absl::StatusOr<bool> AlwaysRecurs(const Case& failing, Prober& prober) {
  const double start = Now();
  for (int i = 0; i < kSteadyRuns && Now() - start < kMostSeconds; ++i) {
    // Corrupt memory may end a process in another way each time.
    LS_ASSIGN_OR_RETURN(const Verdict verdict, prober.Check(failing));
    if (!verdict.failed()) return false;
  }
  return true;
}

absl::StatusOr<Rate> MeasureRate(const Case& failing, Prober& prober) {
  Rate rate;
  for (const double start = Now();
       rate.failures < kEnoughFailures && rate.runs < kRunsPerFailure * (rate.failures + 1) &&
       Now() - start < kMostSeconds;
       ++rate.runs) {
    LS_ASSIGN_OR_RETURN(const bool recurs, Recurs(failing, prober));
    rate.failures += recurs;
  }
  return rate;
}

absl::StatusOr<RestOfBatch> ShrinkBatch(Case failing, Prober& prober) {
  RestOfBatch best = failing.conditions.batch;
  int probes = 0;
  for (int64_t size = best.others(); size > 1;) {
    size = (size + 1) / 2;
    for (int64_t begin = 0; begin < best.others() && probes < kMostShrinkingProbes;) {
      failing.conditions.batch = Without(best, begin, begin + size);
      if (failing.conditions.batch.others() == 0) break;
      ++probes;
      LS_ASSIGN_OR_RETURN(const bool recurs, Recurs(failing, prober));
      if (recurs) {
        best = failing.conditions.batch;
      } else {
        begin += size;
      }
    }
  }
  return best;
}

Replays ReplaysFor(const Conditions& recorded) {
  if (!recorded.rate)
    return recorded.failure.flaky ? Replays{kRunsWithoutRate, false} : Replays{kSteadyRuns, true};
  const auto [failures, runs] = *recorded.rate;
  if (failures < 2) return {runs, false};
  // The rate is itself an estimate. With a flat prior, after k failures in n runs, m more all pass
  // with a chance of at most ((n + 1) / (n + 1 + m)) ^ (k + 1).
  const double factor = std::pow(kOddsAgainstChance, 1 / (static_cast<double>(failures) + 1)) - 1;
  return {static_cast<int64_t>(std::min(std::ceil(factor * (static_cast<double>(runs) + 1)), 1e18)),
          true};
}

absl::StatusOr<Verdict> Replay(const Case& c, int64_t runs, Prober& prober) {
  for (int64_t i = 0; i < runs; ++i) {
    LS_ASSIGN_OR_RETURN(Verdict verdict, prober.Check(c, /*explain=*/true));
    if (!verdict.passed()) return verdict;
  }
  return Verdict();
}

}  // namespace lockstep
