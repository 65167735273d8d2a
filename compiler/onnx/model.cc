#include "compiler/onnx/model.h"

#include <climits>

namespace lockstep::onnx {
namespace {

AttributeProto Named(const std::string& name, AttributeProto::AttributeType type) {
  AttributeProto attribute;
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

std::string KeyOf(const std::string& domain, const std::string& name, const std::string& overload) {
  return absl::StrCat(domain, domain.empty() ? "" : "::", name, overload.empty() ? "" : ":",
                      overload);
}

}  // namespace

AttributeProto IntAttribute(const std::string& name, int64_t value) {
  AttributeProto attribute = Named(name, AttributeProto::INT);
  attribute.set_i(value);
  return attribute;
}

AttributeProto IntsAttribute(const std::string& name, const Shape& values) {
  AttributeProto attribute = Named(name, AttributeProto::INTS);
  for (int64_t value : values) attribute.add_ints(value);
  return attribute;
}

AttributeProto FloatAttribute(const std::string& name, double value) {
  AttributeProto attribute = Named(name, AttributeProto::FLOAT);
  attribute.set_f(static_cast<float>(value));
  return attribute;
}

AttributeProto TextAttribute(const std::string& name, const std::string& value) {
  AttributeProto attribute = Named(name, AttributeProto::STRING);
  attribute.set_s(value);
  return attribute;
}

AttributeProto TensorAttribute(const std::string& name, TensorProto value) {
  AttributeProto attribute = Named(name, AttributeProto::TENSOR);
  *attribute.mutable_t() = std::move(value);
  return attribute;
}

NodeProto MakeNode(const std::string& op, const std::vector<std::string>& inputs,
                   const std::vector<std::string>& outputs, std::vector<AttributeProto> attributes,
                   const std::string& domain) {
  NodeProto node;
  node.set_op_type(op);
  if (!domain.empty()) node.set_domain(domain);
  for (const std::string& name : inputs) node.add_input(name);
  for (const std::string& name : outputs) node.add_output(name);
  for (AttributeProto& attribute : attributes) *node.add_attribute() = std::move(attribute);
  return node;
}

TensorProto MakeTensor(const std::string& name, const Tensor& value) {
  TensorProto tensor;
  tensor.set_name(name);
  tensor.set_data_type(CodeOf(value.dtype()));
  for (int64_t size : value.shape()) tensor.add_dims(size);
  tensor.mutable_raw_data()->assign(value.data(), value.bytes());
  return tensor;
}

ValueInfoProto MakeValueInfo(const std::string& name, const TensorType& type) {
  ValueInfoProto info;
  info.set_name(name);
  ::onnx::TypeProto::Tensor& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(CodeOf(type.dtype));
  // A scalar has a shape too, with no dimensions.
  ::onnx::TensorShapeProto& shape = *tensor.mutable_shape();
  for (int64_t size : type.shape) shape.add_dim()->set_dim_value(size);
  return info;
}

Opsets OpsetsOf(const Repeated<::onnx::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const ::onnx::OperatorSetIdProto& opset : imports) opsets[opset.domain()] = opset.version();
  return opsets;
}

void SetOpsets(const Opsets& opsets, Repeated<::onnx::OperatorSetIdProto>& imports) {
  imports.Clear();
  for (const auto& [domain, version] : opsets) {
    ::onnx::OperatorSetIdProto& opset = *imports.Add();
    opset.set_domain(domain);
    opset.set_version(version);
  }
}

std::string FunctionKey(const FunctionProto& function) {
  return KeyOf(function.domain(), function.name(), function.overload());
}

std::string FunctionKey(const NodeProto& node) {
  return KeyOf(node.domain(), node.op_type(), node.overload());
}

const std::string& LabelOf(const NodeProto& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

absl::StatusOr<std::string> EncodeModel(ModelProto model) {
  model.set_producer_name("lockstep");
  model.mutable_graph()->set_name(kGraphName);
  const size_t size = model.ByteSizeLong();
  if (size > INT_MAX) return Unsupported("the model is past the limit of 2 GiB for one ONNX file");
  std::string bytes(size, '\0');
  model.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(bytes.data()));
  return bytes;
}

}  // namespace lockstep::onnx
