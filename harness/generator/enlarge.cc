// A graph at the sizes of real models. It has no values, so it can be compiled but not run.

#include <algorithm>
#include <numeric>

#include "compiler/ir/rewriter.h"
#include "harness/generator/generator.h"

namespace lockstep {
namespace {

// No shape grows past so many bits of elements. That is past a 32-bit count of bytes.
constexpr int kMostBits = 30;
// From here on a size may be a real one already, as that of an attention head is.
constexpr int64_t kRealSize = 64;

// Equal sizes stay equal, so that operands still fit each other.
struct Scale {
  uint64_t seed;
  int most_bits;  // Of one axis.

  int64_t operator()(int64_t size) const {
    Choices choices = Choices::FromSeed(seed, size);
    if (size <= 1 || choices.OneIn(size < kRealSize ? 4 : 2)) return size;
    const int64_t power = int64_t{1} << choices.Between(4, most_bits);
    return std::max(size, power - choices.Pick<int64_t>({0, 0, 1, 4, power / 4, power / 2 - 1}));
  }

  Shape operator()(Shape shape) const {
    for (int64_t& size : shape) size = (*this)(size);
    return shape;
  }
};

// Without gaps, and with the axes in the order that `strides` has them.
Shape StridesLike(const Shape& strides, const Shape& shape) {
  Shape order(strides.size()), result(strides.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t axis) { return strides[axis]; });
  int64_t stride = 1;
  for (int64_t axis : order)
    result[axis] = std::exchange(stride, stride * std::max<int64_t>(shape[axis], 1));
  return result;
}

Exprs Grown(Builder& b, const Node& node, const Exprs& in, const Scale& scale) {
  Attrs attrs = node.attrs;
  const TensorType type = {node.type().dtype, scale(node.type().shape)};
  if (node.kind() == OpKind::kInput) {
    attrs.Set({"strides", StridesLike(attrs.Ints("strides"), type.shape)});
    return {b.Input(node.name(), type, attrs)};
  }
  if (node.kind() == OpKind::kConstant)
    return {type == node.type() ? b.Constant(node.data) : b.Input("", type)};
  if (attrs.Find("shape")) attrs.Set({"shape", scale(attrs.Ints("shape"))});
  return b.Add(*node.op, in, attrs);
}

}  // namespace

absl::StatusOr<Graph> Enlarged(const Graph& graph, uint64_t seed, const OpRegistry& ops) {
  int64_t axes = 1;
  for (const Node& node : graph.nodes)
    axes = std::max<int64_t>(
        axes, std::ranges::count_if(node.type().shape, [](int64_t size) { return size > 1; }));
  const Scale scale = {seed, std::clamp<int>(kMostBits / axes, 4, 22)};
  Rewriter rewriter(graph, ops);
  Builder& b = rewriter.builder();
  Exprs outputs;
  for (int i = 0; i < graph.size() && b.ok(); ++i) {
    const Node& node = graph.nodes[i];
    const int size = b.size();
    const Exprs in = rewriter.Begin(i, "e");
    Exprs results = Grown(b, node, in, scale);
    // An op that does not fit the new sizes cuts the graph in two.
    if (!b.ok() || results.size() != node.results.size()) {
      b.RollBack(size);
      outputs.insert(outputs.end(), in.begin(), in.end());
      results.clear();
      for (const Result& result : node.results)
        results.push_back(b.Input("", {result.type.dtype, scale(result.type.shape)}));
    }
    for (int k = 0; k < std::ssize(results); ++k) {
      b.SetName(results[k], node.results[k].name);
      rewriter.Remap({i, k}, results[k]);
    }
  }
  for (Value output : graph.outputs) outputs.push_back(rewriter.Map(output));
  return rewriter.Finish(outputs);
}

}  // namespace lockstep
