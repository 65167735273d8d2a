#include "harness/reduce/reduce.h"

#include <algorithm>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "harness/reduce/measure.h"
#include "harness/reduce/passes/open.h"

namespace lockstep {
namespace {

// Candidates that wait to be tested together.
struct Batch {
  std::vector<Case> cases;
  std::vector<std::string> fingerprints;
};

class Reducer {
 public:
  Reducer(const Case& failing, const CaseTest& test, const ReduceOptions& options)
      : test_(test),
        options_(options),
        stages_(failing.open ? OpenStages(options) : Stages()),
        result_{.best = failing} {}

  ReduceResult Go() {
    result_.input_fails = Fails(result_.best);
    if (result_.input_fails) Descend(/*only_removing_ops=*/false, result_.best);
    return std::move(result_);
  }

 private:
  // Runs the stages in a circle until none of them helps.
  void Descend(bool only_removing_ops, const Case& start) {
    Adopt(start);
    for (size_t next = 0, idle = 0; idle < stages_.size() && !result_.stopped;) {
      const Stage& stage = stages_[next];
      next = (next + 1) % stages_.size();
      const int ops = subject_->whole().CountOps();
      const bool skipped = only_removing_ops && stage.role != Stage::Role::kRemovesOps;
      idle = !skipped && RunStage(stage) ? 0 : idle + 1;
      // Probes spent on the details of an op are wasted if it then goes.
      if (subject_->whole().CountOps() < ops) next = 0;
    }
  }

  bool RunStage(const Stage& stage) {
    bool helped = false;
    if (stage.role == Stage::Role::kDetour) {
      for (const Pass& pass : stage.passes) helped |= TakeDetours(pass);
      return helped;
    }
    std::vector<int> lengths(stage.passes.size());  // Of each pass's last ranges.
    while (!result_.stopped &&
           std::count(lengths.begin(), lengths.end(), 1) < std::ssize(lengths)) {
      for (size_t i = 0; i < lengths.size(); ++i) {
        if (lengths[i] != 1) helped |= Sweep(stage.passes[i], lengths[i]);
      }
    }
    // Values handed down from a larger graph may have depended on a write that is gone.
    if (helped) Adopt(subject_->whole());
    return helped;
  }

  // Goes once through the pass's moves, in ranges of half `length`, or all at once if that is 0.
  bool Sweep(const Pass& pass, int& length) {
    Moves moves = pass.list(*subject_);
    length = length == 0 ? moves.count : (std::min(length, moves.count) + 1) / 2;
    if (!moves.combine || length == 0) length = 1;
    bool helped = false;
    int position = 0;
    // The moves that succeed leave the list, so the position stays.
    while (std::optional<Case> simpler = FirstFailing(moves, length, position)) {
      const bool reuse = pass.keeps_values && subject_->recording()->holds_all();
      Adopt(*std::move(simpler), reuse ? subject_->recording() : nullptr);
      moves = pass.list(*subject_);
      helped = true;
    }
    return helped;
  }

  // Advances `position` to the first range that gives a simpler failing case. Later ranges may be
  // tested alongside, but their answers only go into memory, so the choice is that of a single job.
  std::optional<Case> FirstFailing(const Moves& moves, int length, int& position) {
    while (position < moves.count && !Stopping()) {
      Batch batch;
      std::vector<int> positions;
      for (; position < moves.count && !Full(batch) && !Stopping(); position += length) {
        std::optional<Case> candidate =
            moves.make(position, std::min(position + length, moves.count));
        if (candidate && Simpler(*candidate, subject_->whole()) &&
            Add(*std::move(candidate), batch))
          positions.push_back(position);
      }
      if (const std::optional<size_t> first = Resolve(batch)) {
        position = positions[*first];
        return std::move(batch.cases[*first]);
      }
    }
    return std::nullopt;
  }

  bool TakeDetours(const Pass& pass) {
    bool helped = false;
    Moves moves = pass.list(*subject_);
    for (int i = 0; i < moves.count && !Stopping(); ++i) {
      const std::optional<Case> larger = moves.make(i, i + 1);
      if (!larger || !Fails(*larger)) continue;
      const Case start = subject_->whole();
      Descend(/*only_removing_ops=*/true, *larger);
      if (Simpler(subject_->whole(), start)) {
        helped = true;
      } else {
        Adopt(start);
      }
      moves = pass.list(*subject_);
    }
    return helped;
  }

  void Adopt(Case c, std::shared_ptr<Recording> recording = nullptr) {
    if (Simpler(c, result_.best)) {
      result_.best = c;
      if (options_.on_improved) options_.on_improved(c, result_.probes);
    }
    subject_ = std::make_unique<Subject>(std::move(c), options_.ops, std::move(recording));
  }

  bool Fails(const Case& c) {
    Batch batch;
    return Add(c, batch) && Resolve(batch).has_value();
  }

  // Unless it is known to pass, or is there already.
  bool Add(Case c, Batch& batch) const {
    std::string fingerprint = FingerprintOf(c);
    const auto known = answers_.find(fingerprint);
    if (known != answers_.end() && !known->second) return false;
    if (std::count(batch.fingerprints.begin(), batch.fingerprints.end(), fingerprint) > 0)
      return false;
    batch.cases.push_back(std::move(c));
    batch.fingerprints.push_back(std::move(fingerprint));
    return true;
  }

  // Only the last candidate of a batch can be known to fail: none after it would be chosen.
  bool EndsInKnownFailure(const Batch& batch) const {
    return !batch.cases.empty() && answers_.contains(batch.fingerprints.back());
  }

  bool Full(const Batch& batch) const {
    return std::ssize(batch.cases) >= std::max(options_.jobs, 1) || EndsInKnownFailure(batch);
  }

  // Tests the batch, and returns the place of its first failure.
  std::optional<size_t> Resolve(const Batch& batch) {
    const std::vector<Case> unknown(batch.cases.begin(),
                                    batch.cases.end() - (EndsInKnownFailure(batch) ? 1 : 0));
    if (!unknown.empty()) {
      if (Stopping()) return std::nullopt;
      const std::vector<bool> fails = test_(unknown);
      result_.probes += static_cast<int>(unknown.size());
      if (Stopping()) return std::nullopt;
      LS_CHECK(fails.size() == unknown.size());
      for (size_t i = 0; i < fails.size(); ++i) answers_[batch.fingerprints[i]] = fails[i];
    }
    for (size_t i = 0; i < batch.cases.size(); ++i) {
      if (answers_.at(batch.fingerprints[i])) return i;
    }
    return std::nullopt;
  }

  bool Stopping() {
    result_.stopped = result_.stopped || (options_.should_stop && options_.should_stop());
    return result_.stopped;
  }

  const CaseTest& test_;
  const ReduceOptions& options_;
  const std::vector<Stage> stages_;
  std::unique_ptr<Subject> subject_;  // The best case, except during a detour.
  absl::flat_hash_map<std::string, bool> answers_;
  ReduceResult result_;
};

}  // namespace

ReduceResult ReduceCase(const Case& failing, const CaseTest& test, const ReduceOptions& options) {
  return Reducer(failing, test, options).Go();
}

}  // namespace lockstep
