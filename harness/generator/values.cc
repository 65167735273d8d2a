#include "harness/generator/values.h"

#include <bit>
#include <limits>

namespace lockstep {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Bits SignBit(DType dtype) { return Bits{1} << (8 * ByteSize(dtype) - 1); }

Bits FloatEdge(Choices& c, DType dtype) {
  if (!c.OneIn(2)) {
    return BitsFromDouble(dtype, c.Pick({0.0, -0.0, -0.0, kNan, kNan, kInfinity, -kInfinity}));
  }
  const Bits sign = c.OneIn(3) ? SignBit(dtype) : 0;
  if (c.OneIn(2)) {
    const Bits least_normal = Bits{1} << (Precision(dtype) - 1), one = BitsFromDouble(dtype, 1);
    return sign | c.Pick<Bits>({1, least_normal - 1, least_normal, one - 1, one + 1,
                                HighestBits(dtype) - 1});
  }
  // Ties of rounding, the ends of exp's range in each dtype, and the ends of other dtypes.
  return sign | BitsFromDouble(dtype, c.Pick<double>({1, 0.5, 1.5, 2.5, 12, 89, 104, 710, 128,
                                                      255.5, 65520, 0x1p31, 0x1p32, 0x1p63}));
}

Bits IntegerEdge(Choices& c, DType dtype) {
  if (c.OneIn(2)) {
    return c.Pick(
        {LowestBits(dtype), HighestBits(dtype), LowestBits(dtype) + 1, BitsFromInt(dtype, -1)});
  }
  const int width = 8 * ByteSize(dtype);
  return BitsFromInt(dtype,
                     c.Pick<int64_t>({0, 1, -1, width - 1, width, 128, 257, 2049, (1 << 24) + 1,
                                      int64_t{1} << 31, (int64_t{1} << 53) + 1}));
}

double PowerOfTwo(int64_t exponent) { return std::bit_cast<double>((exponent + 1023) << 52); }

double FloatElement(Choices& c, DType dtype, Fill fill) {
  const double unit = UnitInterval(c);
  switch (fill) {
    case Fill::kTies:
      return static_cast<double>(c.Between(-2, 3));
    case Fill::kPositive:
      return unit * 4 + 0.125;
    case Fill::kNegative:
      return unit * -4 - 0.125;
    case Fill::kNearOne:
      return unit / 4 + 0.875;
    case Fill::kWide:
      return (unit * 4 - 2) *
             PowerOfTwo(dtype == DType::kF16 ? c.Between(-8, 6) : c.Between(-12, 12));
    default:
      return unit * 4 - 2;
  }
}

int64_t IntegerElement(Choices& c, DType dtype, Fill fill) {
  switch (fill) {
    case Fill::kTies:
      return c.Below(5) - (IsSigned(dtype) ? 2 : 0);
    case Fill::kPositive:
      return c.Between(1, 100);
    case Fill::kNegative:
      return -c.Between(1, 100);
    case Fill::kNearOne:
      return c.Below(4) * 2 - 1;  // Odd, so that no product wraps to zero.
    case Fill::kWide:
      return static_cast<int64_t>(c.Word());
    default:
      return c.Below(41) - (IsSigned(dtype) ? 20 : 0);
  }
}

Bits Element(Choices& c, DType dtype, Fill fill) {
  if (dtype == DType::kBool) {
    if (fill == Fill::kPositive) return !c.OneIn(8);
    return c.OneIn(fill == Fill::kNegative ? 8 : 2);
  }
  if (fill == Fill::kEdges && c.OneIn(2)) return EdgeValue(c, dtype);
  return IsFloat(dtype) ? BitsFromDouble(dtype, FloatElement(c, dtype, fill))
                        : BitsFromInt(dtype, IntegerElement(c, dtype, fill));
}

}  // namespace

Bits EdgeValue(Choices& choices, DType dtype) {
  if (dtype == DType::kBool) return choices.Below(2);
  return IsFloat(dtype) ? FloatEdge(choices, dtype) : IntegerEdge(choices, dtype);
}

Bits PlainValue(Choices& choices, DType dtype) {
  if (dtype == DType::kBool) return choices.Below(2);
  if (IsFloat(dtype))
    return BitsFromDouble(
        dtype, choices.Pick<double>({2, 1, 0, -0.0, -1, 0.5, 3, 0.1, -2.5, 7, 0.25, 1.7}));
  return BitsFromInt(dtype, choices.Pick({2, 1, 0, -1, 3, 4, -3, 7, 8, 10}));
}

double UnitInterval(Choices& choices) {
  return static_cast<double>(choices.Word() >> 11) * 0x1p-53;
}

Tensor RandomTensor(Choices& choices, const TensorType& type, Fill fill) {
  Choices bulk = choices.Fork();
  Tensor tensor(type);
  for (int64_t i = 0; i < tensor.elements(); ++i)
    tensor.set_bits(i, Element(bulk, type.dtype, fill));
  if (tensor.elements() == 0) return tensor;
  if (fill == Fill::kOneNan)
    tensor.set_bits(bulk.Below(tensor.elements()), BitsFromDouble(type.dtype, kNan));
  for (int64_t left = fill == Fill::kSprinkled ? bulk.Between(1, 2) : 0; left > 0; --left) {
    const int64_t position = bulk.Below(tensor.elements());
    tensor.set_bits(position, EdgeValue(bulk, type.dtype));
  }
  return tensor;
}

Tensor RandomIndices(Choices& choices, const TensorType& type, int64_t size) {
  const bool negative = choices.OneIn(2), stray = choices.OneIn(4);
  Choices bulk = choices.Fork();
  Tensor tensor(type);
  for (int64_t i = 0; i < tensor.elements(); ++i) {
    int64_t index = bulk.Between(negative ? -size : 0, size - 1);
    if (stray && bulk.OneIn(5)) {
      const int64_t edge = BitsToInt(type.dtype, EdgeValue(bulk, type.dtype));
      index = bulk.Pick({size, -size - 1, edge, (int64_t{1} << 32) + index});
    }
    tensor.set_bits(i, BitsFromInt(type.dtype, index));
  }
  return tensor;
}

Tensor ValidIndices(Choices& choices, const TensorType& type, int64_t size, bool negative,
                    int apart) {
  Choices bulk = choices.Fork();
  Shape order(size);
  for (int64_t i = 0; i < size; ++i) {
    order[i] = i;
    std::swap(order[i], order[bulk.Below(i + 1)]);
  }
  Tensor tensor(type);
  const int64_t inner = NumElements(type.shape, apart + 1);
  for (int64_t i = 0; i < tensor.elements(); ++i) {
    const int64_t index = apart < 0 ? bulk.Below(size) : order[(i / inner + i % inner) % size];
    tensor.set_bits(i, BitsFromInt(type.dtype, negative && bulk.OneIn(2) ? index - size : index));
  }
  return tensor;
}

Health HealthOf(const Tensor& tensor) {
  const int64_t count = tensor.elements();
  if (count == 0) return Health::kDull;
  const bool is_float = IsFloat(tensor.dtype());
  const Bits first = tensor.bits(0), infinity = HighestBits(tensor.dtype());
  int64_t not_finite = 0, like_first = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Bits bits = tensor.bits(i);
    not_finite += is_float && (bits & infinity) == infinity;
    like_first += bits == first;
  }
  if (not_finite == count || (count > 1 && like_first == count)) return Health::kDull;
  return not_finite * 4 > count ? Health::kWorn : Health::kLively;
}

}  // namespace lockstep
