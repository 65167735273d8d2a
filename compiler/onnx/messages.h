// The names of ONNX's generated protobuf classes, for headers that only pass them on. Their
// definitions take long to compile, and come with model.h.

#ifndef LOCKSTEP_COMPILER_ONNX_MESSAGES_H_
#define LOCKSTEP_COMPILER_ONNX_MESSAGES_H_

#include <cstdint>
#include <map>
#include <string>

namespace onnx {

class AttributeProto;
class FunctionProto;
class GraphProto;
class ModelProto;
class NodeProto;
class TensorProto;
class ValueInfoProto;

}  // namespace onnx

namespace lockstep::onnx {

using ::onnx::AttributeProto;
using ::onnx::FunctionProto;
using ::onnx::GraphProto;
using ::onnx::ModelProto;
using ::onnx::NodeProto;
using ::onnx::TensorProto;
using ::onnx::ValueInfoProto;

// The version of each domain.
using Opsets = std::map<std::string, int64_t>;

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_MESSAGES_H_
