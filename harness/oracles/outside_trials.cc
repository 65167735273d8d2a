#include "harness/oracles/outside_trials.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "compiler/base/names.h"
#include "compiler/ir/rewriter.h"
#include "harness/oracles/batch.h"

namespace lockstep {
namespace {

constexpr size_t kMostReasonBytes = 80;

bool IsRandom(const Node& node) {
  return node.is("rand") || node.is("randn") || node.is("dropout");
}

// Only the random ops, in their order. Each dropout acts on ones.
absl::StatusOr<Graph> DrawsOf(const Graph& graph) {
  Builder b;
  Exprs draws;
  for (const Node& node : graph.nodes) {
    if (!IsRandom(node)) continue;
    Exprs operands = {b.Scalar(DType::kI64, 0)};
    if (node.is("dropout")) {
      const Tensor ones = Tensor::Filled(node.type(), BitsFromDouble(node.type().dtype, 1));
      operands.insert(operands.begin(), b.Input("", node.type(), {}, ones));
    }
    draws.push_back(b.Add(*node.op, operands, node.attrs)[0]);
  }
  return b.Finish(draws);
}

absl::StatusOr<Graph> WithDraws(const Graph& graph, const std::vector<Tensor>& draws) {
  Rewriter rewriter(graph);
  auto draw = draws.begin();
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (!IsRandom(node)) {
      rewriter.Keep(i);
      continue;
    }
    const Exprs in = rewriter.Begin(i, "r");
    if (draw->type() != node.type()) return Unsupported("a random draw has the wrong type");
    Expr value = Apply("clone", rewriter.builder().Constant(*draw++));
    if (node.is("dropout")) {
      const double kept = 1 - node.attrs.Real("p");
      // A dropped infinity gives 0 or NaN, depending on the formula. The quotient leaves it open.
      value = Apply("leaky_relu", in[0], {{"alpha", 1.0}}) *
              Cast(Apply("ne", value, 0), node.type().dtype) / (kept > 0 ? kept : 1);
    }
    rewriter.Replace(i, {value});
  }
  return rewriter.Finish();
}

Verdict SkipFor(const absl::Status& status, const char* prefix) {
  const std::string message(status.message());
  std::string reason =
      message.substr(0, std::min(message.find_first_of("\n'\"([{"), kMostReasonBytes));
  // The reasons are counted, so there must be few.
  std::erase_if(reason, absl::ascii_isdigit);
  if (reason.starts_with(kNoEffect)) prefix = "";
  return {Verdict::Kind::kSkip, prefix + Join(Split(reason, ' '), " "), message};
}

class Examination {
 public:
  Examination(OutsideTarget& target, const std::vector<Question>& questions)
      : target_(target), questions_(questions) {}

  std::vector<absl::StatusOr<Answer>> Run() {
    for (const Question& q : questions_) {
      if (Refusal(q).passed() && q.comparison->expected) Want(q, *q.comparison->expected);
    }
    Flush();
    for (const Question& q : questions_) {
      if (!Refusal(q).passed()) continue;
      // What has no answer may be refused, but must not bring the process down.
      if (!q.comparison->expected || Ran(q, *q.comparison->expected).ok() || MayTrap(q))
        Want(q, q.comparison->actual);
    }
    Flush();
    std::vector<absl::StatusOr<Answer>> answers;
    for (const Question& q : questions_) answers.push_back(Conclude(q));
    return answers;
  }

 private:
  using Key = std::pair<const Graph*, Settings>;

  Key KeyOf(const Question& q, const Comparison::Side& side) const {
    Settings settings = With(q.settings, side.settings);
    std::erase_if(settings,
                  [&](const auto& s) { return target_.ValueOf({}, s.first) == s.second; });
    return {q.graph, settings};
  }

  absl::StatusOr<Bounds> Enclose(const Question& q) {
    const Capabilities& can = target_.capabilities();
    const Graph& graph = *q.graph;
    if (std::ranges::none_of(graph.nodes, IsRandom))
      return ComputeBounds(graph, graph.InputData(), {}, can.extrema_keep_nan);
    // The target has its own generator, so its plainest form says what is drawn.
    LS_ASSIGN_OR_RETURN(const Graph draws, DrawsOf(graph));
    const absl::StatusOr<Observation> drawn =
        target_.Run({draws, With(q.settings, can.ladder[0].settings), {draws.InputData()}});
    if (absl::IsInternal(drawn.status())) return Unsupported(drawn.status().message());
    LS_RETURN_IF_ERROR(drawn.status());
    LS_ASSIGN_OR_RETURN(const Graph fixed, WithDraws(graph, drawn->calls[0].outputs));
    return ComputeBounds(fixed, graph.InputData(), {}, can.extrema_keep_nan);
  }

  const absl::StatusOr<Bounds>& BoundsOf(const Question& q) {
    const auto [entry, is_new] = bounds_.try_emplace(q.graph);
    if (is_new)
      entry->second = q.graph->Has(OpKind::kForeign)
                          ? Unsupported("an op that Lockstep cannot evaluate")
                          : Enclose(q);
    return entry->second;
  }

  bool MayTrap(const Question& q) { return BoundsOf(q).ok() && BoundsOf(q)->hazards.division; }

  // A skip if the question cannot be put.
  Verdict Refusal(const Question& q) {
    if (const std::string unmet = target_.Unmet(*q.comparison, q.settings); !unmet.empty())
      return Verdict::Skip(q.comparison->name + " needs " + unmet);
    const absl::StatusOr<Bounds>& bounds = BoundsOf(q);
    if (bounds.ok())
      return bounds->hazards.index ? Verdict::Skip("an index may be out of range") : Verdict();
    return q.graph->Has(OpKind::kForeign) && q.comparison->expected
               ? Verdict()
               : SkipFor(bounds.status(), "unsupported: ");
  }

  void Want(const Question& q, const Comparison::Side& side) {
    const Key key = KeyOf(q, side);
    if (runs_.try_emplace(key).second)
      wanted_.push_back({.graph = *q.graph,
                         .settings = key.second,
                         .calls = {q.graph->InputData()},
                         .alone = MayTrap(q)});
  }

  void Flush() {
    std::vector<absl::StatusOr<Observation>> seen = target_.RunAll(wanted_);
    for (size_t i = 0; i < seen.size(); ++i)
      runs_[{&wanted_[i].graph, wanted_[i].settings}] = std::move(seen[i]);
    wanted_.clear();
  }

  const absl::StatusOr<Observation>& Ran(const Question& q, const Comparison::Side& side) {
    return runs_[KeyOf(q, side)];
  }

  absl::StatusOr<Answer> Conclude(const Question& q) {
    const absl::StatusOr<Bounds>& bounds = BoundsOf(q);
    if (!bounds.ok() && !absl::IsUnimplemented(bounds.status())) return bounds.status();
    if (const Verdict refusal = Refusal(q); !refusal.passed()) return Answer{refusal};
    const Comparison& comparison = *q.comparison;
    std::optional<Verdict> skip;
    for (const Comparison::Side* side :
         {comparison.expected ? &*comparison.expected : nullptr, &comparison.actual}) {
      const absl::Status status = side == nullptr ? absl::OkStatus() : Ran(q, *side).status();
      if (status.ok() || absl::IsUnknown(status)) continue;
      if (!absl::IsInternal(status) && !absl::IsUnimplemented(status)) return status;
      const std::string message(status.message());
      const size_t line = std::min(message.find('\n'), message.size());
      if (absl::IsUnimplemented(status) || (MayTrap(q) && message.starts_with("error"))) {
        if (!skip)
          skip = MayTrap(q) ? Verdict::Skip("an integer division has no result")
                            : SkipFor(status, "unsupported: ");
        continue;
      }
      return Answer{
          .verdict = Verdict::Fail(
              message.substr(0, line),
              absl::StrCat(side->label, ": ", absl::StripAsciiWhitespace(message.substr(line)))),
          .failed_run = KeyOf(q, *side).second};
    }
    if (skip) return Answer{*skip};
    if (comparison.expected && KeyOf(q, *comparison.expected) == KeyOf(q, comparison.actual))
      return Answer{Verdict::Skip(absl::StrCat(kNoEffect, "both sides have the same settings"))};
    const Observation& actual = *Ran(q, comparison.actual);
    const Judgement judgement = CompareWithinBounds(
        *q.graph, bounds.ok() ? &*bounds : nullptr,
        comparison.expected ? Ran(q, *comparison.expected)->calls.data() : nullptr, actual.calls[0],
        comparison);
    return Answer{judgement.verdict, judgement.mismatch, actual.switches};
  }

  OutsideTarget& target_;
  const std::vector<Question>& questions_;
  std::map<const Graph*, absl::StatusOr<Bounds>> bounds_;
  std::map<Key, absl::StatusOr<Observation>> runs_;  // Unknown until it has run.
  std::vector<RunRequest> wanted_;
};

}  // namespace

std::vector<absl::StatusOr<Answer>> AskTogether(OutsideTarget& target,
                                                const std::vector<Question>& questions) {
  return Examination(target, questions).Run();
}

absl::StatusOr<Question> QuestionOf(const Case& c, const OutsideTarget& target) {
  const Comparison* comparison = target.FindComparison(c.conditions.oracle);
  if (comparison == nullptr)
    return Invalid(target.capabilities().name, " has no oracle ", Quoted(c.conditions.oracle));
  return Question{&c.graph, comparison, SettingsOf(c.conditions), c.conditions.tolerance,
                  &c.expectations};
}

absl::StatusOr<Answer> AskAlone(OutsideTarget& target, const Case& c) {
  LS_ASSIGN_OR_RETURN(const std::vector<Case> cases, WholeBatch(c, target.ops()));
  std::vector<Question> questions;
  for (const Case& one : cases) {
    LS_ASSIGN_OR_RETURN(questions.emplace_back(), QuestionOf(one, target));
  }
  return AskTogether(target, questions)[c.conditions.batch.before.size()];
}

Graph StandInGraph() {
  Builder b;
  const TensorType type = {DType::kF32, {2}};
  const Expr x = b.Input("x", type, {}, Tensor::OfDoubles(type, {1, 2}));
  return *b.Finish({x + x});
}

}  // namespace lockstep
