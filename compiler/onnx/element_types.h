// ONNX's codes for element types: TensorProto.DataType.

#ifndef LOCKSTEP_COMPILER_ONNX_ELEMENT_TYPES_H_
#define LOCKSTEP_COMPILER_ONNX_ELEMENT_TYPES_H_

#include <cstdint>
#include <optional>
#include <string>

#include "compiler/ir/type.h"

namespace lockstep::onnx {

// Empty for the types that Lockstep lacks.
std::optional<DType> DTypeOfCode(int64_t code);
int CodeOf(DType dtype);
// ONNX's own name for an element type, such as "FLOAT".
std::string NameOfCode(int64_t code);

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_ELEMENT_TYPES_H_
