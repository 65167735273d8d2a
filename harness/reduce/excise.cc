#include "harness/reduce/excise.h"

#include <map>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "compiler/autograd/autograd.h"
#include "compiler/ir/effects.h"

namespace lockstep {
namespace {

std::vector<bool> Marks(int size, const std::vector<int>& nodes) {
  std::vector<bool> marks(size);
  for (int node : nodes) marks[node] = true;
  return marks;
}

bool HasEffect(const Node& node) {
  return node.op->mutates || node.kind() == OpKind::kCustom || node.kind() == OpKind::kBackward;
}

class Surgeon {
 public:
  Surgeon(const Subject& subject, Graph edited, const Excision& excision)
      : subject_(subject),
        before_(subject.graph()),
        graph_(std::move(edited)),
        excision_(excision),
        removed_(Marks(graph_.size(), excision.nodes)),
        carries_gradient_(MayCarryGradient(before_)),
        kept_(graph_.size()),
        used_(graph_.size()) {}

  std::optional<Case> Operate() {
    std::erase_if(graph_.outputs, [&](Value v) { return removed_[v.node]; });
    ChooseSurvivors();
    const std::set<Value> loose_ends = LooseEnds();
    graph_.outputs.insert(graph_.outputs.end(), loose_ends.begin(), loose_ends.end());
    if (excision_.orphans == Orphans::kReturnAndSeed) Seed(loose_ends);
    const std::optional<std::map<Value, Node>> leaves = RecordedLeaves();
    if (!leaves) return std::nullopt;
    return subject_.With(Compact(*leaves));
  }

 private:
  void Use(Value v) {
    used_[v.node] = true;
    if (removed_[v.node]) needed_.insert(v);
  }

  void ChooseSurvivors() {
    const std::vector<int> uses_before = CountUses(before_);
    const std::vector<bool> unwanted = Marks(graph_.size(), excision_.nodes_if_unused);
    for (Value output : graph_.outputs) Use(output);
    for (int i = graph_.size() - 1; i >= 0; --i) {
      const Node& node = graph_.nodes[i];
      const bool stays_unused = uses_before[i] == 0 || HasEffect(node) ||
                                (!node.op->is_leaf() && excision_.orphans != Orphans::kDrop);
      kept_[i] = !removed_[i] && (used_[i] || (stays_unused && !unwanted[i]));
      if (!kept_[i]) continue;
      for (Value operand : node.operands) Use(operand);
    }
  }

  // The values to return because a node that is gone used to read them.
  std::set<Value> LooseEnds() const {
    std::set<Value> ends;
    if (excision_.orphans == Orphans::kDrop || excision_.orphans == Orphans::kLeave) return ends;
    for (int i = 0; i < before_.size(); ++i) {
      if (kept_[i]) continue;
      for (Value v : before_.nodes[i].operands) {
        if (kept_[v.node] && !graph_.producer(v).op->is_leaf() &&
            (!used_[v.node] || excision_.returns_operands))
          ends.insert(v);
      }
    }
    for (Value output : graph_.outputs) ends.erase(output);
    return ends;
  }

  void Seed(const std::set<Value>& values) {
    absl::flat_hash_set<std::string> names;
    for (const Node& node : graph_.nodes) {
      for (const Result& result : node.results) names.insert(result.name);
    }
    for (Value v : values) {
      if (!carries_gradient_[v.node] || !IsFloat(graph_.type(v).dtype)) continue;
      Result result = {graph_.name(v) + ".seed", graph_.type(v)};
      while (!names.insert(result.name).second) result.name += "_";
      graph_.nodes.push_back(
          {.op = subject_.ops().Find("backward"), .operands = {v}, .results = {result}});
      kept_.push_back(true);
    }
  }

  std::optional<std::map<Value, Node>> RecordedLeaves() const {
    std::vector<Result> results;
    for (Value v : needed_) {
      if (graph_.type(v).bytes() > kMaxRecordedBytes) return std::nullopt;
      results.push_back(graph_.producer(v).results[v.index]);
    }
    const std::vector<Tensor> values = subject_.recording()->ValuesOf(results);
    const Aliases aliases(before_);
    std::map<Value, Node> leaves;
    for (Value v : needed_) {
      Node leaf = {.results = {results[leaves.size()]}, .data = values[leaves.size()]};
      const bool constant = excision_.as_constants && !aliases.Mutable(v.node);
      leaf.op = subject_.ops().Find(constant ? "const" : "input");
      if (!constant) {
        leaf.attrs = {{"grad", carries_gradient_[v.node] && IsFloat(leaf.type().dtype)},
                      {"strides", Shape{}}};
      }
      leaves.emplace(v, std::move(leaf));
    }
    return leaves;
  }

  Graph Compact(const std::map<Value, Node>& leaves) {
    Graph result = {.outputs = graph_.outputs};
    std::vector<int> position(graph_.size());
    std::map<Value, int> leaf_position;
    const auto renumber = [&](std::vector<Value>& values) {
      for (Value& v : values)
        v = kept_[v.node] ? Value{position[v.node], v.index} : Value{leaf_position.at(v), 0};
    };
    auto leaf = leaves.begin();
    for (int i = 0; i < graph_.size(); ++i) {
      for (; leaf != leaves.end() && leaf->first.node == i; ++leaf) {
        leaf_position[leaf->first] = result.size();
        result.nodes.push_back(leaf->second);
      }
      if (!kept_[i]) continue;
      position[i] = result.size();
      renumber(result.nodes.emplace_back(std::move(graph_.nodes[i])).operands);
    }
    renumber(result.outputs);
    return result;
  }

  const Subject& subject_;
  const Graph& before_;
  Graph graph_;
  const Excision& excision_;
  const std::vector<bool> removed_;
  const std::vector<bool> carries_gradient_;
  std::vector<bool> kept_;
  std::vector<bool> used_;
  std::set<Value> needed_;  // The results of removed nodes that are still used.
};

}  // namespace

std::optional<Case> Excise(const Subject& subject, Graph edited, const Excision& excision) {
  return Surgeon(subject, std::move(edited), excision).Operate();
}

std::vector<int> CountUses(const Graph& graph) {
  std::vector<int> uses(graph.size());
  for (const Node& node : graph.nodes) {
    for (Value operand : node.operands) ++uses[operand.node];
  }
  for (Value output : graph.outputs) ++uses[output.node];
  return uses;
}

}  // namespace lockstep
