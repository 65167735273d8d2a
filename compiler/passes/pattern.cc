#include "compiler/passes/pattern.h"

#include <algorithm>
#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "compiler/autograd/autograd.h"
#include "compiler/ir/effects.h"
#include "compiler/ir/rewriter.h"

namespace lockstep {
namespace {

using Term = Rule::Term;

std::string TakeWord(absl::string_view& text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  const std::string word(text.substr(0, text.find_first_of(":(,)")));
  text.remove_prefix(word.size());
  return word;
}

// Rules are part of the program, so a malformed one is a failed check.
Term ParseTerm(absl::string_view& text) {
  Term term;
  std::string word = TakeWord(text);
  if (absl::ConsumePrefix(&text, ":")) term.label = std::exchange(word, TakeWord(text));
  if (double number; absl::SimpleAtod(word, &number)) {
    term.number = number;
  } else if (absl::ConsumePrefix(&text, "(")) {
    term.op = OpRegistry().Find(word);
    do {
      term.operands.push_back(ParseTerm(text));
    } while (absl::ConsumePrefix(&text, ","));
    LS_CHECK(term.op != nullptr && absl::ConsumePrefix(&text, ")"));
  } else {
    term.label = word;
  }
  return term;
}

Expr Instantiate(const Term& term, const Match& match) {
  if (term.number) return match.bound[0].second.builder().Scalar(match.dtype(), *term.number);
  if (term.op == nullptr) return match[term.label];
  Exprs operands;
  for (const Term& operand : term.operands) operands.push_back(Instantiate(operand, match));
  return operands[0].builder().Add(*term.op, operands, {})[0];
}

Exprs OperandsOf(Expr value) {
  Exprs operands;
  for (Value operand : value.node().operands) operands.emplace_back(&value.builder(), operand);
  return operands;
}

std::optional<double> UniformValue(Expr value) {
  while (value.node().op->is_view()) value = OperandsOf(value)[0];
  const Node& node = value.node();
  if (node.kind() != OpKind::kConstant || node.data.elements() != 1) return std::nullopt;
  return node.data.AsDouble(0);
}

bool Commutes(const OpDef& op) {
  using enum ScalarOp;
  constexpr ScalarOp kCommutative[] = {kAdd, kMul, kMin, kMax, kAnd, kOr, kXor, kEq, kNe};
  return op.kind == OpKind::kPointwise && std::ranges::count(kCommutative, op.scalar) > 0;
}

class Matcher {
 public:
  // `written` marks the new graph's nodes whose memory is written.
  Matcher(Match& match, const std::vector<bool>& written) : match_(match), written_(written) {}

  bool MatchesOp(const Term& term, const OpDef& op, Exprs operands) {
    if (term.op != &op || term.operands.size() != operands.size()) return false;
    const auto is_written = [&](Expr operand) { return written_[operand.value().node]; };
    if (!op.is_view() && std::any_of(operands.begin(), operands.end(), is_written)) return false;
    const size_t bound = match_.bound.size();
    for (int attempt = Commutes(op) ? 2 : 1; attempt > 0; --attempt) {
      if (std::equal(term.operands.begin(), term.operands.end(), operands.begin(),
                     [&](const Term& t, Expr e) { return Matches(t, e); }))
        return true;
      match_.bound.resize(bound);
      std::reverse(operands.begin(), operands.end());
    }
    return false;
  }

 private:
  bool Matches(const Term& term, Expr value) {
    if (term.number) {
      const std::optional<double> actual = UniformValue(value);
      return actual == term.number &&
             (!IsFloat(value.dtype()) || std::signbit(*actual) == std::signbit(*term.number));
    }
    if (term.op != nullptr && !MatchesOp(term, *value.node().op, OperandsOf(value))) return false;
    if (term.label.empty()) return true;
    const Expr earlier = match_[term.label];
    if (!earlier.valid()) match_.bound.emplace_back(term.label, value);
    return !earlier.valid() || earlier.value() == value.value();
  }

  Match& match_;
  const std::vector<bool>& written_;
};

}  // namespace

Expr Match::operator[](absl::string_view name) const {
  for (const auto& [label, value] : bound) {
    if (label == name) return value;
  }
  return {};
}

std::optional<double> Match::Constant(absl::string_view name) const {
  return UniformValue((*this)[name]);
}

Rule::Rule(std::string name, absl::string_view before, Build after, Condition when)
    : name(std::move(name)),
      before(ParseTerm(before)),
      after(std::move(after)),
      when(std::move(when)) {}

Rule::Rule(std::string name, absl::string_view before, absl::string_view after, Condition when)
    : Rule(
          std::move(name), before,
          [term = ParseTerm(after)](const Match& m) { return Instantiate(term, m); },
          std::move(when)) {}

Rule Rule::PlantedBy(Fault planted) && {
  fault = planted;
  return std::move(*this);
}

absl::Status ApplyRules(const std::vector<Rule>& rules, Graph& graph, Gate& gate,
                        const Context& context) {
  const auto starts_rule = [&](const Node& node) {
    return std::any_of(rules.begin(), rules.end(),
                       [&](const Rule& r) { return r.before.op == node.op; });
  };
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), starts_rule)) return absl::OkStatus();
  const Aliases aliases(graph);
  const std::vector<bool> carries_gradient = MayCarryGradient(graph);
  Rewriter rewriter(graph, context.ops);
  std::vector<bool> written;
  const auto rewrite = [&](int i) {
    const Node& node = graph.nodes[i];
    const bool owns_written = aliases.Mutable(i) && !node.op->is_view();
    const bool forgets =
        context.faults(Fault::kRewriteAliasesWritten) && node.kind() == OpKind::kPointwise;
    if (carries_gradient[i] || (owns_written && !forgets)) return false;
    for (const Rule& rule : rules) {
      if (rule.before.op != node.op || (rule.fault != Fault::kNone && !context.faults(rule.fault)))
        continue;

      Match match(node, context.faults);
      if (!Matcher(match, written).MatchesOp(rule.before, *node.op, rewriter.Operands(i))) continue;
      if ((rule.when && !rule.when(match)) || !gate.Allow(rule.name, node.name())) continue;
      rewriter.Begin(i, "r");
      rewriter.Replace(i, {ExpandTo(rule.after(match), node.type().shape)});
      return true;
    }
    return false;
  };
  for (int i = 0; i < graph.size() && rewriter.builder().ok(); ++i) {
    if (!rewrite(i)) rewriter.Keep(i);
    written.resize(rewriter.builder().size(), aliases.Mutable(i));
  }
  LS_RETURN_IF_ERROR(rewriter.builder().status());
  if (gate.allowed() == 0) return absl::OkStatus();
  LS_ASSIGN_OR_RETURN(graph, rewriter.Finish());
  return absl::OkStatus();
}

}  // namespace lockstep
