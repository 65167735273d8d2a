// From protobuf's messages to the structs of model.h.

#include <algorithm>
#include <bit>
#include <climits>
#include <cstring>

#include "absl/strings/numbers.h"
#include "compiler/base/names.h"
#include "compiler/ir/graph.h"
#include "compiler/onnx/external_data.h"
#include "compiler/onnx/model.h"
#include "compiler/onnx/onnx.pb.h"

namespace lockstep::onnx {
namespace {

namespace pb = ::onnx;

static_assert(std::endian::native == std::endian::little, "raw_data is little-endian");

absl::Status Parse(absl::string_view bytes, const char* what,
                   google::protobuf::MessageLite& message) {
  if (bytes.empty()) return Invalid("not an ONNX ", what, ": it is empty");
  if (bytes.size() > INT_MAX) return Invalid("past protobuf's limit of 2 GiB");
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return Invalid("not an ONNX ", what,
                   ": it is truncated, damaged, nested too deeply or in another format");
  return absl::OkStatus();
}

absl::StatusOr<Tensor> FromRaw(const TensorType& type, const std::string& raw) {
  if (std::ssize(raw) != type.bytes())
    return Invalid(ToString(type), " needs ", type.bytes(), " bytes, but has ", raw.size());
  Tensor tensor(type);
  std::memcpy(tensor.mutable_data(), raw.data(), raw.size());
  for (int64_t i = 0; type.dtype == DType::kBool && i < tensor.elements(); ++i)
    tensor.set_bits(i, raw[i] != 0);
  return tensor;
}

template <typename Word, typename Field>
absl::StatusOr<Tensor> FromField(const TensorType& type, const Field& field) {
  if (field.size() != type.elements())
    return Invalid(ToString(type), " needs ", type.elements(), " values, but has ", field.size());
  Tensor tensor(type);
  for (int i = 0; i < field.size(); ++i)
    tensor.set_bits(i, type.dtype == DType::kBool ? field[i] != 0 : std::bit_cast<Word>(field[i]));
  return tensor;
}

absl::StatusOr<Tensor> ValueOf(const pb::TensorProto& proto, DType dtype) {
  if (proto.dims_size() > kMaxRank)
    return Invalid("rank ", proto.dims_size(), " is past the limit of ", kMaxRank);
  const TensorType type = {dtype, {proto.dims().begin(), proto.dims().end()}};
  LS_RETURN_IF_ERROR(CheckLimits(type));
  if (proto.has_raw_data()) return FromRaw(type, proto.raw_data());
  switch (dtype) {
    case DType::kF32:
      return FromField<uint32_t>(type, proto.float_data());
    case DType::kF64:
      return FromField<uint64_t>(type, proto.double_data());
    case DType::kI64:
      return FromField<uint64_t>(type, proto.int64_data());
    case DType::kU32:
    case DType::kU64:
      return FromField<uint64_t>(type, proto.uint64_data());
    default:
      return FromField<uint32_t>(type, proto.int32_data());
  }
}

// The first files did not record the type of an attribute.
Attribute::Kind KindOf(const pb::AttributeProto& proto) {
  using enum Attribute::Kind;
  if (proto.type() > pb::AttributeProto::STRINGS) return kOther;
  if (proto.type() != pb::AttributeProto::UNDEFINED)
    return static_cast<Attribute::Kind>(proto.type());
  if (proto.has_f()) return kFloat;
  if (proto.has_i()) return kInt;
  if (proto.has_s()) return kText;
  if (proto.has_t()) return kTensor;
  if (proto.has_g()) return kGraph;
  if (!proto.floats().empty()) return kFloats;
  return proto.strings().empty() ? kInts : kTexts;
}

// The first error sticks. Tensors are taken out of the messages, so that weights are held once.
class Decoder {
 public:
  explicit Decoder(const std::optional<std::string>& folder) : external_(folder) {}

  const absl::Status& status() const { return status_; }

  Model TakeModel(pb::ModelProto& proto) {
    Model model = {.graph = TakeGraph(*proto.mutable_graph()),
                   .opsets = OpsetsOf(proto),
                   .ir_version = proto.ir_version()};
    if (model.ir_version < 3) model.opsets.emplace("", 1);
    for (pb::FunctionProto& function : *proto.mutable_functions())
      model.functions.push_back(TakeFunction(function));
    return model;
  }

  StoredTensor TakeTensor(pb::TensorProto& proto) {
    StoredTensor tensor = {.name = Name(proto.name())};
    if (!status_.ok()) return tensor;
    const absl::Status status = Fill(proto, tensor);
    if (!status.ok()) status_ = Annotate(status, "tensor " + Quoted(tensor.name));
    std::string().swap(*proto.mutable_raw_data());
    return tensor;
  }

 private:
  absl::Status Fill(pb::TensorProto& proto, StoredTensor& tensor) {
    if (proto.data_type() <= 0) return Invalid("it has no element type");
    if (proto.has_segment()) return Unsupported("tensors in segments are not supported");
    if (proto.data_location() == pb::TensorProto::EXTERNAL) LS_RETURN_IF_ERROR(Embed(proto));
    if (const std::optional<DType> dtype = DTypeOfCode(proto.data_type())) {
      LS_ASSIGN_OR_RETURN(tensor.value, ValueOf(proto, *dtype));
    } else {
      tensor.code = proto.data_type();
      tensor.wire = proto.SerializeAsString();
    }
    return absl::OkStatus();
  }

  absl::Status Embed(pb::TensorProto& proto) {
    std::string location;
    int64_t offset = 0;
    std::optional<int64_t> length;
    for (const pb::StringStringEntryProto& entry : proto.external_data()) {
      if (entry.key() == "location") location = entry.value();
      if (entry.key() != "offset" && entry.key() != "length") continue;
      if (!absl::SimpleAtoi(entry.value(), entry.key() == "offset" ? &offset : &length.emplace()))
        return Invalid("the ", entry.key(), " of its external data is not a number");
    }
    LS_ASSIGN_OR_RETURN(*proto.mutable_raw_data(), external_.Read(location, offset, length));
    proto.clear_external_data();
    proto.clear_data_location();
    return absl::OkStatus();
  }

  // An attribute that is passed on unread must not send another runtime to a file.
  absl::Status EmbedAll(pb::AttributeProto& proto) {
    if (proto.has_g() || !proto.graphs().empty())
      return Unsupported("lists of graphs are not supported");
    std::vector<pb::TensorProto*> tensors;
    const auto add_sparse = [&](pb::SparseTensorProto& sparse) {
      if (sparse.has_values()) tensors.push_back(sparse.mutable_values());
      if (sparse.has_indices()) tensors.push_back(sparse.mutable_indices());
    };
    if (proto.has_t()) tensors.push_back(proto.mutable_t());
    for (pb::TensorProto& tensor : *proto.mutable_tensors()) tensors.push_back(&tensor);
    if (proto.has_sparse_tensor()) add_sparse(*proto.mutable_sparse_tensor());
    for (pb::SparseTensorProto& sparse : *proto.mutable_sparse_tensors()) add_sparse(sparse);
    for (pb::TensorProto* tensor : tensors) {
      if (tensor->data_location() == pb::TensorProto::EXTERNAL) LS_RETURN_IF_ERROR(Embed(*tensor));
    }
    return absl::OkStatus();
  }

  std::string Name(const std::string& name) {
    if (name.size() > kMaxNameBytes)
      status_.Update(Invalid("a name is past the limit of ", kMaxNameBytes, " bytes"));
    return name;
  }

  std::string Domain(const std::string& name) { return name == "ai.onnx" ? "" : Name(name); }

  template <typename Proto>
  Opsets OpsetsOf(const Proto& proto) {
    Opsets opsets;
    for (const pb::OperatorSetIdProto& opset : proto.opset_import())
      opsets[Domain(opset.domain())] = opset.version();
    return opsets;
  }

  Attribute TakeAttribute(pb::AttributeProto& proto) {
    using enum Attribute::Kind;
    Attribute attribute = {.name = Name(proto.name()),
                           .kind = KindOf(proto),
                           .reference = Name(proto.ref_attr_name())};
    const Attribute::Kind kind = attribute.kind;
    if (kind == kOther) {
      status_.Update(Annotate(EmbedAll(proto), "attribute " + Quoted(attribute.name)));
      attribute.wire = proto.SerializeAsString();
    }
    if (!attribute.reference.empty()) return attribute;
    if (kind == kFloat) attribute.floats = {proto.f()};
    if (kind == kInt) attribute.ints = {proto.i()};
    if (kind == kText) attribute.texts = {proto.s()};
    if (kind == kFloats) attribute.floats.assign(proto.floats().begin(), proto.floats().end());
    if (kind == kInts) attribute.ints.assign(proto.ints().begin(), proto.ints().end());
    if (kind == kTexts) attribute.texts.assign(proto.strings().begin(), proto.strings().end());
    if (kind == kTensor) attribute.tensor = TakeTensor(*proto.mutable_t());
    if (kind == kGraph)
      attribute.graph = std::make_shared<const GraphDef>(TakeGraph(*proto.mutable_g()));
    return attribute;
  }

  std::vector<NodeDef> TakeNodes(google::protobuf::RepeatedPtrField<pb::NodeProto>& protos) {
    if ((nodes_ += protos.size()) > kMaxNodes)
      status_.Update(Invalid("the model is past the limit of ", kMaxNodes, " nodes"));
    std::vector<NodeDef> nodes;
    for (pb::NodeProto& proto : protos) {
      if (!status_.ok()) break;
      NodeDef node = {.op = Name(proto.op_type()),
                      .domain = Domain(proto.domain()),
                      .overload = Name(proto.overload()),
                      .name = Name(proto.name())};
      for (const std::string& name : proto.input()) node.inputs.push_back(Name(name));
      for (const std::string& name : proto.output()) node.outputs.push_back(Name(name));
      for (pb::AttributeProto& attribute : *proto.mutable_attribute())
        node.attributes.push_back(TakeAttribute(attribute));
      nodes.push_back(std::move(node));
    }
    return nodes;
  }

  ValueInfo InfoOf(const pb::ValueInfoProto& proto) {
    const pb::TypeProto::Tensor& tensor = proto.type().tensor_type();
    ValueInfo info = {.name = Name(proto.name()), .code = tensor.elem_type()};
    if (!proto.type().has_tensor_type()) info.wire = proto.type().SerializeAsString();
    if (tensor.has_shape()) info.shape.emplace();
    for (const auto& dim : tensor.shape().dim())
      info.shape->push_back({dim.has_dim_value() ? dim.dim_value() : -1, Name(dim.dim_param())});
    return info;
  }

  GraphDef TakeGraph(pb::GraphProto& proto) {
    if (!proto.sparse_initializer().empty())
      status_.Update(Unsupported("sparse initializers are not supported"));
    GraphDef graph = {.nodes = TakeNodes(*proto.mutable_node())};
    for (const pb::ValueInfoProto& info : proto.input()) graph.inputs.push_back(InfoOf(info));
    for (const pb::ValueInfoProto& info : proto.output()) graph.outputs.push_back(InfoOf(info));
    for (const pb::ValueInfoProto& info : proto.value_info())
      graph.value_infos.push_back(InfoOf(info));
    for (pb::TensorProto& tensor : *proto.mutable_initializer())
      graph.initializers.push_back(TakeTensor(tensor));
    return graph;
  }

  FunctionDef TakeFunction(pb::FunctionProto& proto) {
    FunctionDef function = {.domain = Domain(proto.domain()),
                            .name = Name(proto.name()),
                            .overload = Name(proto.overload()),
                            .body = {.nodes = TakeNodes(*proto.mutable_node())},
                            .opsets = OpsetsOf(proto)};
    for (const std::string& name : proto.input()) function.body.inputs.push_back({Name(name)});
    for (const std::string& name : proto.output()) function.body.outputs.push_back({Name(name)});
    for (const std::string& name : proto.attribute()) function.attributes.push_back(Name(name));
    for (pb::AttributeProto& attribute : *proto.mutable_attribute_proto())
      function.defaults.push_back(TakeAttribute(attribute));
    return function;
  }

  ExternalData external_;
  absl::Status status_;
  int64_t nodes_ = 0;
};

}  // namespace

absl::StatusOr<Model> DecodeModel(absl::string_view bytes,
                                  const std::optional<std::string>& folder) {
  pb::ModelProto proto;
  LS_RETURN_IF_ERROR(Parse(bytes, "model", proto));
  if (!proto.has_graph()) return Invalid("not an ONNX model: it has no graph");
  Decoder decoder(folder);
  Model model = decoder.TakeModel(proto);
  LS_RETURN_IF_ERROR(decoder.status());
  return model;
}

absl::StatusOr<StoredTensor> DecodeTensor(absl::string_view bytes) {
  pb::TensorProto proto;
  LS_RETURN_IF_ERROR(Parse(bytes, "tensor", proto));
  Decoder decoder(std::nullopt);
  StoredTensor tensor = decoder.TakeTensor(proto);
  LS_RETURN_IF_ERROR(decoder.status());
  return tensor;
}

}  // namespace lockstep::onnx
