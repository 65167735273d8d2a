#include "compiler/reference/primitives.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "compiler/ir/expr.h"
#include "compiler/reference/matrix_unit.h"
#include "compiler/reference/scalar.h"

namespace lockstep {
namespace {

using Tensors = std::vector<Tensor>;

// A part of a dense tensor.
struct Layout {
  Shape strides;
  int64_t offset = 0;
};

// For the ops that only pick elements at regular steps.
Layout LayoutOf(const Node& node, const Shape& operand) {
  Layout layout = {DenseStrides(operand)};
  const Attrs& attrs = node.attrs;
  if (node.kind() == OpKind::kPermute) {
    const Shape dense = layout.strides;
    for (size_t i = 0; i < dense.size(); ++i) layout.strides[i] = dense[attrs.Ints("perm")[i]];
  } else if (node.kind() == OpKind::kFlip) {
    for (int64_t axis : attrs.Ints("axes")) {
      layout.offset += (operand[axis] - 1) * layout.strides[axis];
      layout.strides[axis] *= -1;
    }
  } else {
    const int64_t stride = layout.strides[attrs.axis()];
    if (node.kind() == OpKind::kUnfold) {
      layout.strides.push_back(SaturatingMul(stride, attrs.Int("dilation")));
    } else {
      layout.offset = stride * attrs.Int("start");
    }
    layout.strides[attrs.axis()] = SaturatingMul(stride, attrs.Int("step"));
  }
  return layout;
}

Tensor Pointwise(const Node& node, Tensors in) {
  Tensor out(node.type());
  for (Tensor& operand : in) {
    if (operand.elements() != 1) operand = BroadcastTo(operand, out.shape());
  }
  const ScalarOp op = node.op->scalar;
  const DType dtype = in.back().dtype();
  Bits x[3] = {};
  for (int64_t i = 0; i < out.elements(); ++i) {
    for (size_t k = 0; k < in.size(); ++k) {
      if (i < in[k].elements()) x[k] = in[k].bits(i);
    }
    out.set_bits(i, op == ScalarOp::kCast ? ConvertScalar(dtype, out.dtype(), x[0])
                                          : ApplyScalar(op, dtype, x[0], x[1], x[2]));
  }
  return out;
}

Tensor Rand(const Node& node, const Tensor& seed) {
  Tensor out(node.type());
  const int precision = Precision(out.dtype());
  const int64_t stream = node.attrs.Int("stream");
  for (int64_t i = 0; i < out.elements(); ++i) {
    const uint64_t top = RandomBits(seed.bits(0), stream, i) >> (64 - precision);
    out.set_bits(i, BitsFromDouble(out.dtype(), std::ldexp(static_cast<double>(top), -precision)));
  }
  return out;
}

Tensor Pad(const Node& node, const Tensor& x, Bits fill) {
  Tensor out = Tensor::Filled(node.type(), fill);
  // The elements of x that are not cropped form a box, which lands on a regular grid of the result.
  Shape box = x.shape();
  Layout from = {DenseStrides(x.shape())}, to = {DenseStrides(out.shape())};
  const Shape& interior = node.attrs.Ints("interior");
  for (size_t axis = 0; axis < box.size(); ++axis) {
    const int64_t low = node.attrs.Ints("low")[axis],
                  step = interior.empty() ? 1 : interior[axis] + 1;
    const auto before = [&](int64_t position) {
      return std::clamp<int64_t>((position - low + step - 1) / step, 0, x.shape()[axis]);
    };
    const int64_t first = before(0);
    box[axis] = before(out.shape()[axis]) - first;
    if (box[axis] == 0) return out;
    from.offset += first * from.strides[axis];
    to.offset += (low + first * step) * to.strides[axis];
    to.strides[axis] = SaturatingMul(to.strides[axis], step);
  }
  out.WriteStrided(x.ReadStrided(box, from.strides, from.offset), to.strides, to.offset);
  return out;
}

Tensor Concat(const Node& node, const Tensors& in) {
  Tensor out(node.type());
  const Shape strides = DenseStrides(out.shape());
  int64_t start = 0;
  for (const Tensor& part : in) {
    out.WriteStrided(part, strides, start * strides[node.attrs.axis()]);
    start += part.shape()[node.attrs.axis()];
  }
  return out;
}

// Calls visit(position in `index`, position in data of shape `shape`) for each index in range.
template <typename Visit>
void ForEachIndexed(const Tensor& index, const Shape& shape, int axis, Visit visit) {
  const int64_t inner = NumElements(shape, axis + 1), size = shape[axis],
                count = index.shape()[axis];
  for (int64_t i = 0; i < index.elements(); ++i) {
    int64_t k = index.AsInt(i);
    if (k < 0) k += size;
    if (k >= 0 && k < size) visit(i, (i / inner / count * size + k) * inner + i % inner);
  }
}

Tensor GatherElements(const Node& node, const Tensors& in) {
  Tensor out(node.type());
  ForEachIndexed(in[1], in[0].shape(), node.attrs.axis(),
                 [&](int64_t i, int64_t at) { out.set_bits(i, in[0].bits(at)); });
  return out;
}

Tensor ScatterElements(const Node& node, const Tensors& in) {
  Tensor out = in[0].Clone();
  const std::string& combine = node.attrs.Text("combine");
  const ScalarOp op = combine == "add"   ? ScalarOp::kAdd
                      : combine == "mul" ? ScalarOp::kMul
                      : combine == "min" ? ScalarOp::kMin
                      : combine == "max" ? ScalarOp::kMax
                                         : ScalarOp::kCopy;
  ForEachIndexed(in[1], out.shape(), node.attrs.axis(), [&](int64_t i, int64_t at) {
    out.set_bits(at, ApplyScalar(op, out.dtype(), in[2].bits(i), out.bits(at)));
  });
  return out;
}

// Combines neighbours in pairs, then neighbouring pairs, and so on.
Bits PairwiseTree(ScalarOp op, const Tensor& x, int64_t start, uint64_t count) {
  if (count == 1) return x.bits(start);
  const auto left = static_cast<int64_t>(std::bit_floor(count - 1));
  return ApplyScalar(op, x.dtype(), PairwiseTree(op, x, start, left),
                     PairwiseTree(op, x, start + left, count - left));
}

Tensor ReduceAxes(const Node& node, const Tensor& x) {
  const ScalarOp op = node.op->scalar;
  if (x.elements() == 0)
    return Tensor::Filled(node.type(), op == ScalarOp::kAdd ? 0 : IdentityOf(op, x.dtype()));
  const Shape& axes = node.attrs.Ints("axes");
  const Shape dense = DenseStrides(x.shape());
  Shape shape, strides;
  for (bool reduced : {false, true}) {
    for (int axis = 0; axis < x.type().rank(); ++axis) {
      if (std::binary_search(axes.begin(), axes.end(), axis) != reduced) continue;
      shape.push_back(x.shape()[axis]);
      strides.push_back(dense[axis]);
    }
  }
  const Tensor rows = strides == dense ? x : x.ReadStrided(shape, strides);
  Tensor out(node.type());
  const int64_t count = x.elements() / out.elements();
  for (int64_t i = 0; i < out.elements(); ++i)
    out.set_bits(i, PairwiseTree(op, rows, i * count, count));
  return out;
}

Tensor Scan(const Node& node, const Tensor& x) {
  Tensor out = x.Clone();
  const int64_t inner = NumElements(x.shape(), node.attrs.axis() + 1),
                size = x.shape()[node.attrs.axis()];
  for (int64_t i = 0; i < out.elements(); ++i) {
    if (i / inner % size > 0)
      out.set_bits(i, ApplyScalar(ScalarOp::kAdd, x.dtype(), out.bits(i - inner), x.bits(i)));
  }
  return out;
}

Tensor SortRank(const Node& node, const Tensor& x) {
  Tensor out(node.type());
  const int64_t inner = NumElements(x.shape(), node.attrs.axis() + 1),
                size = x.shape()[node.attrs.axis()];
  const bool descending = node.attrs.Flag("descending");
  const auto less = [&](int64_t i, int64_t j) {
    const auto is_nan = [&](int64_t k) { return std::isnan(x.AsDouble(k)); };
    return ApplyScalar(ScalarOp::kLt, x.dtype(), x.bits(i), x.bits(j)) || (is_nan(j) && !is_nan(i));
  };
  for (int64_t row = 0; row * size < x.elements(); ++row) {
    Shape order(size);
    for (int64_t k = 0; k < size; ++k) order[k] = (row / inner * size + k) * inner + row % inner;
    std::sort(order.begin(), order.end(), [&](int64_t i, int64_t j) {
      if (less(i, j) == less(j, i)) return i < j;
      return less(i, j) != descending;
    });
    for (int64_t k = 0; k < size; ++k) out.set_bits(order[k], k);
  }
  return out;
}

// sums[j] = fma(a, b[j], sums[j]). Real models spend their time here, so it uses the CPU's own
// fused multiply-add where there is one.
#if defined(__x86_64__)
[[gnu::target_clones("fma", "default")]]
#endif
void AccumulateRow(float a, const float* b, float* sums, int64_t count) {
  for (int64_t j = 0; j < count; ++j) sums[j] = std::fma(a, b[j], sums[j]);
}

Tensor MultiplyMatrices(const Node& node, const Tensors& in) {
  Tensor out(node.type());
  if (out.elements() == 0) return out;
  const DType dtype = out.dtype();
  const int64_t m = in[0].shape().end()[-2], k = in[0].shape().back(), n = out.shape().back();
  const Shape batch(out.shape().begin(), out.shape().end() - 2);
  // For each matrix of the result, which of an operand's matrices it takes.
  const auto matrices = [&](const Tensor& x) {
    const Shape own(x.shape().begin(), x.shape().end() - 2);
    return BroadcastTo(Tensor::OfInts({DType::kI64, own}, AxisRange(0, NumElements(own))), batch);
  };
  const Tensor of_a = matrices(in[0]), of_b = matrices(in[1]);
  if (const Attr* unit = node.attrs.Find("unit")) {
    for (int64_t i = 0; i < of_a.elements(); ++i) {
      MultiplyOnUnit(MatrixUnitNamed(unit->text),
                     {in[0].dtype(), m, k, n, in[0].data<uint16_t>() + of_a.AsInt(i) * m * k,
                      in[1].data<uint16_t>() + of_b.AsInt(i) * k * n},
                     out.mutable_data<float>() + i * m * n);
    }
    return out;
  }
  for (int64_t row = 0; row < out.elements() / n; ++row) {
    for (int64_t p = 0; p < k; ++p) {
      const int64_t a = (of_a.AsInt(row / m) * m + row % m) * k + p,
                    b = (of_b.AsInt(row / m) * k + p) * n;
      if (dtype == DType::kF32) {
        AccumulateRow(in[0].data<float>()[a], in[1].data<float>() + b,
                      out.mutable_data<float>() + row * n, n);
        continue;
      }
      for (int64_t j = 0; j < n; ++j) {
        const Bits x = in[0].bits(a), y = in[1].bits(b + j), sum = out.bits(row * n + j);
        out.set_bits(row * n + j,
                     IsFloat(dtype) ? ApplyScalar(ScalarOp::kFma, dtype, x, y, sum) : x * y + sum);
      }
    }
  }
  return out;
}

}  // namespace

Tensor BroadcastTo(const Tensor& x, const Shape& shape) {
  if (x.elements() == NumElements(shape)) return x.Reshaped(shape);
  Shape strides = DenseStrides(x.shape());
  for (size_t i = 0; i < strides.size(); ++i) {
    if (x.shape()[i] == 1) strides[i] = 0;
  }
  strides.insert(strides.begin(), shape.size() - strides.size(), 0);
  return x.ReadStrided(shape, strides);
}

Tensor WriteThroughView(const Node& view, const Tensor& base, const Tensor& values) {
  if (view.kind() == OpKind::kReshape) return values.Reshaped(base.shape());
  const Layout layout = LayoutOf(view, base.shape());
  Tensor result = base.Clone();
  result.WriteStrided(values, layout.strides, layout.offset);
  return result;
}

Tensor EvaluatePrimitive(const Node& node, const Tensors& in) {
  const TensorType& type = node.type();
  switch (node.kind()) {
    case OpKind::kConstant:
      return node.data;
    case OpKind::kIota:
      return Tensor::OfInts(type, AxisRange(0, type.elements()));
    case OpKind::kRand:
      return Rand(node, in[0]);
    case OpKind::kPointwise:
      return Pointwise(node, in);
    case OpKind::kBackward:
    case OpKind::kReshape:
      return in[0].Reshaped(type.shape);
    case OpKind::kExpand:
      return BroadcastTo(in[0], type.shape);
    case OpKind::kPermute:
    case OpKind::kSlice:
    case OpKind::kFlip:
    case OpKind::kUnfold: {
      const Layout layout = LayoutOf(node, in[0].shape());
      return in[0].ReadStrided(type.shape, layout.strides, layout.offset);
    }
    case OpKind::kSliceUpdate:
      return WriteThroughView(node, in[0], in[1]);
    case OpKind::kPad:
      return Pad(node, in[0], in[1].bits(0));
    case OpKind::kConcat:
      return Concat(node, in);
    case OpKind::kGather:
      return GatherElements(node, in);
    case OpKind::kScatter:
      return ScatterElements(node, in);
    case OpKind::kReduce:
      return ReduceAxes(node, in[0]);
    case OpKind::kScan:
      return Scan(node, in[0]);
    case OpKind::kRank:
      return SortRank(node, in[0]);
    default:
      LS_CHECK(node.kind() == OpKind::kMatmul);
      return MultiplyMatrices(node, in);
  }
}

}  // namespace lockstep
