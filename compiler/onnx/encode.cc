// From the structs of model.h to protobuf's messages.

#include <climits>

#include "compiler/onnx/model.h"
#include "compiler/onnx/onnx.pb.h"

namespace lockstep::onnx {
namespace {

namespace pb = ::onnx;

void Put(const GraphDef& graph, pb::GraphProto& proto);

void Put(const StoredTensor& tensor, pb::TensorProto& proto) {
  if (tensor.value.has_value()) {
    proto.set_data_type(CodeOf(tensor.value.dtype()));
    for (int64_t size : tensor.value.shape()) proto.add_dims(size);
    proto.set_raw_data(tensor.value.data(), tensor.value.bytes());
  } else {
    LS_CHECK(proto.ParseFromString(tensor.wire));
  }
  proto.set_name(tensor.name);
}

void PutValue(const Attribute& attribute, pb::AttributeProto& proto) {
  switch (attribute.kind) {
    case Attribute::Kind::kFloat:
      return proto.set_f(attribute.floats[0]);
    case Attribute::Kind::kInt:
      return proto.set_i(attribute.ints[0]);
    case Attribute::Kind::kText:
      return proto.set_s(attribute.texts[0]);
    case Attribute::Kind::kTensor:
      return Put(attribute.tensor, *proto.mutable_t());
    case Attribute::Kind::kGraph:
      return Put(*attribute.graph, *proto.mutable_g());
    default:
      for (float value : attribute.floats) proto.add_floats(value);
      for (int64_t value : attribute.ints) proto.add_ints(value);
      for (const std::string& value : attribute.texts) proto.add_strings(value);
  }
}

void Put(const Attribute& attribute, pb::AttributeProto& proto) {
  if (attribute.kind == Attribute::Kind::kOther) {
    LS_CHECK(proto.ParseFromString(attribute.wire));
    return;
  }
  proto.set_name(attribute.name);
  proto.set_type(static_cast<pb::AttributeProto::AttributeType>(attribute.kind));
  if (attribute.reference.empty()) return PutValue(attribute, proto);
  proto.set_ref_attr_name(attribute.reference);
}

void Put(const NodeDef& node, pb::NodeProto& proto) {
  proto.set_op_type(node.op);
  if (!node.domain.empty()) proto.set_domain(node.domain);
  if (!node.overload.empty()) proto.set_overload(node.overload);
  if (!node.name.empty()) proto.set_name(node.name);
  for (const std::string& name : node.inputs) proto.add_input(name);
  for (const std::string& name : node.outputs) proto.add_output(name);
  for (const Attribute& attribute : node.attributes) Put(attribute, *proto.add_attribute());
}

void Put(const ValueInfo& info, pb::ValueInfoProto& proto) {
  proto.set_name(info.name);
  if (!info.wire.empty()) LS_CHECK(proto.mutable_type()->ParseFromString(info.wire));
  if (info.code == 0) return;
  pb::TypeProto::Tensor& tensor = *proto.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(info.code);
  if (!info.shape) return;
  pb::TensorShapeProto& shape = *tensor.mutable_shape();
  for (const Dimension& dimension : *info.shape) {
    pb::TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (!dimension.symbol.empty()) dim.set_dim_param(dimension.symbol);
    if (dimension.size >= 0) dim.set_dim_value(dimension.size);
  }
}

void Put(const GraphDef& graph, pb::GraphProto& proto) {
  proto.set_name("graph");
  for (const ValueInfo& info : graph.inputs) Put(info, *proto.add_input());
  for (const NodeDef& node : graph.nodes) Put(node, *proto.add_node());
  for (const ValueInfo& info : graph.outputs) Put(info, *proto.add_output());
  for (const StoredTensor& tensor : graph.initializers) Put(tensor, *proto.add_initializer());
  for (const ValueInfo& info : graph.value_infos) Put(info, *proto.add_value_info());
}

void Put(const Opsets& opsets, google::protobuf::RepeatedPtrField<pb::OperatorSetIdProto>& protos) {
  for (const auto& [domain, version] : opsets) {
    pb::OperatorSetIdProto& proto = *protos.Add();
    proto.set_domain(domain);
    proto.set_version(version);
  }
}

void Put(const FunctionDef& function, pb::FunctionProto& proto) {
  proto.set_domain(function.domain);
  proto.set_name(function.name);
  if (!function.overload.empty()) proto.set_overload(function.overload);
  for (const ValueInfo& info : function.body.inputs) proto.add_input(info.name);
  for (const ValueInfo& info : function.body.outputs) proto.add_output(info.name);
  for (const NodeDef& node : function.body.nodes) Put(node, *proto.add_node());
  for (const std::string& name : function.attributes) proto.add_attribute(name);
  for (const Attribute& attribute : function.defaults) Put(attribute, *proto.add_attribute_proto());
  Put(function.opsets, *proto.mutable_opset_import());
}

}  // namespace

absl::StatusOr<std::string> EncodeModel(const Model& model) {
  pb::ModelProto proto;
  proto.set_ir_version(model.ir_version);
  proto.set_producer_name("lockstep");
  Put(model.opsets, *proto.mutable_opset_import());
  Put(model.graph, *proto.mutable_graph());
  for (const FunctionDef& function : model.functions) Put(function, *proto.add_functions());
  if (proto.ByteSizeLong() > INT_MAX)
    return Unsupported("the model is past the limit of 2 GiB for one ONNX file");
  return proto.SerializeAsString();
}

}  // namespace lockstep::onnx
