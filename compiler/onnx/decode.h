// Parses ONNX files, checks them against Lockstep's limits, and gives them one form:
//
// - Tensors hold their data, and as much of it as their types ask for. None refers to a file.
// - An attribute has a type, and no value of another type. A reference has no value.
// - ONNX's own domain is "", and a dimension has a size only if that is fixed.
// - Graphs, nodes and functions have no documentation, metadata or unknown fields.

#ifndef LOCKSTEP_COMPILER_ONNX_DECODE_H_
#define LOCKSTEP_COMPILER_ONNX_DECODE_H_

#include <optional>
#include <string>

#include "compiler/onnx/model.h"

namespace lockstep::onnx {

inline constexpr size_t kMaxNameBytes = 4096;

// Reads external data from `folder`, and refuses it without one.
absl::StatusOr<ModelProto> DecodeModel(absl::string_view bytes,
                                       const std::optional<std::string>& folder = std::nullopt);
absl::StatusOr<TensorProto> DecodeTensor(absl::string_view bytes);

// Of a tensor from one of those. It has no value if Lockstep lacks the element type.
Tensor ValueOf(const TensorProto& tensor);

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_DECODE_H_
