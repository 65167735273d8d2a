#include "harness/campaign/cases.h"

#include <algorithm>
#include <deque>

#include "absl/cleanup/cleanup.h"
#include "compiler/base/hash.h"
#include "compiler/base/printable.h"
#include "harness/oracles/open_graphs.h"

namespace lockstep {
namespace {

// Only cases with the same settings can be compiled together.
constexpr int64_t kCasesPerSharedDraw = 256;
// Each of the target's own cases is compiled alone, and nothing of a batch is known until its end.
constexpr double kMostAloneInBatch = 4;
// One case in so many is a mutation of the corpus, and one is large. That takes as long as a
// hundred others, unless compiling is slow anyway.
constexpr uint64_t kMutatedPeriod = 3, kLargePeriod = 400, kLargePeriodIfSlow = 24;

void Count(const Graph& graph, Counters by_checks, int64_t index, Stretch& stretch) {
  for (const Node& node : graph.nodes) {
    if (node.op->is_leaf()) continue;
    const bool by_result =
        node.operands.empty() || node.is("where") || node.attrs.Find("dtype") != nullptr;
    by_checks[absl::StrCat(
        "op/", node.is("foreign") ? "onnx::" + OnOneLine(node.attrs.Text("op")) : node.op->name,
        "/", NameOf(by_result ? node.type().dtype : graph.type(node.operands[0]).dtype))] = 1;
  }
  if (!graph.GradientInputs().empty()) by_checks["training"] = 1;
  // Each counts cases, however often one case reached it.
  for (const auto& [name, times] : by_checks) {
    if (++stretch.reached[name] == 1 && IsFeature(name)) stretch.firsts[name] = index;
  }
  ++stretch.cases;
}

absl::StatusOr<GeneratorOptions> OptionsFor(RunSpec spec, const Description& can) {
  if (spec.dtypes.empty()) spec.dtypes = can.dtypes;
  LS_ASSIGN_OR_RETURN(GeneratorOptions options, GeneratorOptionsOf(spec));
  // Where no bits are promised, values mostly stay clear of what specifications leave open.
  options.portable = !can.exact;
  if (!spec.ops.empty() || can.ops.empty()) return options;
  options.ops = can.ops;
  // With few dtypes, some of the target's ops cannot be made. Only a user's list must be whole.
  if (std::ranges::none_of(can.ops, [&](const std::string& op) {
        return CheckGeneratorOptions({0, {op}, options.dtypes}).ok();
      }))
    return Invalid("no op of ", can.name, " can be generated with these dtypes");
  return options;
}

}  // namespace

// Cases that are compiled together.
class CaseSource::Batch {
 public:
  Batch(const CaseSource& source, bool alone) : source_(source), alone_(alone) {}

  absl::Status Add(int64_t index) {
    LS_ASSIGN_OR_RETURN(cases_.emplace_back(), source_.Make(index));
    const Case& c = cases_.back();
    Member& member = members_.emplace_back(Member{index, &NewTrial(c), questions_.size()});
    for (const Oracle* oracle : source_.OraclesFor(c, index)) {
      Question q = {member.trial, oracle,
                    Prepare(*oracle, c, source_.spec_.seed, source_.DrawIndex(index))};
      if (oracle->transform) {
        LS_ASSIGN_OR_RETURN(Graph graph, oracle->transform(c.graph));
        q.trial = &NewTrial(cases_.emplace_back(Case{std::move(graph)}));
      }
      if (c.open) {
        LS_ASSIGN_OR_RETURN(q.verdict, Draft({.conditions = q.conditions, .open = c.open}));
        for (const std::string& name : q.verdict->reached) q.trial->reached[name] = 1;
      } else if (alone_) {
        LS_ASSIGN_OR_RETURN(q.verdict, lockstep::Check(*q.trial, *oracle, q.conditions));
      }
      questions_.push_back(std::move(q));
      indices_.push_back(c.open ? -1 : index);
      if (const auto& verdict = questions_.back().verdict; verdict && verdict->failed()) break;
    }
    member.end = questions_.size();
    return absl::OkStatus();
  }

  absl::Status Finish(std::vector<Stretch>& stretches) {
    LS_RETURN_IF_ERROR(AskTogether(questions_, backlog_, *source_.target_));
    for (const Member& member : members_) {
      if (stretches.empty() || stretches.back().suspect) stretches.emplace_back();
      Stretch& stretch = stretches.back();
      Counters& reached = member.trial->reached;
      if (member.begin == member.end) reached["skip/no oracle applies"] = 1;
      bool checked = false;
      std::vector<Judged> judged;
      for (size_t i = member.begin; i < member.end && !stretch.suspect; ++i) {
        const Question& q = questions_[i];
        LS_ASSIGN_OR_RETURN(const Verdict verdict, Settled(q, member.index));
        if (!q.oracle->transform || (judged.empty() && !q.oracle->once()))
          MergeJudged(verdict.judged, judged);
        reached[verdict.skipped() ? "skip/" + verdict.skip : "oracle/" + q.oracle->name] = 1;
        checked |= !verdict.skipped();
        if (verdict.failed())
          stretch.suspect = {member.index, q.oracle->name, verdict.failure, verdict.detail,
                             indices_[i] < 0 ? std::vector<int64_t>() : Together(*q.oracle)};
      }
      stretch.skipped += !checked;
      stretch.elements.Add(judged);
      Count(member.trial->graph, std::move(reached),
            checked && !stretch.suspect ? member.index : -1, stretch);
    }
    return absl::OkStatus();
  }

 private:
  struct Member {
    int64_t index;
    Trial* trial;
    size_t begin, end;  // Of its questions.
  };

  // With the short cuts of a batch.
  absl::StatusOr<Verdict> Draft(const Case& c) const {
    source_.target_->draft = true;
    const absl::Cleanup undo = [this] { source_.target_->draft = false; };
    return CheckOpen(c, *source_.target_);
  }

  Trial& NewTrial(const Case& c) {
    return trials_.emplace_back(c, *source_.target_, false, alone_ ? nullptr : &backlog_);
  }

  std::vector<int64_t> Together(const Oracle& oracle) const {
    // The compiles of one comparison have settings of their own, unless all share a module.
    const bool all = source_.target_->Describe().exact || oracle.transform;
    std::vector<int64_t> together;
    for (size_t i = 0; i < questions_.size() && !alone_ && !oracle.once(); ++i) {
      if ((all || questions_[i].oracle == &oracle) && indices_[i] >= 0 &&
          (together.empty() || together.back() != indices_[i]))
        together.push_back(indices_[i]);
    }
    return together;
  }

  // One side may have shared a larger batch with another oracle, and two different programs need
  // not round alike. Such a change counts if it shows alone, or with equal batches.
  absl::StatusOr<Verdict> Settled(const Question& q, int64_t index) const {
    if (q.verdict->failure.kind != Failure::Kind::kRounding) return *q.verdict;
    const std::vector<int64_t> alike = Together(*q.oracle);
    if (alike.empty() || alike.size() == members_.size()) return *q.verdict;
    Verdict verdict;
    for (const std::vector<int64_t>& company : {std::vector{index}, alike}) {
      std::vector<Case> cases;
      for (int64_t other : company) {
        LS_ASSIGN_OR_RETURN(cases.emplace_back(), source_.Make(other, q.oracle->name));
      }
      LS_ASSIGN_OR_RETURN(const auto verdicts, CheckTogether(cases, *source_.target_));
      verdict = verdicts[std::ranges::find(company, index) - company.begin()];
      if (verdict.failed()) break;
    }
    return verdict;
  }

  const CaseSource& source_;
  const bool alone_;
  Backlog backlog_;
  std::deque<Case> cases_;
  std::deque<Trial> trials_;
  std::vector<Member> members_;
  std::vector<Question> questions_;
  std::vector<int64_t> indices_;  // Of each question's case, or -1 if that is compiled alone.
};

absl::StatusOr<CaseSource> CaseSource::Create(const RunSpec& spec, Target& target,
                                              std::vector<Case> seeds, const Corpus* corpus) {
  const Description& can = target.Describe();
  CaseSource source(spec, target);
  source.seeds_ = std::move(seeds);
  source.corpus_ = spec.guided ? corpus : nullptr;
  source.of_target_ = {spec.seed, 0, spec.nodes, {}, spec.dtypes, spec.settings};
  RunSpec own = spec;
  std::erase_if(own.ops, [&](const std::string& op) {
    const bool is_targets = can.generated_share > 0 && op.find("::") != op.npos &&
                            !CheckGeneratorOptions({.ops = {op}}).ok();
    if (is_targets) source.of_target_.ops.push_back(op);
    return is_targets;
  });
  LS_ASSIGN_OR_RETURN(source.generator_, OptionsFor(own, can));
  LS_ASSIGN_OR_RETURN(source.oracles_, spec.oracles.empty() ? AllOracles(target)
                                                            : OraclesNamed(target, spec.oracles));
  const bool can_check =
      target.open_graphs() == nullptr || std::ranges::any_of(source.oracles_, TakesOpenGraphs);
  const bool is_asked = !source.of_target_.ops.empty();
  if (is_asked && !can_check) return Invalid("these oracles need graphs of Lockstep's ops");
  if (can_check && (is_asked || spec.ops.empty()))
    source.target_share_ = is_asked && own.ops.empty() ? 1 : can.generated_share;
  int ops = source.generator_.nodes;
  for (const Case& seed : source.seeds_) ops = std::max(ops, seed.CountOps());
  source.batch_size_ = target.BatchSize(spec.settings, ops);
  // This leaves room for the variants of some, which would otherwise need a compile of their own.
  if (target.Describe().slow && spec.oracles.empty()) source.batch_size_ -= source.batch_size_ / 12;
  if (can.slow && source.target_share_ > 0)
    source.batch_size_ =
        std::min(source.batch_size_, static_cast<int>(kMostAloneInBatch / source.target_share_));
  return source;
}

uint64_t CaseSource::DrawIndex(int64_t index) const {
  return target_->Describe().slow ? index / kCasesPerSharedDraw : index;
}

absl::StatusOr<const Case*> CaseSource::ParentOf(int64_t index) const {
  if (!seeds_.empty()) return &seeds_[index % std::ssize(seeds_)];
  if (corpus_ == nullptr || StableHash("mutated", index) % kMutatedPeriod != 0) return nullptr;
  Choices choices = Choices::FromSeed(StableHash("parent", spec_.seed), index);
  LS_ASSIGN_OR_RETURN(const Case* parent, corpus_->Pick(index, choices));
  // Nothing here can run a foreign op, and so nothing can be added to it.
  const bool fits = parent != nullptr &&
                    (parent->open ? target_share_ > 0
                                  : std::ranges::none_of(parent->graph.nodes, [](const Node& node) {
                                      return node.is("foreign");
                                    }));
  return fits ? parent : nullptr;
}

absl::StatusOr<Case> CaseSource::Generate(int64_t index, const Case* parent) const {
  // The first case may have to stand in for a check of the target itself.
  const double draw = static_cast<double>(StableHash("own", index) % 1024) / 1024;
  const bool is_due = target_share_ == 1 || (index > 0 && draw < target_share_);
  if (parent != nullptr ? parent->open.has_value() : is_due) {
    GenerateRequest request = of_target_;
    std::tie(request.index, request.parent) = std::tie(index, parent);
    absl::StatusOr<Case> made = target_->Generate(request);
    if (!absl::IsUnimplemented(made.status()) || !seeds_.empty()) return made;
    parent = nullptr;
  }
  Choices choices = Choices::FromSeed(spec_.seed, index);
  if (parent != nullptr) return Case{MutateGraph(parent->graph, choices, generator_)};
  GeneratorOptions options = generator_;
  const uint64_t period = target_->Describe().slow ? kLargePeriodIfSlow : kLargePeriod;
  options.large = options.nodes == 0 && StableHash("large", index) % period == 1;
  return Case{GenerateGraph(choices, options)};
}

absl::StatusOr<Case> CaseSource::Make(int64_t index) const {
  LS_ASSIGN_OR_RETURN(const Case* parent, ParentOf(index));
  LS_ASSIGN_OR_RETURN(Case c, Generate(index, parent));
  c.conditions.target = spec_.target;
  c.conditions.tolerance = spec_.tolerance;
  ApplySettings(spec_.settings, c.conditions);
  return c;
}

absl::StatusOr<Case> CaseSource::Make(int64_t index, const std::string& name) const {
  const auto oracle = std::ranges::find(oracles_, name, &Oracle::name);
  if (oracle == oracles_.end()) return Invalid("the run has no oracle ", name);
  LS_ASSIGN_OR_RETURN(const Case c, Make(index));
  return PrepareCase(*oracle, c, spec_.seed, DrawIndex(index));
}

std::vector<const Oracle*> CaseSource::OraclesFor(const Case& c, int64_t index) const {
  const Description& can = target_->Describe();
  const auto applies = [&](const Oracle& oracle) {
    if (oracle.once()) return index == 0 && !c.open;
    // An open graph comes with settings of its own.
    if (c.open && (!TakesOpenGraphs(oracle) || (oracle.draw && spec_.oracles.empty())))
      return false;
    if (!spec_.oracles.empty()) return true;
    const Comparison* comparison = oracle.comparison;
    const int period = oracle.period_for ? oracle.period_for(c.graph) : oracle.period;
    // By hash, so that every shard gets its share of each.
    return period > 0 && StableHash(oracle.name, index) % period == 0 &&
           (comparison == nullptr || can.Unmet(comparison->only_with, spec_.settings).empty());
  };
  std::vector<const Oracle*> chosen;
  for (const Oracle& oracle : oracles_) {
    if (applies(oracle)) chosen.push_back(&oracle);
  }
  return chosen;
}

absl::StatusOr<std::vector<Stretch>> CaseSource::Check(int64_t first, int64_t stride,
                                                       int64_t count) const {
  std::vector<Stretch> stretches;
  const int64_t together = batch_size_ > 0 ? count : 1;
  for (int64_t done = 0; done < count;) {
    Batch batch(*this, together == 1);
    for (int64_t i = 0; i < together; ++i) LS_RETURN_IF_ERROR(batch.Add(first + done++ * stride));
    LS_RETURN_IF_ERROR(batch.Finish(stretches));
  }
  return stretches;
}

}  // namespace lockstep
