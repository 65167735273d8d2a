// A dense, row-major array in host memory. Copies share their elements, so a tensor is written only
// by the code that made it.

#ifndef LOCKSTEP_COMPILER_IR_TENSOR_H_
#define LOCKSTEP_COMPILER_IR_TENSOR_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "compiler/ir/type.h"

namespace lockstep {

// One element's bit pattern, zero-extended. A bool is 0 or 1.
using Bits = uint64_t;

// Floats round to nearest even, f16 and bf16 by way of f32. Integers saturate, and NaN gives 0.
Bits BitsFromDouble(DType dtype, double value);
// Integers wrap.
Bits BitsFromInt(DType dtype, int64_t value);
double BitsToDouble(DType dtype, Bits bits);
// For integer types and bool. A u64 past the range of i64 wraps.
int64_t BitsToInt(DType dtype, Bits bits);
// The ends of a type's order: infinities for floats.
Bits LowestBits(DType dtype);
Bits HighestBits(DType dtype);
// Equal bits, or both NaN.
bool SameValue(DType dtype, Bits a, Bits b);
// The shortest text that reads back as the same value.
std::string FormatValue(DType dtype, Bits bits);

// An error if this machine's memory cannot hold `bytes`. Ask before making a tensor whose size
// comes from a file.
absl::Status CheckFitsInMemory(int64_t bytes);

class Tensor {
 public:
  // No tensor, as distinct from one with no elements.
  Tensor() = default;
  // All zero bits.
  explicit Tensor(TensorType type);

  static Tensor Filled(TensorType type, Bits bits);
  static Tensor OfDoubles(TensorType type, const std::vector<double>& values);
  static Tensor OfInts(TensorType type, const std::vector<int64_t>& values);

  bool has_value() const { return data_ != nullptr; }
  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int64_t elements() const { return elements_; }
  int64_t bytes() const { return elements_ * ByteSize(dtype()); }

  template <typename T = char>
  const T* data() const {
    return static_cast<const T*>(data_.get());
  }
  template <typename T = char>
  T* mutable_data() {
    return static_cast<T*>(data_.get());
  }
  absl::string_view raw() const { return {data(), static_cast<size_t>(bytes())}; }

  Bits bits(int64_t i) const;
  void set_bits(int64_t i, Bits bits);
  double AsDouble(int64_t i) const { return BitsToDouble(dtype(), bits(i)); }
  int64_t AsInt(int64_t i) const { return BitsToInt(dtype(), bits(i)); }

  // The same elements, shared, under a shape of the same size.
  Tensor Reshaped(Shape shape) const;
  Tensor Clone() const;

  // The dense tensor whose element at (i, j, ...) is this one's at offset + i*strides[0] + ...
  Tensor ReadStrided(const Shape& shape, const Shape& strides, int64_t offset = 0) const;
  // The reverse: writes each element of `values` to that place in this tensor.
  void WriteStrided(const Tensor& values, const Shape& strides, int64_t offset = 0);

 private:
  TensorType type_;
  int64_t elements_ = 0;
  std::shared_ptr<void> data_;
};

// The same type, and SameValue at every element.
bool Identical(const Tensor& a, const Tensor& b);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_IR_TENSOR_H_
