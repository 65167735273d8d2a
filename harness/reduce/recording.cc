#include "harness/reduce/recording.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "compiler/base/hash.h"
#include "compiler/ir/rewriter.h"
#include "compiler/reference/evaluate.h"

namespace lockstep {
namespace {

// Positive floats, and integers that are 0 or 1, suit most operands: logarithms, indices, masks.
Tensor MadeUp(const Result& result) {
  Tensor tensor(result.type);
  uint64_t state = StableHash(result.name);
  for (int64_t i = 0; i < tensor.elements(); ++i) {
    state = state * 6364136223846793005 + 1442695040888963407;
    const auto draw = static_cast<int>(state >> 61);
    tensor.set_bits(
        i, BitsFromDouble(tensor.dtype(), IsFloat(tensor.dtype()) ? (draw + 1) / 4.0 : draw % 2));
  }
  return tensor;
}

bool Fits(const Result& result) { return result.type.bytes() <= kMaxRecordedBytes; }

// The graph with made-up inputs in place of the nodes that cannot be run.
absl::StatusOr<Graph> Runnable(const Graph& graph, const OpRegistry& ops) {
  Rewriter rewriter(graph, ops);
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph.nodes[i];
    const Exprs operands = rewriter.Operands(i);
    const bool computable =
        node.kind() != OpKind::kForeign &&
        std::all_of(node.results.begin(), node.results.end(), Fits) &&
        std::all_of(operands.begin(), operands.end(), [](Expr e) { return e.valid(); });
    if (node.op->is_leaf() ? node.data.has_value() : computable) {
      rewriter.Keep(i, operands);
      continue;
    }
    for (int k = 0; k < std::ssize(node.results); ++k) {
      const Result& result = node.results[k];
      if (Fits(result))
        rewriter.Remap({i, k},
                       rewriter.builder().Input(result.name, result.type, {}, MadeUp(result)));
    }
  }
  return rewriter.Finish({});
}

}  // namespace

Recording::Recording(Graph graph, OpRegistry ops) : graph_(std::move(graph)), ops_(std::move(ops)) {
  double bytes = 0;
  for (const Node& node : graph_.nodes) {
    if (node.op->is_leaf()) continue;
    for (const Result& result : node.results) bytes += static_cast<double>(result.type.bytes());
  }
  holds_all_ = bytes <= kMaxRecordedBytes;
}

std::vector<Tensor> Recording::ValuesOf(const std::vector<Result>& results) {
  if (!results.empty() && !(recorded_ && holds_all_)) Record(results);
  std::vector<Tensor> values;
  for (const Result& result : results) {
    const auto found = values_.find(result.name);
    const bool known = found != values_.end() && found->second.type() == result.type;
    values.push_back(known ? found->second : MadeUp(result));
  }
  return values;
}

void Recording::Record(const std::vector<Result>& wanted) {
  recorded_ = true;
  values_.clear();
  absl::StatusOr<Graph> runnable = Runnable(graph_, ops_);
  if (!runnable.ok()) return;
  ClearGradientFlags(*runnable);
  absl::flat_hash_set<std::string> names;
  for (const Result& result : wanted) names.insert(result.name);
  const auto observe = [&](int node, const std::vector<Tensor>& results) {
    for (int k = 0; k < std::ssize(results); ++k) {
      const std::string& name = runnable->name({node, k});
      if (holds_all_ || names.contains(name)) values_[name] = results[k];
    }
  };
  // The values from before an error are still good.
  Evaluate(*runnable, runnable->InputData(), ops_, observe).IgnoreError();
}

void ClearGradientFlags(Graph& graph) {
  for (int input : graph.Inputs()) graph.nodes[input].attrs.Set({"grad", false});
}

}  // namespace lockstep
