#include "compiler/ir/tensor.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>

namespace lockstep {
namespace {

Bits Mask(DType dtype) { return ~Bits{0} >> (64 - 8 * ByteSize(dtype)); }

// The 16-bit formats differ only in these two numbers.
struct HalfFormat {
  int fraction_bits;
  int bias;

  Bits infinity() const { return static_cast<Bits>(2 * bias + 1) << fraction_bits; }
};

HalfFormat FormatOf(DType dtype) {
  return dtype == DType::kF16 ? HalfFormat{10, 15} : HalfFormat{7, 127};
}

Bits EncodeHalf(HalfFormat format, double value) {
  if (std::isnan(value)) return format.infinity() | Bits{1} << (format.fraction_bits - 1);
  const Bits sign = std::signbit(value) ? 0x8000 : 0;
  if (value == 0) return sign;
  if (std::isinf(value)) return sign | format.infinity();
  const int exponent = std::max(std::ilogb(value), 1 - format.bias);
  const auto units = static_cast<Bits>(
      std::nearbyint(std::ldexp(std::fabs(value), format.fraction_bits - exponent)));
  // The implicit bit of `units` carries into the exponent field.
  const Bits magnitude =
      (static_cast<Bits>(exponent + format.bias - 1) << format.fraction_bits) + units;
  return sign | std::min(magnitude, format.infinity());
}

double DecodeHalf(HalfFormat format, Bits bits) {
  const Bits magnitude = bits & 0x7fff;
  if (magnitude > format.infinity()) return std::numeric_limits<double>::quiet_NaN();
  const int field = std::max(static_cast<int>(magnitude >> format.fraction_bits), 1);
  const Bits units = magnitude - (static_cast<Bits>(field - 1) << format.fraction_bits);
  const double value =
      magnitude == format.infinity()
          ? std::numeric_limits<double>::infinity()
          : std::ldexp(static_cast<double>(units), field - format.bias - format.fraction_bits);
  return bits & 0x8000 ? -value : value;
}

template <typename... Arguments>
std::string ToChars(Arguments... arguments) {
  char text[40];
  return {text, std::to_chars(text, text + sizeof text, arguments...).ptr};
}

// Calls visit(dense position, strided position) for each element, a row at a time.
template <typename Visit>
void WalkStrided(const Shape& shape, const Shape& strides, int64_t offset, Visit visit) {
  const int64_t count = NumElements(shape);
  const int64_t row = shape.empty() ? 1 : shape.back();
  const int64_t step = shape.empty() ? 0 : strides.back();
  Shape position(shape.size());
  for (int64_t dense = 0; dense < count; dense += row) {
    for (int64_t i = 0; i < row; ++i) visit(dense + i, offset + i * step);
    for (int axis = static_cast<int>(shape.size()) - 2; axis >= 0; --axis) {
      offset += strides[axis];
      if (++position[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      position[axis] = 0;
    }
  }
}

template <typename Visit>
auto WithWord(DType dtype, Visit visit) {
  switch (ByteSize(dtype)) {
    case 1:
      return visit(uint8_t{});
    case 2:
      return visit(uint16_t{});
    case 4:
      return visit(uint32_t{});
    default:
      return visit(uint64_t{});
  }
}

}  // namespace

Bits BitsFromDouble(DType dtype, double value) {
  if (dtype == DType::kF64) return std::bit_cast<Bits>(value);
  if (dtype == DType::kF32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (IsHalf(dtype)) return EncodeHalf(FormatOf(dtype), static_cast<float>(value));
  if (dtype == DType::kBool) return value != 0;
  if (std::isnan(value)) return 0;
  if (value <= BitsToDouble(dtype, LowestBits(dtype))) return LowestBits(dtype);
  if (value >= BitsToDouble(dtype, HighestBits(dtype))) return HighestBits(dtype);
  return IsSigned(dtype) ? static_cast<int64_t>(value) & Mask(dtype) : static_cast<Bits>(value);
}

Bits BitsFromInt(DType dtype, int64_t value) {
  if (dtype == DType::kF64) return BitsFromDouble(dtype, static_cast<double>(value));
  if (IsFloat(dtype)) return BitsFromDouble(dtype, static_cast<float>(value));
  return dtype == DType::kBool ? value != 0 : value & Mask(dtype);
}

double BitsToDouble(DType dtype, Bits bits) {
  if (dtype == DType::kF64) return std::bit_cast<double>(bits);
  if (dtype == DType::kF32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (IsHalf(dtype)) return DecodeHalf(FormatOf(dtype), bits);
  return IsSigned(dtype) ? static_cast<double>(BitsToInt(dtype, bits)) : static_cast<double>(bits);
}

int64_t BitsToInt(DType dtype, Bits bits) {
  const int spare = IsSigned(dtype) ? 64 - 8 * ByteSize(dtype) : 0;
  return static_cast<int64_t>(bits << spare) >> spare;
}

Bits LowestBits(DType dtype) {
  if (IsFloat(dtype)) return BitsFromDouble(dtype, -std::numeric_limits<double>::infinity());
  return IsSigned(dtype) ? Mask(dtype) / 2 + 1 : 0;
}

Bits HighestBits(DType dtype) {
  if (IsFloat(dtype)) return BitsFromDouble(dtype, std::numeric_limits<double>::infinity());
  return dtype == DType::kBool ? 1 : IsSigned(dtype) ? Mask(dtype) / 2 : Mask(dtype);
}

bool SameValue(DType dtype, Bits a, Bits b) {
  return a == b || (IsFloat(dtype) && std::isnan(BitsToDouble(dtype, a)) &&
                    std::isnan(BitsToDouble(dtype, b)));
}

std::string FormatValue(DType dtype, Bits bits) {
  if (dtype == DType::kBool) return bits ? "true" : "false";
  if (IsUnsigned(dtype)) return ToChars(bits);
  if (IsSigned(dtype)) return ToChars(BitsToInt(dtype, bits));
  const double value = BitsToDouble(dtype, bits);
  if (std::isnan(value)) return "nan";
  if (dtype == DType::kF64) return ToChars(value);
  for (int digits = 1; IsHalf(dtype) && digits <= 5; ++digits) {
    const std::string text = ToChars(value, std::chars_format::scientific, digits - 1);
    double rounded = 0;
    std::from_chars(text.data(), text.data() + text.size(), rounded);
    if (BitsFromDouble(dtype, rounded) == bits) return ToChars(rounded);
  }
  return ToChars(static_cast<float>(value));
}

absl::Status CheckFitsInMemory(int64_t bytes) {
  if (bytes < (1 << 26)) return absl::OkStatus();
  const int64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (bytes <= installed / 4 * 3) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "this needs ", bytes >> 20, " MiB of memory, and the machine has ", installed >> 20));
}

Tensor::Tensor(TensorType type)
    : type_(std::move(type)),
      elements_(type_.elements()),
      data_(std::calloc(std::max<int64_t>(bytes(), 1), 1), std::free) {
  LS_CHECK(data_ != nullptr);
}

Tensor Tensor::Filled(TensorType type, Bits bits) {
  Tensor tensor(std::move(type));
  for (int64_t i = 0; bits != 0 && i < tensor.elements(); ++i) tensor.set_bits(i, bits);
  return tensor;
}

Tensor Tensor::OfDoubles(TensorType type, const std::vector<double>& values) {
  Tensor tensor(std::move(type));
  LS_CHECK(tensor.elements() == std::ssize(values));
  for (size_t i = 0; i < values.size(); ++i)
    tensor.set_bits(i, BitsFromDouble(tensor.dtype(), values[i]));
  return tensor;
}

Tensor Tensor::OfInts(TensorType type, const std::vector<int64_t>& values) {
  Tensor tensor(std::move(type));
  LS_CHECK(tensor.elements() == std::ssize(values));
  for (size_t i = 0; i < values.size(); ++i)
    tensor.set_bits(i, BitsFromInt(tensor.dtype(), values[i]));
  return tensor;
}

Bits Tensor::bits(int64_t i) const {
  return WithWord(dtype(), [&]<typename Word>(Word) -> Bits {
    Word word;
    std::memcpy(&word, data<Word>() + i, sizeof word);
    return word;
  });
}

void Tensor::set_bits(int64_t i, Bits bits) {
  WithWord(dtype(), [&]<typename Word>(Word word) {
    word = static_cast<Word>(bits);
    std::memcpy(mutable_data<Word>() + i, &word, sizeof word);
  });
}

Tensor Tensor::Reshaped(Shape shape) const {
  LS_CHECK(NumElements(shape) == elements_);
  Tensor tensor = *this;
  tensor.type_.shape = std::move(shape);
  return tensor;
}

Tensor Tensor::Clone() const {
  Tensor tensor(type_);
  std::memcpy(tensor.mutable_data(), data(), bytes());
  return tensor;
}

Tensor Tensor::ReadStrided(const Shape& shape, const Shape& strides, int64_t offset) const {
  Tensor result({dtype(), shape});
  WithWord(dtype(), [&]<typename Word>(Word) {
    WalkStrided(shape, strides, offset,
                [to = result.mutable_data<Word>(), from = data<Word>()](int64_t dense, int64_t at) {
                  std::memcpy(to + dense, from + at, sizeof(Word));
                });
  });
  return result;
}

void Tensor::WriteStrided(const Tensor& values, const Shape& strides, int64_t offset) {
  WithWord(dtype(), [&]<typename Word>(Word) {
    WalkStrided(values.shape(), strides, offset,
                [to = mutable_data<Word>(), from = values.data<Word>()](int64_t dense, int64_t at) {
                  std::memcpy(to + at, from + dense, sizeof(Word));
                });
  });
}

bool Identical(const Tensor& a, const Tensor& b) {
  if (a.type() != b.type()) return false;
  if (a.raw() == b.raw()) return true;
  for (int64_t i = 0; i < a.elements(); ++i) {
    if (!SameValue(a.dtype(), a.bits(i), b.bits(i))) return false;
  }
  return true;
}

}  // namespace lockstep
