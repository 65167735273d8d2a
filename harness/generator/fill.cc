// FillMissingInputs: works out what each input is used for, and draws values that suit that.

#include <algorithm>
#include <bit>

#include "compiler/base/hash.h"
#include "harness/generator/generator.h"
#include "harness/generator/values.h"

namespace lockstep {
namespace {

// What the users of a value ask of it.
struct Use {
  int64_t index_limit = INT64_MAX;  // It indexes an axis of this size.
  int64_t fan_in = 1;               // It is a weight in sums of this many products.
  bool positive = false;

  void Merge(const Use& other) {
    index_limit = std::min(index_limit, other.index_limit);
    fan_in = std::max(fan_in, other.fan_in);
    positive = positive || other.positive;
  }
};

bool IsAnyOf(const Node& node, std::initializer_list<const char*> ops) {
  return std::any_of(ops.begin(), ops.end(), [&](const char* op) { return node.is(op); });
}

Use UseOfSecondOperand(const Graph& graph, const Node& node) {
  const Shape &first = graph.type(node.operands[0]).shape,
              &second = graph.type(node.operands[1]).shape;
  if (node.op->indexed_axis) return {.index_limit = first[node.op->indexed_axis(node.attrs)]};
  if (IsAnyOf(node, {"matmul", "linear"})) return {.fan_in = first.back()};
  if (node.is("conv")) return {.fan_in = NumElements(second, 1)};
  if (node.is("conv_transpose")) return {.fan_in = second[0] * NumElements(second, 2)};
  return {.positive = IsAnyOf(node, {"div", "rem", "mod", "floordiv", "shl", "shr"})};
}

// `result` is what is asked of the node's own result.
Use UseOfOperand(const Graph& graph, const Node& node, size_t operand, const Use& result) {
  // Nothing is known of a foreign op, and 0 and 1 are the safest integers.
  if (node.kind() == OpKind::kForeign) return {.index_limit = 2};
  if (node.is("check_index") && operand == 0 && node.attrs.Int("high") < kMaxAttrMagnitude)
    return {.index_limit = std::max<int64_t>(node.attrs.Int("high"), 0) + 1};
  if (IsAnyOf(node, {"concat", "where"})) return result;
  if (IsAnyOf(node, {"add", "mul"})) return {.positive = result.positive};
  if (operand == 1) return UseOfSecondOperand(graph, node);
  if (operand > 1) return {.positive = node.is("batch_norm") && operand == 4};
  if (node.op->is_view() || IsAnyOf(node, {"cast", "clone", "detach", "flip", "split"}))
    return result;
  return {.positive = node.op->domain == Domain::kPositive};
}

Bits TameValue(Choices& c, DType dtype, const Use& use) {
  if (dtype == DType::kBool) return !c.OneIn(4);
  const bool indexes = use.index_limit != INT64_MAX;
  if (IsInteger(dtype)) {
    if (!indexes) return c.Between(use.positive ? 1 : 0, 7);
    const auto highest = static_cast<int64_t>(std::min<Bits>(HighestBits(dtype), INT64_MAX));
    return c.Below(std::min(use.index_limit, highest));
  }
  const double unit = UnitInterval(c);
  if (use.positive) return BitsFromDouble(dtype, unit + 0.5);
  // A power of two near the square root of the fan-in keeps each layer's outputs near 1.
  const int shift = (static_cast<int>(std::bit_width(static_cast<uint64_t>(use.fan_in))) - 1) / 2;
  return BitsFromDouble(dtype, (unit * 2 - 1) / static_cast<double>(int64_t{1} << shift));
}

}  // namespace

absl::Status FillMissingInputs(Graph& graph, uint64_t seed) {
  std::vector<int> missing = graph.Inputs();
  std::erase_if(missing, [&](int i) { return graph.nodes[i].data.has_value(); });
  int64_t bytes = 0;
  for (int i : missing) bytes += graph.nodes[i].type().bytes();
  LS_RETURN_IF_ERROR(Annotate(CheckFitsInMemory(bytes), "making values for the inputs"));

  std::vector<Use> uses(graph.size());
  for (int i = graph.size() - 1; i >= 0; --i) {
    const Node& node = graph.nodes[i];
    for (size_t k = 0; k < node.operands.size(); ++k)
      uses[node.operands[k].node].Merge(UseOfOperand(graph, node, k, uses[i]));
  }
  for (int i : missing) {
    Node& node = graph.nodes[i];
    Choices choices = Choices::FromSeed(seed, StableHash(node.name()));
    node.data = Tensor(node.type());
    for (int64_t k = 0; k < node.data.elements(); ++k)
      node.data.set_bits(k, TameValue(choices, node.type().dtype, uses[i]));
  }
  return absl::OkStatus();
}

}  // namespace lockstep
