#include "harness/reduce/refit.h"

#include <algorithm>
#include <functional>

#include "compiler/ir/builder.h"

namespace lockstep {
namespace {

// The axis of `from` that was most likely dropped on the way to the lower rank of `to`.
int DroppedAxis(const Shape& from, const Shape& to) {
  const auto differs = std::mismatch(to.begin(), to.end(), from.begin()).second;
  return static_cast<int>(differs - from.begin());
}

Shape WithoutAxis(Shape list, int axis) {
  list.erase(list.begin() + axis);
  return list;
}

Tensor Resized(const Tensor& data, const Shape& shape, bool keep_last) {
  if (NumElements(shape) == data.elements()) return data.Reshaped(shape);
  if (shape.size() == data.shape().size() &&
      std::equal(shape.begin(), shape.end(), data.shape().begin(), std::less_equal<>())) {
    const Shape strides = DenseStrides(data.shape());
    int64_t offset = 0;
    for (size_t i = 0; keep_last && i < shape.size(); ++i)
      offset += (data.shape()[i] - shape[i]) * strides[i];
    return data.ReadStrided(shape, strides, offset);
  }
  Tensor resized({data.dtype(), shape});
  for (int64_t i = 0; data.elements() > 0 && i < resized.elements(); ++i)
    resized.set_bits(i, data.bits(i % data.elements()));
  return resized;
}

Tensor Converted(const Tensor& data, DType dtype) {
  if (data.dtype() == dtype) return data;
  Tensor converted({dtype, data.shape()});
  for (int64_t i = 0; i < data.elements(); ++i)
    converted.set_bits(i, BitsFromDouble(dtype, data.AsDouble(i)));
  return converted;
}

// Strides that do not overlap still do not when axes shrink or go.
Shape StridesFor(Shape strides, Shape from, const Shape& to) {
  if (strides.empty() || from.size() < to.size()) return {};
  while (from.size() > to.size()) {
    const int axis = DroppedAxis(from, to);
    strides = WithoutAxis(strides, axis);
    from = WithoutAxis(from, axis);
  }
  return std::equal(to.begin(), to.end(), from.begin(), std::less_equal<>()) ? strides : Shape{};
}

// Renumbers the attributes of a node whose first operand, of rank `rank`, loses `axis`.
void DropAxis(Node& node, int rank, int axis) {
  for (Attr attr : Attrs(node.attrs)) {
    if (attr.key == "axis" && (attr.integer > axis || attr.integer == rank - 1)) --attr.integer;
    if (attr.key == "axes" || attr.key == "perm") {
      std::erase(attr.ints, axis);
      for (int64_t& other : attr.ints) other -= other > axis;
    } else if (attr.key != "shape" && !node.is("split")) {
      // Other lists have a number for each of the last few axes.
      const auto place = static_cast<int>(axis - rank + std::ssize(attr.ints));
      if (place >= 0 && place < std::ssize(attr.ints)) attr.ints = WithoutAxis(attr.ints, place);
    }
    node.attrs.Set(std::move(attr));
  }
}

// Changes one dimension if it can, so that `shape` has this many elements.
Shape Holding(Shape shape, int64_t elements) {
  if (NumElements(shape) == elements) return shape;
  for (size_t first = 0; first < shape.size(); shape[first++] = 1) {
    for (size_t axis = first; axis < shape.size(); ++axis) {
      Shape other = shape;
      other[axis] = 1;
      const int64_t rest = NumElements(other);
      if (rest == 0 || elements % rest != 0) continue;
      other[axis] = elements / rest;
      return other;
    }
  }
  return {elements};
}

Shape ExpandedFrom(Shape shape, const Shape& operand) {
  if (shape.size() < operand.size()) shape.insert(shape.begin(), operand.size() - shape.size(), 1);
  for (size_t back = 1; back <= operand.size(); ++back) {
    const int64_t size = operand[operand.size() - back];
    if (size != 1) shape[shape.size() - back] = size;
  }
  return shape;
}

Shape AddingUpTo(Shape sizes, int64_t total) {
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    const int64_t later = std::ssize(sizes) - 1 - i;
    sizes[i] = later == 0 ? total : std::min(sizes[i], std::max<int64_t>(total - later, 0));
    total -= sizes[i];
  }
  return sizes;
}

// Fits the attributes that count elements along an axis.
void FitAlongAxis(Node& node, const Types& in) {
  Attrs& attrs = node.attrs;
  const int axis = attrs.axis();
  if (axis < 0 || axis >= in[0].rank()) return;
  const int64_t size = in[0].shape[axis];
  if (node.is("split")) attrs.Set({"sizes", AddingUpTo(attrs.Ints("sizes"), size)});
  if (node.is("topk")) attrs.Set({"k", std::min(attrs.Int("k"), size)});
  if (node.is("unfold")) attrs.Set({"size", std::min(attrs.Int("size"), size)});
  if (!node.is("slice") && !node.is("slice_update")) return;
  int64_t length = attrs.Int("stop") - attrs.Int("start");
  if (in.size() > 1 && axis < in[1].rank() && in[1].shape[axis] > 0)
    length = SaturatingMul(in[1].shape[axis] - 1, attrs.Int("step")) + 1;
  length = std::clamp<int64_t>(length, 0, size);
  attrs.Set({"start", std::min(attrs.Int("start"), size - length)});
  attrs.Set({"stop", attrs.Int("start") + length});
}

void FitAttributes(Node& node, Shape first_was, const Types& in) {
  if (node.kind() == OpKind::kCustom) return;
  while (first_was.size() > in[0].shape.size()) {
    const int axis = DroppedAxis(first_was, in[0].shape);
    DropAxis(node, static_cast<int>(first_was.size()), axis);
    first_was = WithoutAxis(first_was, axis);
  }
  Attrs& attrs = node.attrs;
  if (node.is("reshape")) attrs.Set({"shape", Holding(attrs.Ints("shape"), in[0].elements())});
  if (node.is("expand")) attrs.Set({"shape", ExpandedFrom(attrs.Ints("shape"), in[0].shape)});
  if (attrs.Find("axis") != nullptr) FitAlongAxis(node, in);
}

// The type that keeps a leaf in step with a fellow operand that went from `was` to `is`.
TensorType Following(const TensorType& leaf, const TensorType& was, const TensorType& is) {
  TensorType type = {leaf.dtype == was.dtype ? is.dtype : leaf.dtype, leaf.shape};
  if (leaf.shape == was.shape) return {type.dtype, is.shape};
  if (was.rank() != is.rank()) return {type.dtype, {}};
  for (int64_t& size : type.shape) {
    for (int axis = was.rank() - 1; axis >= 0; --axis) {
      if (size != was.shape[axis] || size == is.shape[axis]) continue;
      size = is.shape[axis];
      break;
    }
  }
  return type;
}

Types OperandTypes(const Graph& graph, int node) {
  Types types;
  for (Value operand : graph.nodes[node].operands) types.push_back(graph.type(operand));
  return types;
}

bool Infer(Graph& graph, int i, const Types& were, const OpRegistry& ops) {
  const Types in = OperandTypes(graph, i);
  Node node = graph.nodes[i];
  if (!in.empty()) FitAttributes(node, were[0].shape, in);
  absl::StatusOr<Attrs> attrs =
      Normalize(node.op->attrs, node.attrs, in.empty() ? 0 : in[0].rank(), 0);
  if (!attrs.ok()) return false;
  const absl::StatusOr<Types> types = InferTypes(ops, *node.op, in, *attrs);
  if (!types.ok() || types->size() != node.results.size()) return false;
  for (size_t k = 0; k < types->size(); ++k) {
    if (!CheckLimits((*types)[k]).ok()) return false;
    node.results[k].type = (*types)[k];
  }
  node.attrs = *std::move(attrs);
  graph.nodes[i] = std::move(node);
  return true;
}

void MakeLeavesFollow(Graph& graph, int i, const Types& were, const std::vector<int>& uses) {
  const Types are = OperandTypes(graph, i);
  if (are.size() != were.size() || are == were) return;
  const auto [was, is] = std::mismatch(were.begin(), were.end(), are.begin());
  for (size_t k = 0; k < are.size(); ++k) {
    const int operand = graph.nodes[i].operands[k].node;
    if (are[k] != were[k] || uses[operand] != 1 || !graph.nodes[operand].op->is_leaf()) continue;
    const TensorType type = Following(are[k], *was, *is);
    if (type.bytes() <= kMaxRecordedBytes) Retype(graph.nodes[operand], type);
  }
}

}  // namespace

void Retype(Node& leaf, const TensorType& type, bool keep_last) {
  if (leaf.data.has_value())
    leaf.data = Converted(Resized(leaf.data, type.shape, keep_last), type.dtype);
  if (leaf.kind() == OpKind::kInput) {
    leaf.attrs.Set({"grad", leaf.attrs.Flag("grad") && IsFloat(type.dtype)});
    leaf.attrs.Set(
        {"strides", StridesFor(leaf.attrs.Ints("strides"), leaf.type().shape, type.shape)});
  }
  leaf.results[0].type = type;
}

std::optional<Case> Refit(const Subject& subject, Graph edited, const Excision& excision) {
  const Graph& before = subject.graph();
  const std::vector<int> uses = CountUses(edited);
  for (int i = 0; i < edited.size(); ++i) {
    const Node& node = edited.nodes[i];
    const Types were = OperandTypes(before, i);
    const bool unchanged = node.op == before.nodes[i].op && node.attrs == before.nodes[i].attrs &&
                           OperandTypes(edited, i) == were;
    if (unchanged || node.op->is_leaf()) continue;
    if (node.kind() == OpKind::kForeign) return std::nullopt;
    if (Infer(edited, i, were, subject.ops())) continue;
    MakeLeavesFollow(edited, i, were, uses);
    if (!Infer(edited, i, were, subject.ops())) return std::nullopt;
  }
  return Excise(subject, std::move(edited), excision);
}

}  // namespace lockstep
