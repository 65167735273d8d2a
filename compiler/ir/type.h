// Element types, shapes, and the limits on both.

#ifndef LOCKSTEP_COMPILER_IR_TYPE_H_
#define LOCKSTEP_COMPILER_IR_TYPE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/base/status.h"

namespace lockstep {

enum class DType : uint8_t {
  kBool,
  kI8,
  kI16,
  kI32,
  kI64,
  kU8,
  kU16,
  kU32,
  kU64,
  kF16,
  kBF16,
  kF32,
  kF64
};

inline constexpr DType kAllDTypes[] = {
    DType::kBool, DType::kI8,  DType::kI16, DType::kI32,  DType::kI64, DType::kU8, DType::kU16,
    DType::kU32,  DType::kU64, DType::kF16, DType::kBF16, DType::kF32, DType::kF64};

constexpr bool IsFloat(DType t) { return t >= DType::kF16; }
constexpr bool IsHalf(DType t) { return t == DType::kF16 || t == DType::kBF16; }
constexpr bool IsSigned(DType t) { return t >= DType::kI8 && t <= DType::kI64; }
constexpr bool IsUnsigned(DType t) { return t >= DType::kU8 && t <= DType::kU64; }
constexpr bool IsInteger(DType t) { return IsSigned(t) || IsUnsigned(t); }

constexpr int ByteSize(DType t) {
  constexpr int kSizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  return kSizes[static_cast<int>(t)];
}

// The bits of precision of a float type, the implicit one included.
constexpr int Precision(DType t) {
  return t == DType::kF16 ? 11 : t == DType::kBF16 ? 8 : t == DType::kF32 ? 24 : 53;
}

const char* NameOf(DType t);
std::optional<DType> DTypeNamed(absl::string_view name);

using Shape = std::vector<int64_t>;

inline constexpr int kMaxRank = 16;
inline constexpr int64_t kMaxTensorBytes = int64_t{1} << 40;

// a * b, or a value past every limit when that overflows. The result is safe to add to.
int64_t SaturatingMul(int64_t a, int64_t b);

// The product of shape[begin, end). Saturates.
int64_t NumElements(const Shape& shape, size_t begin = 0, size_t end = SIZE_MAX);

// Row-major strides, in elements.
Shape DenseStrides(const Shape& shape);

// How many elements of storage a tensor with these non-negative strides spans.
int64_t StorageElements(const Shape& shape, const Shape& strides);

// NumPy's rule. Empty if the shapes do not fit together.
std::optional<Shape> Broadcast(const Shape& a, const Shape& b);

// "[2,3]".
std::string ToString(const Shape& shape);

struct TensorType {
  DType dtype = DType::kF32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t elements() const { return NumElements(shape); }
  int64_t bytes() const { return SaturatingMul(elements(), ByteSize(dtype)); }
  bool operator==(const TensorType&) const = default;
};

// "f32[2,3]".
std::string ToString(const TensorType& type);

// Checks the limits above. Empty dimensions count as 1, so no product of dimensions overflows.
absl::Status CheckLimits(const TensorType& type);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_IR_TYPE_H_
