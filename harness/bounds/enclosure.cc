#include "harness/bounds/enclosure.h"

#include <algorithm>
#include <bit>
#include <span>

#include "compiler/ir/expr.h"
#include "compiler/reference/primitives.h"
#include "compiler/reference/scalar.h"
#include "harness/bounds/gemm.h"

namespace lockstep {
namespace {

using Enclosures = std::vector<Enclosure>;
using enum ScalarOp;

// Compilers move a scalar factor from an operand of a matmul to its result.
constexpr double kMostMovedScale = 16;

// What the partial results of a sum must stay within.
Format PartialFormat(DType dtype, const Rules& rules) {
  return rules.perturbed ? Format::Of(IsHalf(dtype) ? DType::kF32 : dtype) : rules.format;
}

// Combines any number of elements in no particular order.
class Fold {
 public:
  Fold(ScalarOp op, DType dtype, const Rules& rules)
      : op_(op),
        dtype_(dtype),
        rules_(rules),
        bits_(IdentityOf(op, dtype)),
        ball_{BitsToDouble(dtype, bits_)} {}

  void Add(const Enclosure& x, int64_t i) {
    IsFloat(dtype_) ? AddFloat(x.at(i)) : AddInteger(x.mid.bits(i), x.radius_at(i) > 0);
  }

  void AddFloat(Ball term) {
    if (op_ == kAdd) return sum_.Add(term);
    ball_ = count_++ == 0 ? term : ApplyToBalls(op_, rules_, ball_, term);
    if (op_ != kMul || term.mid == 0 || !std::isfinite(term.mid)) return;
    (std::abs(term.mid) > 1 ? largest_ : least_) *= std::abs(term.mid);
  }

  void AddInteger(Bits term, bool open) {
    open_ |= open;
    bits_ = ApplyScalar(op_, dtype_, bits_, term);
    const double size = std::abs(BitsToDouble(dtype_, term));
    largest_ = op_ == kMul ? largest_ * std::max(size, 1.0) : op_ == kAdd ? largest_ + size : 0;
  }

  void Store(Enclosure& out, int64_t i) const {
    if (IsFloat(dtype_)) {
      const Format partial =
          op_ == kMul ? rules_.format.And(Format::Of(dtype_)) : PartialFormat(dtype_, rules_);
      const Ball total = op_ == kAdd ? sum_.Total(rules_.format, partial.largest) : ball_;
      // In some order, a product overflows or underflows on the way.
      const bool strays = largest_ > partial.largest || least_ < partial.least_normal;
      return out.set(i, {total.mid, strays ? kOpen : total.radius});
    }
    // Narrow integers are summed as wider ones, and cut down afterwards.
    const double limit = dtype_ == DType::kI64 || dtype_ == DType::kU64 ? 0x1p62 : 0x1p31;
    out.mid.set_bits(i, bits_);
    out.set_radius(i, open_ || (largest_ >= limit && !rules_.usual) ? kOpen : 0);
  }

 private:
  ScalarOp op_;
  DType dtype_;
  Rules rules_;
  Bits bits_;
  Ball ball_;
  BallSum sum_;
  int64_t count_ = 0;
  double largest_ = 1, least_ = 1;
  bool open_ = false;
};

// The op itself, applied to the middles and to the radii of its first `moved` operands.
Enclosure Moved(const Node& node, const Enclosures& in, size_t moved) {
  Node typed = {node.op, {}, node.attrs, {{"", node.type()}}};
  const auto apply = [&](Tensor Enclosure::* part) {
    std::vector<Tensor> operands;
    for (size_t k = 0; k < in.size(); ++k) operands.push_back(k < moved ? in[k].*part : in[k].mid);
    typed.results[0].type.dtype = operands[0].dtype();
    return EvaluatePrimitive(typed, operands);
  };
  return {apply(&Enclosure::mid), apply(&Enclosure::radius)};
}

void CastElement(const Enclosure& x, DType from, DType to, const Rules& rules, Enclosure& out,
                 int64_t i) {
  const double value = x.mid.AsDouble(i), radius = x.radius_at(i);
  if (IsFloat(to)) {
    const bool rounded = !IsFloat(from) && std::abs(value) >= 0x1p53;
    return out.set(
        i, Rounded({value, rounded ? radius + std::abs(value) * 0x1p-52 : radius}, rules.format));
  }
  out.mid.set_bits(i, ConvertScalar(x.mid.dtype(), to, x.mid.bits(i)));
  if (!IsFloat(from)) return out.set_radius(i, radius);
  if (to == DType::kBool) return out.set_radius(i, CompareBalls(kNe, rules, x.at(i), {}).radius);
  const Ball whole = ApplyToBalls(kTrunc, rules, x.at(i));
  const bool fits =
      value >= BitsToDouble(to, LowestBits(to)) && value < BitsToDouble(to, HighestBits(to));
  out.set_radius(i, whole.exact() && fits ? 0 : kOpen);
}

Enclosure Pointwise(const Node& node, DType dtype, Enclosures in, const Rules& rules,
                    Hazards& hazards) {
  const Shape& shape = node.type().shape;
  for (Enclosure& x : in) x = {BroadcastTo(x.mid, shape), BroadcastTo(x.radius, shape)};
  Enclosure out = Enclosure::Zeros(node.type());
  const ScalarOp op = node.op->scalar;
  const Enclosure &a = in[0], &b = in[std::min<size_t>(in.size() - 1, 1)], &c = in.back();
  for (int64_t i = 0; i < out.mid.elements(); ++i) {
    if (op == kWhere) {
      const Enclosure& chosen = a.mid.bits(i) != 0 ? b : c;
      out.mid.set_bits(i, chosen.mid.bits(i));
      out.set_radius(i, a.radius_at(i) + chosen.radius_at(i));
    } else if (op == kCast) {
      CastElement(a, dtype, node.type().dtype, rules, out, i);
    } else if (!IsFloat(dtype)) {
      const Bits x = a.mid.bits(i), y = b.mid.bits(i);
      hazards.division |= (op == kDiv || op == kRem) && b.radius_at(i) > 0;
      out.mid.set_bits(i, ApplyScalar(op, dtype, x, y));
      out.set_radius(i, IsDefined(op, rules, dtype, x, y, hazards.division)
                            ? a.radius_at(i) + b.radius_at(i)
                            : kOpen);
    } else if (IsComparison(op)) {
      const Ball answer = CompareBalls(op, rules, a.at(i), b.at(i));
      out.mid.set_bits(i, answer.mid != 0);
      out.set_radius(i, answer.radius);
    } else {
      out.set(i, ApplyToBalls(op, rules, a.at(i), in.size() > 1 ? b.at(i) : Ball{}, c.at(i)));
    }
  }
  return out;
}

Enclosure Reduced(const Node& node, const Enclosure& x, const Rules& rules) {
  Enclosure out = Enclosure::Zeros(node.type());
  Shape kept = x.mid.shape();
  for (int64_t axis : node.attrs.Ints("axes")) kept[axis] = 1;
  std::vector<Fold> folds(out.mid.elements(), Fold(node.op->scalar, node.type().dtype, rules));
  const Tensor places = BroadcastSources(kept, x.mid.shape());
  for (int64_t i = 0; i < x.mid.elements(); ++i) folds[places.data<int64_t>()[i]].Add(x, i);
  for (int64_t i = 0; i < out.mid.elements(); ++i) folds[i].Store(out, i);
  return out;
}

Enclosure Scanned(const Node& node, const Enclosure& x, const Rules& rules) {
  Enclosure out = Enclosure::Zeros(node.type());
  const int64_t inner = NumElements(x.mid.shape(), node.attrs.axis() + 1),
                size = x.mid.shape()[node.attrs.axis()];
  for (int64_t row = 0; row * size < x.mid.elements(); ++row) {
    Fold fold(kAdd, node.type().dtype, rules);
    for (int64_t k = 0; k < size; ++k) {
      const int64_t i = (row / inner * size + k) * inner + row % inner;
      fold.Add(x, i);
      fold.Store(out, i);
    }
  }
  return out;
}

// Term by term: the products of a row of `a`, from `row` on, with a column of `b`.
void AddProducts(const Enclosure& a, int64_t row, const Enclosure& b, int64_t column, DType dtype,
                 const Rules& rules, Fold& fold) {
  const int64_t k = a.mid.shape().back(), n = b.mid.shape().back();
  for (int64_t i = row, j = column; i < row + k; ++i, j += n) {
    if (!IsFloat(dtype)) {
      bool traps = false;
      const Bits x = a.mid.bits(i), y = b.mid.bits(j);
      fold.AddInteger(
          ApplyScalar(kMul, dtype, x, y),
          a.radius_at(i) + b.radius_at(j) > 0 || !IsDefined(kMul, rules, dtype, x, y, traps));
      continue;
    }
    // The sum's own allowance covers the rounding of each product.
    const Ball x = a.at(i), y = b.at(j);
    if (x.open() || y.open()) return fold.AddFloat({0, kOpen});
    if (!std::isfinite(x.mid * y.mid)) {
      fold.AddFloat(ApplyToBalls(kMul, rules, x, y));
      continue;
    }
    const bool exact = (x.exact() && x.mid == 0) || (y.exact() && y.mid == 0) ||
                       (x.exact() && y.exact() && IsTrueProduct(x.mid, y.mid));
    fold.AddFloat({x.mid * y.mid, exact ? 0
                                        : (std::abs(x.mid) + x.radius) * y.radius +
                                              std::abs(y.mid) * x.radius +
                                              std::numeric_limits<double>::min()});
  }
}

// The largest size that each element may have, or NaN if that is past `limit`.
Tensor Reach(const Enclosure& x, double limit) {
  Tensor reach(x.mid.type());
  for (int64_t i = 0; i < reach.elements(); ++i) {
    const double size = std::abs(x.at(i).mid) + (x.at(i).exact() ? 0 : x.radius_at(i));
    reach.mutable_data<double>()[i] = size <= limit ? size : NAN;
  }
  return reach;
}

Enclosure Multiplied(const Node& node, const Enclosure& a, const Enclosure& b, const Rules& rules) {
  Enclosure out = Enclosure::Zeros(node.type());
  if (out.mid.elements() == 0) return out;
  const DType dtype = node.type().dtype;
  const Shape& shape = node.type().shape;
  const int64_t m = shape.end()[-2], k = a.mid.shape().back(), n = shape.back();
  const double largest = PartialFormat(dtype, rules).largest;
  Tensor magnitude, reach;
  if (IsFloat(dtype)) {
    out.mid = MultiplyFloats(a.mid, b.mid, shape);
    magnitude = MultiplyFloats(Magnitudes(a.mid), Magnitudes(b.mid), shape);
    reach = MultiplyFloats(Reach(a, largest / kMostMovedScale), Reach(b, largest / kMostMovedScale),
                           shape);
  }
  const Tensor of_a = MatrixSources(a.mid.shape(), shape),
               of_b = MatrixSources(b.mid.shape(), shape);
  for (int64_t i = 0; i < out.mid.elements(); ++i) {
    if (IsFloat(dtype)) {
      const double sum = out.at(i).mid, size = magnitude.data<double>()[i],
                   radius = reach.data<double>()[i] - size;
      // Only a sum that may be exact, or has extreme terms, needs a closer look.
      if (std::isnan(radius) ? !rules.usual : radius != 0 || !rules.format.Holds(sum)) {
        out.set(i, BallSum({sum, std::isnan(radius) ? kOpen : std::max(radius, 0.0)}, size, k)
                       .Total(rules.format, largest));
        continue;
      }
    }
    Fold fold(kAdd, dtype, rules);
    AddProducts(a, (of_a.AsInt(i / n / m) * m + i / n % m) * k, b,
                of_b.AsInt(i / n / m) * k * n + i % n, dtype, rules, fold);
    fold.Store(out, i);
  }
  return out;
}

Enclosure Scattered(const Node& node, const Enclosures& in, const Rules& rules, Hazards& hazards) {
  const Enclosure &x = in[0], &index = in[1], &values = in[2];
  Enclosure out = {x.mid.Clone(), x.radius.Clone()};
  const std::string& combine = node.attrs.Text("combine");
  const ScalarOp op = combine == "add"   ? kAdd
                      : combine == "mul" ? kMul
                      : combine == "min" ? kMin
                                         : kMax;
  const int axis = node.attrs.axis();
  const int64_t inner = NumElements(x.mid.shape(), axis + 1), size = x.mid.shape()[axis],
                count = index.mid.shape()[axis];
  std::vector<std::vector<int64_t>> writers(x.mid.elements());
  bool lost = false;
  for (int64_t i = 0; i < index.mid.elements(); ++i) {
    const int64_t k = index.mid.AsInt(i) < 0 ? index.mid.AsInt(i) + size : index.mid.AsInt(i);
    lost |= index.radius_at(i) > 0;
    if (k >= 0 && k < size)
      writers[(i / inner / count * size + k) * inner + i % inner].push_back(i);
  }
  for (int64_t at = 0; at < x.mid.elements(); ++at) {
    const std::vector<int64_t>& from = writers[at];
    if (!from.empty() && combine == "none") {
      // Any of several writers may come last.
      out.mid.set_bits(at, values.mid.bits(from.back()));
      const bool race = std::ranges::any_of(from, [&](int64_t i) {
        return values.mid.bits(i) != values.mid.bits(from[0]) ||
               values.radius_at(i) != values.radius_at(from[0]);
      });
      hazards.race |= race;
      out.set_radius(at, race ? kOpen : values.radius_at(from[0]));
    } else if (!from.empty()) {
      // Updates in place round to the dtype each time.
      Rules each = rules;
      if (each.format.precision < 24) each.format.precision -= std::bit_width(from.size() / 4);
      Fold fold(op, node.type().dtype, each);
      fold.Add(x, at);
      for (int64_t i : from) fold.Add(values, i);
      fold.Store(out, at);
    }
    if (lost) out.set_radius(at, kOpen);
  }
  return out;
}

Enclosure Gathered(const Node& node, const Enclosures& in) {
  Enclosure out = Moved(node, in, 1);
  for (int64_t i = 0; i < out.mid.elements(); ++i) {
    if (in[1].radius_at(i) > 0) out.set_radius(i, kOpen);
  }
  return out;
}

// A rank is open if its element may tie or swap with another.
Enclosure Ranked(const Node& node, const Enclosure& x, const Rules& rules) {
  Enclosure out = {EvaluatePrimitive(node, {x.mid}), Tensor(x.radius.type())};
  const auto ball = [&](int64_t i) { return Ball{x.mid.AsDouble(i), x.radius_at(i)}; };
  ForEachSortedRow(out.mid, node.attrs.axis(), [&](const Shape& order) {
    bool open = false;
    for (int64_t k = 0; k < std::ssize(order); ++k) {
      const Ball a = ball(order[k]), b = ball(order[std::max<int64_t>(k - 1, 0)]);
      open |= a.open() || (std::isnan(a.mid) && !rules.extrema_keep_nan && !rules.usual) ||
              (k > 0 && !rules.perturbed && !(a.low() > b.high() || b.low() > a.high()) &&
               std::isnan(a.mid) == std::isnan(b.mid));
    }
    for (int64_t i : order) out.set_radius(i, open ? kOpen : 0);
  });
  return out;
}

}  // namespace

Enclosure Enclosure::Zeros(const TensorType& type) {
  return {Tensor({IsFloat(type.dtype) ? DType::kF64 : type.dtype, type.shape}),
          Tensor({DType::kF64, type.shape})};
}

Enclosure Enclosure::Of(const Tensor& value) {
  return {IsFloat(value.dtype()) ? Converted(value, DType::kF64) : value,
          Tensor({DType::kF64, value.shape()})};
}

Tensor FlushedAway(const Tensor& a, const Tensor& b, const Tensor& product, const Format& format) {
  const Format bf16 = Format::Of(DType::kBF16);
  if (format.precision != bf16.precision || !IsFloat(product.dtype())) return {};
  const auto denormals = [&](const Tensor& x) {
    Tensor sizes = Magnitudes(x).Clone();
    for (double& size : std::span(sizes.mutable_data<double>(), sizes.elements()))
      size = size < bf16.least_normal ? size : 0;
    return sizes;
  };
  const auto any = [](const Tensor& x) {
    return std::ranges::any_of(std::span(x.data<double>(), x.elements()), std::identity());
  };
  Tensor lost = denormals(product);
  for (const int i : {0, 1}) {
    const Tensor small = denormals(i == 0 ? a : b);
    if (!any(small)) continue;
    const Tensor more = i == 0 ? MultiplyFloats(small, Magnitudes(b), product.shape())
                               : MultiplyFloats(Magnitudes(a), small, product.shape());
    for (int64_t k = 0; k < lost.elements(); ++k)
      lost.mutable_data<double>()[k] += std::isfinite(more.AsDouble(k)) ? more.AsDouble(k) : 0;
  }
  return any(lost) ? lost : Tensor();
}

Enclosure EnclosePrimitive(const Graph& graph, const Node& node, Enclosures in, Rules rules,
                           Hazards& hazards) {
  rules.format = rules.format.And(Format::Of(node.type().dtype));
  if (rules.perturbed) rules.format = {rules.format.precision};
  switch (node.kind()) {
    case OpKind::kIota:
      return Enclosure::Of(EvaluatePrimitive(node, {}));
    case OpKind::kPointwise:
      rules.in_definition |= node.operands.size() == 2 && node.operands[0] == node.operands[1];
      return Pointwise(node, graph.type(node.operands.back()).dtype, std::move(in), rules, hazards);
    case OpKind::kReduce:
      return Reduced(node, in[0], rules);
    case OpKind::kScan:
      return Scanned(node, in[0], rules);
    case OpKind::kMatmul: {
      Enclosure out = Multiplied(node, in[0], in[1], rules);
      const Tensor flushed = FlushedAway(in[0].mid, in[1].mid, out.mid, rules.format);
      for (int64_t i = 0; flushed.has_value() && i < flushed.elements(); ++i)
        out.set_radius(i, out.radius_at(i) + flushed.data<double>()[i]);
      return out;
    }
    case OpKind::kGather:
      return Gathered(node, in);
    case OpKind::kScatter:
      return Scattered(node, in, rules, hazards);
    case OpKind::kRank:
      return Ranked(node, in[0], rules);
    default:
      return Moved(node, in, in.size());
  }
}

}  // namespace lockstep
