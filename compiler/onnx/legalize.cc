#include "compiler/onnx/legalize.h"

#include <algorithm>

#include "compiler/ir/definition.h"
#include "compiler/ir/rewriter.h"
#include "compiler/onnx/forms.h"
#include "compiler/reference/scalar.h"

namespace lockstep::onnx {
namespace {

// A shorter iota is written as a constant, which every opset has.
constexpr int64_t kShortestRange = 1024;

bool TouchesEmpty(const Graph& graph, const Node& node) {
  return std::any_of(node.operands.begin(), node.operands.end(),
                     [&](Value v) { return graph.type(v).elements() == 0; }) ||
         std::any_of(node.results.begin(), node.results.end(),
                     [](const Result& r) { return r.type.elements() == 0; });
}

// Whether no element of `x` can reach an edge that ONNX leaves undefined. An input without a value
// is taken on trust, as it is in any other model.
bool Avoids(Expr x, absl::FunctionRef<bool(double)> is_edge) {
  const Node* node = &x.node();
  while (node->op->is_view()) node = &x.builder().node(node->operands[0].node);
  for (int64_t i = 0; i < node->data.elements(); ++i) {
    if (is_edge(node->data.AsDouble(i))) return false;
  }
  return node->op->is_leaf();
}

// Runtimes disagree about empty tensors, and none is needed to say what comes of one.
std::optional<Expr> WithoutEmpties(Builder& b, const Node& node, Exprs in) {
  const TensorType& type = node.type();
  if (type.elements() == 0) return b.Constant(Tensor(type));
  switch (node.kind()) {
    case OpKind::kReduce:
      return ExpandTo(
          b.ScalarBits(type.dtype, node.is("sum") ? 0 : IdentityOf(node.op->scalar, type.dtype)),
          type.shape);
    case OpKind::kMatmul:
    case OpKind::kGather:
      return Full(b, type, 0);
    case OpKind::kPad:
      return ExpandTo(in[1], type.shape);
    case OpKind::kConcat:
      std::erase_if(in, [](Expr part) { return part.elements() == 0; });
      return b.Op("concat", in, node.attrs);
    case OpKind::kScatter:
    case OpKind::kSliceUpdate:
      return in[0];
    default:
      return std::nullopt;
  }
}

Expr Ramp(Builder& b, int64_t size) {
  return size < kShortestRange
             ? b.Constant(Tensor::OfInts({DType::kI64, {size}}, AxisRange(0, size)))
             : Arange(b, size);
}

Expr Integer(Builder& b, int64_t value) { return b.ScalarBits(DType::kI64, value); }

// `x` with `part` at every `step`th place from `start` on.
Expr Placed(Expr x, Expr part, int axis, int64_t start, int64_t step) {
  Builder& b = x.builder();
  const Expr places = Ramp(b, part.dim(axis)) * Integer(b, step) + Integer(b, start);
  return Scatter(x, ExpandTo(AlongAxis(places, axis, x.rank()), part.shape()), part, axis);
}

// Leaves only padding that adds to the ends.
Expr PlainPad(const Node& node, const Exprs& in) {
  Expr x = in[0];
  const Shape &low = node.attrs.Ints("low"), &high = node.attrs.Ints("high"),
              &interior = node.attrs.Ints("interior");
  Shape added_low, added_high;
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    added_low.push_back(std::max<int64_t>(low[axis], 0));
    added_high.push_back(std::max<int64_t>(high[axis], 0));
    if (interior.empty() || interior[axis] == 0 || !x.valid()) continue;
    Shape spread = x.shape();
    spread[axis] += SaturatingMul(spread[axis] - 1, interior[axis]);
    x = Placed(ExpandTo(in[1], spread), x, axis, 0, interior[axis] + 1);
  }
  if (x.rank() > 0)
    x = x.builder().Op("pad", {x, in[1]}, {{"low", added_low}, {"high", added_high}});
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    const int64_t cropped = added_low[axis] - low[axis];
    x = Slice(x, axis, cropped, cropped + node.type().shape[axis]);
  }
  return x;
}

Expr UnfoldByGather(const Node& node, Expr x) {
  Builder& b = x.builder();
  const int axis = node.attrs.axis();
  const Expr starts = Ramp(b, node.type().shape[axis]) * Integer(b, node.attrs.Int("step"));
  const Expr places = Ramp(b, node.attrs.Int("size")) * Integer(b, node.attrs.Int("dilation"));
  return MoveAxis(IndexSelect(x, Unsqueeze(starts, 1) + places, axis), axis + 1, -1);
}

Expr RankByTopK(const Node& node, Expr x) {
  Builder& b = x.builder();
  const int axis = node.attrs.axis();
  const Expr order =
      b.MultiOp("topk", {x},
                {{"k", x.dim(axis)}, {"axis", axis}, {"largest", node.attrs.Flag("descending")}})
          .back();
  return Scatter(order, order, ExpandTo(AlongAxis(Ramp(b, x.dim(axis)), axis, x.rank()), x.shape()),
                 axis);
}

// An index out of range reads 0 and writes nothing.
std::optional<Expr> GuardedIndexing(const Node& node, const Exprs& in) {
  const Expr x = in[0];
  const int axis = node.op->indexed_axis(node.attrs);
  const auto size = static_cast<double>(x.dim(axis));
  if (Avoids(in[1], [&](double i) { return i < -size || i >= size; })) return std::nullopt;
  const Expr index = Cast(in[1], DType::kI64), inside = (index > -size - 1) & (index < size);
  if (node.is("scatter")) {
    const Expr spare = PadAxis(x, ScalarLike(x, 0), axis, 0, 1);
    const Expr place = Where(inside, Where(index < 0, index + size, index), size);
    return Slice(x.builder().Op("scatter", {spare, place, in[2]}, node.attrs), axis, 0,
                 x.dim(axis));
  }
  Shape spread = index.shape();
  if (!node.is("gather")) spread.resize(index.rank() + x.rank() - axis - 1, 1);
  return Where(Reshape(inside, spread),
               x.builder().Add(*node.op, {x, Where(inside, index, 0)}, node.attrs)[0], 0);
}

// Dividing by 0 gives 0, and the lowest value over -1 wraps. Either would trap in a runtime.
std::optional<Expr> GuardedDivision(const Node& node, Expr x, Expr y) {
  if (IsFloat(x.dtype()) || Avoids(y, [](double v) { return v == 0 || v == -1; }))
    return std::nullopt;
  const Expr edge = IsSigned(y.dtype()) ? Equal(y, 0) | Equal(y, -1) : Equal(y, 0);
  const Expr safe = Apply(node.op->name, x, Where(edge, 1, y));
  return node.is("rem") ? safe : Where(edge, x * y, safe);
}

std::optional<Expr> SaturatingCast(Expr x, DType to) {
  if (!IsFloat(x.dtype()) || !IsInteger(to)) return std::nullopt;
  const double low = BitsToDouble(to, LowestBits(to)), high = BitsToDouble(to, HighestBits(to));
  if (Avoids(x, [&](double v) { return !(v >= low && v < high); })) return std::nullopt;
  Builder& b = x.builder();
  if (IsHalf(x.dtype())) x = Cast(x, DType::kF32);
  // NaN fails every comparison.
  return Where(x > low, Where(x < high, Cast(x, to), b.ScalarBits(to, HighestBits(to))),
               Where(x < 1, b.ScalarBits(to, LowestBits(to)), 0));
}

// ONNX shifts only unsigned integers, and by less than their width.
std::optional<Expr> GuardedShift(const Node& node, Expr x, Expr count, bool guard_edges) {
  const DType dtype = x.dtype();
  const double width = 8 * ByteSize(dtype);
  if (IsUnsigned(dtype) && dtype != DType::kU16 &&
      (!guard_edges || Avoids(count, [&](double n) { return n >= width; })))
    return std::nullopt;
  const Expr wide_count = Cast(count, DType::kU64), fits = wide_count < width;
  const auto shifted = [&](Expr v) {
    return Where(
        fits,
        Cast(Apply(node.op->name, Cast(v, DType::kU64), Apply("minimum", wide_count, width - 1)),
             dtype),
        0);
  };
  return node.is("shr") && IsSigned(dtype) ? Where(x < 0, -1 - shifted(-1 - x), shifted(x))
                                           : shifted(x);
}

std::optional<Expr> RespelledPointwise(const Node& node, const Exprs& in, int opset,
                                       bool guard_edges) {
  if (node.is("ne")) return ~Equal(in[0], in[1]);
  if (node.is("trunc")) return Where(in[0] < 0, Apply("ceil", in[0]), Apply("floor", in[0]));
  if (node.is("le") && opset < 12) return (in[0] < in[1]) | Equal(in[0], in[1]);
  if (node.is("ge") && opset < 12) return (in[0] > in[1]) | Equal(in[0], in[1]);
  if (node.is("shl") || node.is("shr")) return GuardedShift(node, in[0], in[1], guard_edges);
  if (!guard_edges) return std::nullopt;
  if (node.is("div") || node.is("rem")) return GuardedDivision(node, in[0], in[1]);
  if (node.is("cast")) return SaturatingCast(in[0], node.type().dtype);
  return std::nullopt;
}

// Empty if the node is fine as it is.
std::optional<Expr> Respelled(Builder& b, const Node& node, Exprs in, int opset, bool guard_edges) {
  const Attrs& attrs = node.attrs;
  if (node.kind() == OpKind::kPointwise) return RespelledPointwise(node, in, opset, guard_edges);
  if (node.is("iota")) return Ramp(b, attrs.Int("size"));
  if (node.is("pad")) return PlainPad(node, in);
  if (node.is("unfold")) return UnfoldByGather(node, in[0]);
  if (node.is("sort_rank")) return RankByTopK(node, in[0]);
  if (node.is("slice_update"))
    return Placed(in[0], in[1], attrs.axis(), attrs.Int("start"), attrs.Int("step"));
  if (node.op->indexed_axis) return guard_edges ? GuardedIndexing(node, in) : std::nullopt;
  // In ONNX an empty list stands for all the axes.
  if ((node.kind() == OpKind::kReduce || node.is("flip")) && attrs.Ints("axes").empty())
    return in[0];
  if (node.is("permute") && in[0].rank() == 0) return in[0];
  if (!node.is("linear") || in[0].rank() == 2) return std::nullopt;
  in[0] = Reshape(in[0], {in[0].elements() / in[0].dim(-1), in[0].dim(-1)});
  return Reshape(b.Op("linear", in), node.type().shape);
}

absl::StatusOr<Graph> Respell(const Graph& graph, const OpRegistry& ops, int opset,
                              bool guard_edges) {
  Rewriter rewriter(graph, ops);
  Builder& b = rewriter.builder();
  for (int i = 0; i < graph.size() && b.ok(); ++i) {
    const Node& node = graph.nodes[i];
    const Exprs in = rewriter.Begin(i, "x");
    std::optional<Expr> result;
    if (!node.op->is_leaf() && node.kind() < OpKind::kCustom)
      result = TouchesEmpty(graph, node) ? WithoutEmpties(b, node, in)
                                         : Respelled(b, node, in, opset, guard_edges);
    result ? rewriter.Replace(i, {*result}) : rewriter.Keep(i);
  }
  return rewriter.Finish();
}

// Runs each op that does not take its dtype between casts.
absl::StatusOr<Graph> Carry(const Graph& graph, const OpRegistry& ops, int opset) {
  Rewriter rewriter(graph, ops);
  for (int i = 0; i < graph.size() && rewriter.builder().ok(); ++i) {
    const Node& node = graph.nodes[i];
    const Form* form = FormOf(graph, node, opset);
    const DType dtype = form ? DataType(graph, node) : DType::kF32;
    const DType carrier = form ? CarrierFor(*form, dtype, opset).value_or(dtype) : dtype;
    if (carrier == dtype) {
      rewriter.Keep(i);
      continue;
    }
    Exprs in = rewriter.Begin(i, "c");
    for (size_t k = node.op->first_data_operand(); k < in.size(); ++k) {
      if (in[k].dtype() == dtype) in[k] = Cast(in[k], carrier);
    }
    Exprs results = rewriter.builder().Add(*node.op, in, node.attrs);
    for (size_t k = 0; k < results.size(); ++k)
      results[k] = Cast(results[k], node.results[k].type.dtype);
    rewriter.Replace(i, results);
  }
  return rewriter.Finish();
}

}  // namespace

absl::StatusOr<Graph> Legalize(const Graph& graph, const OpRegistry& ops, int opset,
                               bool guard_edges) {
  const auto lacks_form = [opset](const Graph& within, const Node& node) {
    const Form* form = FormOf(within, node, opset);
    return node.op->decompose &&
           (form == nullptr || !CarrierFor(*form, DataType(within, node), opset) ||
            TouchesEmpty(within, node));
  };
  LS_ASSIGN_OR_RETURN(Graph result, InlineDefinitions(graph, ops, "d", lacks_form));
  LS_ASSIGN_OR_RETURN(result, Respell(result, ops, opset, guard_edges));
  if (const std::vector<bool> live = LiveNodes(result); std::ranges::count(live, false) > 0) {
    LS_ASSIGN_OR_RETURN(result, KeepOnly(result, live));
  }
  return Carry(result, ops, opset);
}

}  // namespace lockstep::onnx
