#include "compiler/onnx/model.h"

#include <iterator>

namespace lockstep::onnx {
namespace {

// In the order of DType.
constexpr int kCodes[] = {9, 3, 5, 6, 7, 2, 4, 12, 13, 10, 16, 1, 11};

constexpr const char* kTypeNames[] = {
    "UNDEFINED",      "FLOAT",    "UINT8",        "INT8",           "UINT16",
    "INT16",          "INT32",    "INT64",        "STRING",         "BOOL",
    "FLOAT16",        "DOUBLE",   "UINT32",       "UINT64",         "COMPLEX64",
    "COMPLEX128",     "BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2",
    "FLOAT8E5M2FNUZ", "UINT4",    "INT4",         "FLOAT4E2M1",     "FLOAT8E8M0",
    "UINT2",          "INT2"};

}  // namespace

std::optional<DType> DTypeOfCode(int64_t code) {
  for (DType dtype : kAllDTypes) {
    if (CodeOf(dtype) == code) return dtype;
  }
  return std::nullopt;
}

int CodeOf(DType dtype) { return kCodes[static_cast<int>(dtype)]; }

std::string NameOfCode(int64_t code) {
  return code >= 0 && code < std::ssize(kTypeNames) ? kTypeNames[code] : absl::StrCat(code);
}

Attribute Attribute::Int(std::string name, int64_t value) {
  return {.name = std::move(name), .kind = Kind::kInt, .ints = {value}};
}

Attribute Attribute::Ints(std::string name, Shape values) {
  return {.name = std::move(name), .kind = Kind::kInts, .ints = std::move(values)};
}

Attribute Attribute::Float(std::string name, double value) {
  return {.name = std::move(name), .kind = Kind::kFloat, .floats = {static_cast<float>(value)}};
}

Attribute Attribute::Text(std::string name, std::string value) {
  return {.name = std::move(name), .kind = Kind::kText, .texts = {std::move(value)}};
}

Attribute Attribute::OfTensor(std::string name, Tensor value) {
  return {.name = std::move(name), .kind = Kind::kTensor, .tensor = {.value = std::move(value)}};
}

Attribute Attribute::OfGraph(std::string name, GraphDef value) {
  return {.name = std::move(name),
          .kind = Kind::kGraph,
          .graph = std::make_shared<const GraphDef>(std::move(value))};
}

ValueInfo ValueInfo::Of(std::string name, const TensorType& type) {
  std::vector<Dimension> shape;
  for (int64_t size : type.shape) shape.push_back({.size = size});
  return {.name = std::move(name), .code = CodeOf(type.dtype), .shape = std::move(shape)};
}

std::string FunctionKey(const FunctionDef& function) {
  return FunctionKey(
      NodeDef{.op = function.name, .domain = function.domain, .overload = function.overload});
}

std::string FunctionKey(const NodeDef& node) {
  return absl::StrCat(node.domain, node.domain.empty() ? "" : "::", node.op,
                      node.overload.empty() ? "" : ":", node.overload);
}

}  // namespace lockstep::onnx
