// Makes and reads the parts of ONNX's protobuf messages. Slow to compile: see messages.h.

#ifndef LOCKSTEP_COMPILER_ONNX_MODEL_H_
#define LOCKSTEP_COMPILER_ONNX_MODEL_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/ir/tensor.h"
#include "compiler/onnx/element_types.h"  // IWYU pragma: export
#include "compiler/onnx/messages.h"       // IWYU pragma: export
#include "compiler/onnx/onnx.pb.h"        // IWYU pragma: export

namespace lockstep::onnx {

inline constexpr int kNewestOpset = 27;
// ONNX wants a name for each graph.
inline constexpr char kGraphName[] = "graph";

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

AttributeProto IntAttribute(const std::string& name, int64_t value);
AttributeProto IntsAttribute(const std::string& name, const Shape& values);
AttributeProto FloatAttribute(const std::string& name, double value);
AttributeProto TextAttribute(const std::string& name, const std::string& value);
AttributeProto TensorAttribute(const std::string& name, TensorProto value);

// An empty name marks an optional input or output that is left out. ONNX's own ops have no domain.
NodeProto MakeNode(const std::string& op, const std::vector<std::string>& inputs = {},
                   const std::vector<std::string>& outputs = {},
                   std::vector<AttributeProto> attributes = {}, const std::string& domain = "");
TensorProto MakeTensor(const std::string& name, const Tensor& value);
ValueInfoProto MakeValueInfo(const std::string& name, const TensorType& type);

// The code of the element type, or 0 if the value is not declared to be a tensor.
inline int CodeOf(const ValueInfoProto& info) { return info.type().tensor_type().elem_type(); }

Opsets OpsetsOf(const Repeated<::onnx::OperatorSetIdProto>& imports);
void SetOpsets(const Opsets& opsets, Repeated<::onnx::OperatorSetIdProto>& imports);

// What tells functions apart. A node has the key of the function that it calls.
std::string FunctionKey(const FunctionProto& function);
std::string FunctionKey(const NodeProto& node);

// The node's name, or else that of its first output.
const std::string& LabelOf(const NodeProto& node);

// Names Lockstep as the producer. Fails past protobuf's limit of 2 GiB.
absl::StatusOr<std::string> EncodeModel(ModelProto model);

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_MODEL_H_
