#include "harness/oracles/trial.h"

#include "absl/strings/ascii.h"
#include "compiler/base/names.h"
#include "compiler/ir/effects.h"
#include "compiler/reference/evaluate.h"

namespace lockstep {
namespace {

// Other values of the same kind: each tensor backwards, and a lone number changed in its last bit.
std::vector<Tensor> OtherInputs(const std::vector<Tensor>& inputs) {
  std::vector<Tensor> other;
  for (const Tensor& input : inputs) {
    other.push_back(
        input.ReadStrided({input.elements()}, {-1}, input.elements() - 1).Reshaped(input.shape()));
    if (input.elements() == 1) other.back().set_bits(0, input.bits(0) ^ 1);
  }
  return other;
}

}  // namespace

void Backlog::Add(RunRequest request, absl::StatusOr<Observation>& result) {
  requests_.push_back(std::move(request));
  results_.push_back(&result);
}

bool Backlog::Flush(Target& target) {
  if (requests_.empty()) return false;
  std::vector<absl::StatusOr<Observation>> seen = target.RunAll(requests_);
  for (size_t i = 0; i < seen.size(); ++i) *results_[i] = std::move(seen[i]);
  requests_.clear();
  results_.clear();
  return true;
}

// It is what a StatusOr holds until it is given anything.
bool IsWaiting(const absl::Status& status) { return absl::IsUnknown(status); }

RunRequest Trial::Request(const Settings& changes) {
  return {graph, With(settings, changes), {inputs}, false, &reached, MayTrap()};
}

absl::StatusOr<const RunResult*> Trial::Reference() {
  const OpRegistry ops = target.OpsUnder(settings);
  if (!references_.contains(ops.unit())) {
    LS_ASSIGN_OR_RETURN(references_[ops.unit()], Evaluate(graph, inputs, ops));
  }
  return &references_[ops.unit()];
}

absl::StatusOr<Judge*> Trial::GetJudge() {
  if (!judge_) judge_ = JudgeFor(graph, target, settings);
  LS_RETURN_IF_ERROR(judge_->status());
  return &**judge_;
}

bool Trial::MayTrap() const {
  return !target.Describe().exact && judge_ && judge_->ok() && (*judge_)->hazards().division;
}

Settings Trial::Differing(Settings changes) const {
  std::erase_if(changes, [&](const auto& change) {
    return target.Describe().ValueOf(settings, change.first) == change.second;
  });
  return changes;
}

absl::Status Trial::Examine(const absl::StatusOr<Observation>& seen, const Settings& under,
                            const std::string& label) {
  LS_RETURN_IF_ERROR(seen.status());
  if (!seen->calls.empty()) return absl::OkStatus();
  if (!seen->failure) {
    ended_ = Verdict::NoEffect(seen->detail);
  } else if (MayTrap() && seen->failure.kind == Failure::Kind::kError) {
    ended_ = Verdict::Skip("an integer division has no result", seen->detail);
  } else {
    ended_ = {.failure = seen->failure,
              .detail = absl::StrCat(label, ": ", absl::StripAsciiWhitespace(seen->detail)),
              .repro = Repro{.actual = under}};
  }
  return absl::AbortedError(ended_.detail);
}

absl::StatusOr<Verdict> Trial::Conclude(absl::StatusOr<Verdict> verdict) {
  const absl::string_view message = verdict.status().message();
  if (absl::IsAborted(verdict.status())) return ended_;
  if (absl::IsUnimplemented(verdict.status())) return Verdict::Unsupported(message);
  if (absl::IsInternal(verdict.status()))
    return Verdict{.failure = Failure::OfError(message), .detail = std::string(message)};
  return verdict;
}

absl::StatusOr<const Observation*> Trial::Run(const Comparison::Side& side, Form form) {
  Settings changes = side.settings;
  if (form == Form::kPlain) target.DropIdle(graph, settings, changes);
  const auto [run, is_new] = runs_.try_emplace({form, With(settings, Differing(changes))});
  const Settings& under = run->first.second;
  if (is_new) {
    RunRequest request = {form == Form::kVariant ? *variant : graph,   under,    {inputs}, false,
                          form == Form::kVariant ? nullptr : &reached, MayTrap()};
    // Plain launches, a capture, and a replay that must forget the call before it.
    if (form == Form::kReplayed) request.calls = {inputs, OtherInputs(inputs), inputs};
    if (backlog_ != nullptr) {
      backlog_->Add(std::move(request), run->second);
    } else {
      run->second = target.Run(request);
    }
  }
  LS_RETURN_IF_ERROR(Examine(run->second, under, side.label));
  return &*run->second;
}

absl::StatusOr<Observation> Trial::RunAfresh(const RunRequest& request, const std::string& label) {
  absl::StatusOr<Observation> seen = target.Run(request);
  LS_RETURN_IF_ERROR(Examine(seen, request.settings, label));
  return seen;
}

std::string Trial::WhereRunsPart(const Comparison& comparison) {
  Graph open = graph;
  const Aliases aliases(graph);
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    for (int k = 0; k < std::ssize(node.results) && !node.op->is_leaf() && !aliases.Mutable(i); ++k)
      open.outputs.push_back({i, k});
  }
  const auto run = [&](const Comparison::Side& side) {
    return ResultOf(target.Run({open, With(settings, side.settings), {inputs}}));
  };
  const absl::StatusOr<RunResult> a = comparison.expected
                                          ? run(*comparison.expected)
                                          : Evaluate(open, inputs, target.OpsUnder(settings)),
                                  b = run(comparison.actual);
  if (!a.ok() || !b.ok()) return "";
  for (size_t i = graph.outputs.size(); i < open.outputs.size(); ++i) {
    if (!Identical(a->outputs[i], b->outputs[i]))
      return absl::StrCat("\nthe runs first part at ", Quoted(open.name(open.outputs[i])), " (",
                          open.producer(open.outputs[i]).op->name, ")");
  }
  if (CompareResults(graph, *a, *b, {}).passed())
    return "\nthe runs agree when every value is returned";
  return "\nthe runs first part at a write or a gradient";
}

absl::StatusOr<Verdict> Trial::CompareBits(const Comparison& comparison, const RunResult* expected,
                                           const Observation& actual) {
  if (expected == nullptr) {
    LS_ASSIGN_OR_RETURN(expected, Reference());
  }
  const std::string there = comparison.expected ? comparison.expected->label : "on the reference";
  Verdict verdict =
      CompareResults(graph, *expected, actual.calls[0], {there, comparison.actual.label});
  if (verdict.passed() && actual.calls.size() > 1)
    return CompareResults(graph, *expected, actual.calls.back(), {there, "replayed"});
  if (verdict.failed() && explain_ && actual.calls.size() == 1)
    verdict.detail += WhereRunsPart(comparison);
  return verdict;
}

absl::StatusOr<Verdict> Trial::Compare(const Comparison& comparison) {
  const bool exact = target.Describe().exact;
  if (!exact) {
    LS_ASSIGN_OR_RETURN(const Judge* judge, GetJudge());
    if (judge->hazards().index) return Verdict::Skip("an index may be out of range");
  }
  const auto run_actual = [&] {
    return Run(comparison.actual,
               comparison.method == Comparison::Method::kReplayed ? Form::kReplayed : Form::kPlain);
  };
  const absl::StatusOr<const Observation*> expected =
      comparison.expected ? Run(*comparison.expected) : nullptr;
  // An exact compiler takes every graph. Another's compile is saved if the other side refuses it.
  if (IsWaiting(expected.status()) && exact) run_actual().IgnoreError();
  if (!expected.ok()) {
    LS_ASSIGN_OR_RETURN(Verdict verdict, Conclude(expected.status()));
    verdict.on_expected_side = verdict.failed();
    if (verdict.failed() || !MayTrap()) return verdict;
    // What has no answer may be refused, but must not bring the process down.
    const absl::Status other = run_actual().status();
    LS_ASSIGN_OR_RETURN(const Verdict second, other.ok() ? verdict : Conclude(other));
    return second.failed() ? second : verdict;
  }
  LS_ASSIGN_OR_RETURN(const Observation* actual, run_actual());
  const RunResult* right = *expected != nullptr ? (*expected)->calls.data() : nullptr;
  if (right != nullptr) {
    if (Differing(comparison.expected->settings) == Differing(comparison.actual.settings) &&
        comparison.method == Comparison::Method::kResults)
      return Verdict::NoEffect("both sides have the same settings");
    if ((*expected)->plan != actual->plan && comparison.period == 1)
      reached[comparison.name + "_changes_plan"] = 1;
  }
  if (target.IsExactUnder(settings)) return CompareBits(comparison, right, *actual);
  Comparison judged = comparison;
  if (exact) {
    // The settings allow other bits, so those of the reference are only one right answer.
    LS_ASSIGN_OR_RETURN(right, Reference());
    if (std::ranges::equal(Flatten(*right), Flatten(actual->calls[0]), Identical)) return Verdict();
    judged.expected = {"on the reference"};
    reached["compared_within_bounds"] = 1;
  }
  LS_ASSIGN_OR_RETURN(Judge * judge, GetJudge());
  LS_ASSIGN_OR_RETURN(Verdict verdict, judge->Compare(right, actual->calls[0], judged, tolerance));
  if (verdict.repro) {
    verdict.repro->actual = With(settings, comparison.actual.settings);
    if (comparison.expected)
      verdict.repro->expected = With(settings, comparison.expected->settings);
  }
  return verdict;
}

}  // namespace lockstep
