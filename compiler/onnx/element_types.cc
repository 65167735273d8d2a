#include "compiler/onnx/element_types.h"

#include "compiler/onnx/model.h"

namespace lockstep::onnx {
namespace {

// In the order of DType.
constexpr int kCodes[] = {9, 3, 5, 6, 7, 2, 4, 12, 13, 10, 16, 1, 11};

}  // namespace

std::optional<DType> DTypeOfCode(int64_t code) {
  for (DType dtype : kAllDTypes) {
    if (CodeOf(dtype) == code) return dtype;
  }
  return std::nullopt;
}

int CodeOf(DType dtype) { return kCodes[static_cast<int>(dtype)]; }

std::string NameOfCode(int64_t code) {
  const bool is_known =
      code == static_cast<int>(code) && TensorProto::DataType_IsValid(static_cast<int>(code));
  return is_known ? TensorProto::DataType_Name(static_cast<int>(code)) : absl::StrCat(code);
}

}  // namespace lockstep::onnx
