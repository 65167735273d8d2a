#include "compiler/ir/type.h"

#include <algorithm>

namespace lockstep {

const char* NameOf(DType t) {
  static constexpr const char* kNames[] = {"bool", "i8",  "i16", "i32",  "i64", "u8", "u16",
                                           "u32",  "u64", "f16", "bf16", "f32", "f64"};
  return kNames[static_cast<int>(t)];
}

std::optional<DType> DTypeNamed(absl::string_view name) {
  for (DType t : kAllDTypes) {
    if (name == NameOf(t)) return t;
  }
  return std::nullopt;
}

int64_t SaturatingMul(int64_t a, int64_t b) {
  constexpr int64_t kCeiling = int64_t{1} << 58;
  int64_t product;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) == (b < 0) ? kCeiling : -kCeiling;
  return std::clamp(product, -kCeiling, kCeiling);
}

int64_t NumElements(const Shape& shape, size_t begin, size_t end) {
  int64_t count = 1;
  for (size_t i = begin; i < std::min(end, shape.size()); ++i)
    count = SaturatingMul(count, shape[i]);
  return count;
}

Shape DenseStrides(const Shape& shape) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    strides[i] = stride;
    stride = SaturatingMul(stride, std::max<int64_t>(shape[i], 1));
  }
  return strides;
}

int64_t StorageElements(const Shape& shape, const Shape& strides) {
  if (NumElements(shape) == 0) return 0;
  int64_t last = 0;
  for (size_t i = 0; i < shape.size(); ++i) last += SaturatingMul(shape[i] - 1, strides[i]);
  return last + 1;
}

std::optional<Shape> Broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return Broadcast(b, a);
  Shape shape = a;
  for (size_t i = 0; i < b.size(); ++i) {
    int64_t& dim = shape[a.size() - b.size() + i];
    if (dim == 1) dim = b[i];
    if (b[i] != 1 && b[i] != dim) return std::nullopt;
  }
  return shape;
}

std::string ToString(const Shape& shape) {
  std::string text = "[";
  for (size_t i = 0; i < shape.size(); ++i) absl::StrAppend(&text, i ? "," : "", shape[i]);
  return text + "]";
}

std::string ToString(const TensorType& type) { return NameOf(type.dtype) + ToString(type.shape); }

absl::Status CheckLimits(const TensorType& type) {
  if (type.rank() > kMaxRank)
    return PastLimit(absl::StrCat("rank ", type.rank(), " is past the limit of ", kMaxRank));
  int64_t bytes = ByteSize(type.dtype);
  for (int64_t dim : type.shape) {
    if (dim < 0) return Invalid(ToString(type), " has a negative dimension");
    bytes = SaturatingMul(bytes, std::max<int64_t>(dim, 1));
  }
  if (bytes > kMaxTensorBytes) {
    return PastLimit(absl::StrCat(ToString(type), " is past the limit of ", kMaxTensorBytes,
                                  " bytes for a tensor"));
  }
  return absl::OkStatus();
}

}  // namespace lockstep
