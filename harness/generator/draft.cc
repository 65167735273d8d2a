#include "harness/generator/draft.h"

#include <algorithm>

#include "compiler/reference/evaluate.h"
#include "harness/generator/shapes.h"

namespace lockstep {
namespace {

// Find looks at this many values, so that a step costs the same in a graph of any size.
constexpr int kWindow = 24;
// Ops may grow a tensor freely up to this size.
constexpr int64_t kSmallElements = 600;

std::vector<Tensor> RunAlone(Node node, const std::vector<Tensor>& operands) {
  Graph graph;
  const OpDef* input = OpRegistry().Find("input");
  for (size_t i = 0; i < operands.size(); ++i) {
    node.operands[i] = {graph.size(), 0};
    graph.nodes.push_back(
        {.op = input, .attrs = {{"grad", false}}, .results = {{"", operands[i].type()}}});
  }
  for (int i = 0; i < std::ssize(node.results); ++i) graph.outputs.push_back({graph.size(), i});
  graph.nodes.push_back(std::move(node));
  absl::StatusOr<RunResult> result = Evaluate(graph, operands);
  return result.ok() ? std::move(result->outputs) : std::vector<Tensor>();
}

}  // namespace

bool PassesGradient(const Node& node) {
  const OpDef& op = *node.op;
  return IsFloat(node.type().dtype) && !node.is("floordiv") &&
         (op.gradient || op.decompose || op.aliases());
}

std::optional<Expr> Draft::Find(absl::FunctionRef<bool(Expr)> fits) {
  int64_t end = std::ssize(pool_);
  if (end > kWindow && choices().OneIn(8)) end = choices().Between(kWindow, end);
  std::vector<Value> found;
  std::vector<int> weights;
  int best = 0;
  for (int64_t i = end - 1; i >= std::max<int64_t>(end - kWindow, 0); --i) {
    const int appeal = Appeal(pool_[i]);
    if (appeal == 0 || !fits(At(pool_[i]))) continue;
    found.push_back(pool_[i]);
    weights.push_back(appeal);
    best = std::max(best, appeal);
  }
  // With nothing but poor values on offer, the caller mostly does better to make a new one.
  if (found.empty() || (best < 4 && !choices().OneIn(4))) return std::nullopt;
  return At(found[choices().Weighted(weights)]);
}

int Draft::Appeal(Value v) {
  const Facts& known = facts(v);
  if (known.fate == Fate::kDiscarded) return 0;
  const int64_t elements = At(v).elements();
  if (elements == 0) return known.fate == Fate::kUnused ? 16 : 1;
  if (known.health != Health::kLively) return 1;
  const int appeal = known.fate == Fate::kUnused ? 32 : 6;
  return (elements > kSmallElements / 2) != profile_.large || elements == 1 ? appeal / 4 : appeal;
}

std::optional<Expr> Draft::TakeLoss() {
  std::optional<Value> best;
  int best_score = 0;
  for (Value v : pool_) {
    const Facts& known = facts(v);
    if (At(v).node().kind() == OpKind::kBackward || known.health != Health::kLively) continue;
    const int score = known.gradient_depth * (known.fate == Fate::kUnused ? 4 : 1);
    if (score <= best_score) continue;
    best = v;
    best_score = score;
  }
  if (!best) return std::nullopt;
  facts(*best).gradient_depth = 0;
  return At(*best);
}

Value Draft::RootOf(Value v) const {
  while (builder_.node(v.node).op->aliases()) v = builder_.node(v.node).operands[0];
  return v;
}

bool Draft::WithinBounds(const Node& node) {
  int64_t largest = node.operands.empty() || may_grow_ ? profile_.most_elements() : 0;
  for (Value operand : node.operands) largest = std::max(largest, At(operand).elements());
  const int64_t limit = std::max(
      {kSmallElements, largest, std::min(largest + largest / 4, profile_.most_elements())});
  return profile_.Allows(*node.op) &&
         std::all_of(node.results.begin(), node.results.end(), [&](const Result& r) {
           return profile_.Allows(r.type.dtype) && r.type.rank() <= kMaxGeneratedRank &&
                  r.type.elements() <= limit;
         });
}

std::vector<Draft::Facts> Draft::Study(const Node& node, bool run) {
  std::vector<Tensor> operands, values;
  int depth = 0;
  for (Value operand : node.operands) {
    operands.push_back(facts(operand).value);
    run = run && operands.back().has_value();
    depth = std::max(depth, facts(operand).gradient_depth);
  }
  if (run) values = node.op->is_leaf() ? std::vector{node.data} : RunAlone(node, operands);
  const bool carries = node.kind() == OpKind::kInput || (depth > 0 && PassesGradient(node));
  std::vector<Facts> results(node.results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (carries && IsFloat(node.results[i].type.dtype)) results[i].gradient_depth = depth + 1;
    if (values.empty()) continue;
    results[i].value = values[i];
    results[i].health = HealthOf(values[i]);
  }
  return results;
}

bool Draft::EndsDull(int first) {
  std::vector<bool> used(builder_.size() - first);
  for (int i = builder_.size() - 1; i >= first; --i) {
    const Node& node = builder_.node(i);
    for (Value operand : node.operands) {
      if (operand.node >= first) used[operand.node - first] = true;
    }
    if (node.op->is_leaf() || facts({i, 0}).health != Health::kDull) continue;
    const int64_t elements = node.type().elements();
    if (elements == 0 && profile_.empty_tensors) continue;
    // Filling a part of a tensor with one number leaves the whole lively.
    if (node.op->mutates ? elements == At(RootOf({i, 0})).elements() : !used[i - first])
      return true;
  }
  return false;
}

bool Draft::Commit(int max_ops, bool picky) {
  const int first = static_cast<int>(facts_.size());
  int end = first, added = 0;
  bool good = builder_.ok();
  for (int i = first; good && i < builder_.size() && added < max_ops; ++i) {
    good = WithinBounds(builder_.node(i));
    if (builder_.node(i).op->is_leaf()) continue;
    ++added;
    end = i + 1;
  }
  good = good && added > 0;
  if (good) {
    builder_.RollBack(end);
    for (int i = first; i < end; ++i) facts_.push_back(Study(builder_.node(i), true));
    good = !picky || !EndsDull(first);
  }
  if (good) {
    ops_ += added;
    Record(first);
  } else {
    builder_.RollBack(first);
    facts_.resize(first);
  }
  marks_.clear();
  may_grow_ = false;
  return good;
}

void Draft::Record(int first) {
  for (int i = first; i < builder_.size(); ++i) {
    const Node& node = builder_.node(i);
    for (Value operand : node.operands) {
      if (facts(operand).fate == Fate::kUnused) facts(operand).fate = Fate::kUsed;
    }
    // Programs mostly go on with the tensor that was written, and drop what the write returns.
    if (node.op->mutates && !choices().OneIn(4)) {
      Facts& root = facts(RootOf({i, 0}));
      facts({i, 0}).fate = Fate::kUsed;
      if (root.fate == Fate::kUsed) root.fate = Fate::kUnused;
    }
    if (node.kind() == OpKind::kConstant && node.type().rank() == 0) continue;
    for (int k = 0; k < std::ssize(node.results); ++k) pool_.push_back({i, k});
  }
  for (const auto& [value, fate] : marks_) {
    if (value.valid() && value.value().node < builder_.size()) facts(value.value()).fate = fate;
  }
}

void Draft::Adopt() {
  for (int i = static_cast<int>(facts_.size()); i < builder_.size(); ++i) {
    facts_.push_back(Study(builder_.node(i), false));
    for (int k = 0; k < std::ssize(facts_[i]); ++k) {
      facts({i, k}).fate = Fate::kUsed;
      pool_.push_back({i, k});
    }
  }
}

Exprs Draft::ChooseOutputs() {
  Exprs outputs;
  for (Value v : pool_) {
    const Facts& known = facts(v);
    const Node& node = At(v).node();
    bool wanted = known.fate == Fate::kReturned;
    if (known.fate == Fate::kUnused && !node.op->is_leaf()) {
      wanted = !(profile_.dead_code && choices().OneIn(known.health == Health::kDull ? 2 : 6));
    } else if (!wanted && known.fate != Fate::kDiscarded && profile_.extra_outputs &&
               known.health != Health::kDull) {
      wanted = choices().OneIn(node.op->is_leaf() ? 40 : 6);
    }
    if (wanted) outputs.push_back(At(v));
  }
  if (outputs.empty() && !pool_.empty()) outputs.push_back(At(pool_.back()));
  if (profile_.extra_outputs && !outputs.empty() && choices().OneIn(12))
    outputs.push_back(choices().Pick(outputs));
  return outputs;
}

}  // namespace lockstep
