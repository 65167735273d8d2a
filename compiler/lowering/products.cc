// Matmuls and attention.

#include <cmath>

#include "compiler/lowering/node_lowerings.h"

namespace lockstep {
namespace {

using enum ScalarOp;
using Form = Nest::Form;
using Kind = Term::Kind;

// 16 bytes: what one asynchronous copy moves.
constexpr int64_t kRun = 8;
// A 7 x 7 window.
constexpr int64_t kMostUnrolledProducts = 49;

// An operand of a matrix unit.
struct Matrices {
  Nest::Operand layout;
  StepBuilder::ElementFn read;  // Takes an index that it broadcasts to.
};

// `axis` is -1 or -2.
bool IsInRuns(const Lowering& l, Value value, int axis) {
  Shape shape = l.graph.type(value).shape;
  if (shape.end()[axis] % kRun != 0) return false;
  shape.end()[axis] /= kRun;
  Index index = l.Probe(shape);
  const TermId run = index.end()[axis];
  MaskedLoad first;
  for (int64_t i = 0; i < kRun; ++i) {
    index.end()[axis] = l.terms.MulAdd(run, kRun, l.terms.Number(i));
    const MaskedLoad element = AsMaskedLoad(l.terms, l.elements.Read(value, index));
    if (element.load == kNoTerm) return false;
    if (i == 0) first = element;
    const Term load = l.terms[first.load];
    const TermId expected =
        l.terms.Load(static_cast<int>(load.a), load.dtype, l.terms.Plus(load.args[0], i));
    if (element.load != expected || element.conditions != first.conditions) return false;
  }
  return l.terms.Remainder(l.terms[first.load].args[0], kRun) == l.terms.Number(0);
}

// Whether some load moves on by one element for each step along `axis`.
bool FollowsMemory(const Lowering& l, Value value, int axis) {
  const Index index = l.Probe(l.graph.type(value).shape);
  const TermId own = index.end()[axis];
  if (l.terms[own].is_number()) return false;
  return std::ranges::any_of(l.terms.Reachable({l.elements.Read(value, index)}), [&](TermId id) {
    return l.terms[id].kind == Kind::kLoad &&
           !l.DependsOn(l.terms.MulAdd(own, -1, l.terms[id].args[0]), own);
  });
}

// A copy whose lines run along `axis`, and each start on a run.
StepBuilder::ElementFn Packed(const Lowering& l, Value value, int axis) {
  const auto turn = [axis](auto list) {
    std::swap(list.end()[axis], list.back());
    return list;
  };
  const TensorType type = {l.graph.type(value).dtype, turn(l.graph.type(value).shape)};
  Shape padded = type.shape;
  const int64_t spare = l.context.faults(Fault::kPackPitchShort) ? 0 : kRun - 1;
  padded.back() = std::max((padded.back() + spare) / kRun * kRun, kRun);
  const int buffer = l.steps.AddScratch(type);
  l.plan.buffers[buffer].strides = DenseStrides(padded);
  l.steps.Fill(buffer, [&](const Index& at) { return l.elements.Read(value, turn(at)); });
  return [&l, buffer, turn, shape = type.shape](const Index& at) {
    Index own = turn(Index(at.end() - std::ssize(shape), at.end()));
    for (size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] == 1) own[i] = l.terms.Number(0);
    }
    return l.steps.Element(buffer, own);
  };
}

// Operand `number` of `node`. Each of its elements meets `partners` of another.
Matrices Prepare(const Lowering& l, const Node& node, int number, int k_axis, int64_t partners) {
  const Value value = node.operands[number];
  const int other_axis = -3 - k_axis;
  const auto as_it_is = [&l, value](const Index& at) {
    return l.elements.ReadBroadcast(value, at);
  };
  for (int axis : {k_axis, other_axis}) {
    if (IsInRuns(l, value, axis)) return {{axis == k_axis, true}, as_it_is};
  }
  const bool along_k = !FollowsMemory(l, value, other_axis);
  // What only one tile reads is cheaper to gather on its way than to copy first.
  if (SaturatingMul(partners, partners) <= l.context.config.tile_elements ||
      !l.Allow("pack_operands", "operand", absl::StrCat(":", number)))
    return {{along_k, false}, as_it_is};
  return {{along_k, true}, Packed(l, value, along_k ? k_axis : other_axis)};
}

Index WithLast(Index index, TermId row, TermId column) {
  index.end()[-2] = row;
  index.back() = column;
  return index;
}

TermId Dot(Terms& terms, DType dtype, TermId a, TermId b, Kind kind = Kind::kDot) {
  return terms.Intern({.kind = kind, .dtype = dtype, .args = {a, b}});
}

Nest ProductNest(const Lowering& l, const Node& node, int buffer, int64_t steps, TermId value) {
  const TensorType& type = node.type();
  return {.form = Form::kMatmul,
          .rows = type.elements(),
          .steps = steps,
          .m = type.shape.end()[-2],
          .n = type.shape.back(),
          .stores = {{buffer, l.terms.Var(kRow, type.elements()), value}}};
}

void MatmulOnUnit(const Lowering& l, const Node& node, int buffer, int64_t k) {
  const Shape &shape = node.type().shape, &right_shape = l.graph.type(node.operands[1]).shape;
  const int64_t n = shape.back();
  // If all matrices of a batch meet the same one, they are one tall matrix.
  const int64_t m = NumElements(right_shape) == k * n ? NumElements(shape) / n : shape.end()[-2];
  const Matrices left = Prepare(l, node, 0, -1, n), right = Prepare(l, node, 1, -2, m);
  const Index at = l.steps.RowIndex(shape);
  const TermId step = l.terms.Var(kStep, k), a = left.read(WithLast(at, at.end()[-2], step));
  Nest nest = ProductNest(l, node, buffer, k,
                          Dot(l.terms, DType::kF32, a, right.read(WithLast(at, step, at.back()))));
  // Runs down the columns of a matrix do not go on in the next.
  if (left.layout.along_k || !left.layout.in_runs) nest.m = m;
  nest.unit = MatrixUnitNamed(node.attrs.Text("unit"));
  nest.operands = {left.layout, right.layout};
  l.steps.Add({.nest = std::move(nest)});
}

TermId ConstantF32(Terms& terms, double value) {
  return terms.Constant(DType::kF32, BitsFromDouble(DType::kF32, value));
}

// As MaskedScores, for the element at `at`.
TermId Score(const Lowering& l, const Node& node, TermId product, const Index& at) {
  Terms& terms = l.terms;
  const double given = node.attrs.Real("scale");
  const auto features = static_cast<double>(l.graph.type(node.operands[0]).shape.back());
  const TermId masked = ConstantF32(terms, -INFINITY);
  TermId score =
      terms.Op(kMul, product, ConstantF32(terms, given != 0 ? given : 1 / std::sqrt(features)));
  if (node.operands.size() > 3) {
    const TermId mask = l.elements.ReadBroadcast(node.operands[3], at);
    score = terms[mask].dtype == DType::kBool
                ? terms.Op(kWhere, mask, score, masked)
                : terms.Op(kAdd, score, terms.Cast(mask, DType::kF32));
  }
  if (!node.attrs.Flag("causal")) return score;
  const TermId last = terms.Plus(at.end()[-2], l.context.faults(Fault::kAttentionMaskOffByOne));
  return terms.Op(kWhere, terms.Op(kLe, at.back(), last), score, masked);
}

// For the element of attention at `at`: the last key whose value in that column is not finite, or
// -1. The weight 0 times such a value is NaN, so a kernel that skips masked keys has to know.
TermId LastKeyNotFinite(const Lowering& l, Value values, const Index& at) {
  Terms& terms = l.terms;
  // Heads that share their values are still looked at one by one.
  Shape shape = l.graph.type(values).shape;
  const int64_t keys = std::exchange(shape.end()[-2], 1);
  const int buffer = l.steps.AddScratch({DType::kI32, shape});
  const auto element = [&](TermId row, TermId key) {
    const Index index = terms.Unflatten(row, shape);
    const TermId value =
        terms.Cast(l.elements.Read(values, WithLast(index, key, index.back())), DType::kF32);
    const TermId finite = terms.Op(kLt, terms.Op(kAbs, value), ConstantF32(terms, INFINITY));
    return terms.Op(kWhere, finite, terms.Constant(DType::kI32, BitsFromInt(DType::kI32, -1)),
                    terms.Cast(key, DType::kI32));
  };
  l.steps.Reduce(buffer, {kMax, NumElements(shape), keys, true, element});
  Index own(at.end() - std::ssize(shape), at.end());
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) own[i] = terms.Number(0);
  }
  return terms.Cast(l.steps.Element(buffer, own), DType::kI64);
}

}  // namespace

void LowerMatmul(const Lowering& l, const Node& node, int buffer) {
  const TensorType& type = node.type();
  const int64_t k = l.graph.type(node.operands[0]).shape.back();
  if (k == 0) return l.FillWith(buffer, 0);
  if (node.is("unit_matmul")) return MatmulOnUnit(l, node, buffer, k);
  const Index at = l.steps.RowIndex(type.shape);
  const auto factors = [&](TermId step) {
    const TermId a = l.elements.ReadBroadcast(node.operands[0], WithLast(at, at.end()[-2], step));
    return std::pair(a, l.elements.ReadBroadcast(node.operands[1], WithLast(at, step, at.back())));
  };
  // With one row, as in a depthwise convolution, a tile has nothing to share.
  if (type.shape.end()[-2] == 1 && k <= kMostUnrolledProducts && IsFloat(type.dtype) &&
      l.Allow("unroll", "product")) {
    TermId sum = l.terms.Constant(type.dtype, 0);
    for (int64_t step = 0; step < k; ++step) {
      const auto [a, b] = factors(l.terms.Number(step));
      sum = l.terms.Op(kFma, a, b, sum);
    }
    return l.steps.Fill(buffer, [&](const Index&) { return sum; });
  }
  const auto [a, b] = factors(l.terms.Var(kStep, k));
  l.steps.Add({.nest = ProductNest(l, node, buffer, k, Dot(l.terms, type.dtype, a, b))});
}

bool FitsOneKernel(const Graph& graph, const Node& attention) {
  const Shape &query = graph.type(attention.operands[0]).shape,
              &key = graph.type(attention.operands[1]).shape,
              &value = graph.type(attention.operands[2]).shape;
  const int64_t queries = query.end()[-2], keys = key.end()[-2];
  // The shared memory of the unit's GPU sets the limit.
  const int64_t most_features = attention.attrs.Text("unit") == "sm90" ? 256 : 128;
  // A mask may broadcast the scores.
  const bool is_plain = queries == attention.type().shape.end()[-2] && keys == value.end()[-2];
  // When decoding, the scores are few, and separate kernels can share the keys between blocks.
  const bool decodes = queries <= 8 && keys >= 256;
  return is_plain && !decodes && keys > 0 && keys <= INT32_MAX && query.back() > 0 &&
         std::max(query.back(), value.back()) <= most_features;
}

void LowerAttention(const Lowering& l, const Node& node, int buffer) {
  Terms& terms = l.terms;
  const TensorType& type = node.type();
  const Shape& key_shape = l.graph.type(node.operands[1]).shape;
  const int64_t queries = type.shape.end()[-2], keys = key_shape.end()[-2];
  const Matrices query = Prepare(l, node, 0, -1, 1), key = Prepare(l, node, 1, -1, queries),
                 value = Prepare(l, node, 2, -2, queries);
  const Index at = l.steps.RowIndex(type.shape);
  const TermId row = at.end()[-2], step = terms.Var(kStep, keys),
               inner = terms.Var(kInner, key_shape.back());
  const TermId q = query.read(WithLast(at, row, inner));
  const TermId product =
      Dot(terms, DType::kF32, q, key.read(WithLast(at, step, inner)), Kind::kInnerDot);
  const TermId score = Score(l, node, product, WithLast(at, row, step));
  const TermId largest =
      terms.Intern({.kind = Kind::kReduce, .dtype = DType::kF32, .op = kMax, .args = {score}});
  const TermId weight = terms.Cast(terms.Op(kExp, terms.Op(kSub, score, largest)), type.dtype);
  const TermId sum = Dot(terms, DType::kF32, weight, value.read(WithLast(at, step, at.back())));
  const TermId one = terms.Constant(type.dtype, BitsFromDouble(type.dtype, 1));
  TermId result = terms.Op(kDiv, sum, Dot(terms, DType::kF32, weight, one));
  const bool skips = node.attrs.Flag("causal") &&
                     SaturatingMul(keys, keys) > 4 * l.context.config.tile_elements &&
                     l.Allow("fuse_attention", "skip_masked");
  if (skips) {
    const TermId spoilt = terms.Op(kGt, LastKeyNotFinite(l, node.operands[2], at), row);
    result = terms.Op(kWhere, spoilt, ConstantF32(terms, NAN), result);
  }
  Nest nest = ProductNest(l, node, buffer, keys, terms.Cast(result, type.dtype));
  nest.form = Form::kAttention;
  nest.unit = MatrixUnitNamed(node.attrs.Text("unit"));
  nest.operands = {query.layout, key.layout, value.layout};
  nest.inner = key_shape.back();
  nest.causal = skips;
  l.steps.Add({.nest = std::move(nest)});
}

}  // namespace lockstep
