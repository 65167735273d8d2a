#include "compiler/onnx/decode.h"

#include <bit>
#include <climits>
#include <cstring>

#include "absl/strings/numbers.h"
#include "compiler/base/names.h"
#include "compiler/ir/graph.h"
#include "compiler/onnx/external_data.h"

namespace lockstep::onnx {
namespace {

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

// Calls `visit` with the list that holds the elements of a tensor without raw data.
template <typename Visit>
auto WithElements(const TensorProto& tensor, DType dtype, Visit visit) {
  switch (dtype) {
    case DType::kF32:
      return visit(tensor.float_data());
    case DType::kF64:
      return visit(tensor.double_data());
    case DType::kI64:
      return visit(tensor.int64_data());
    case DType::kU32:
    case DType::kU64:
      return visit(tensor.uint64_data());
    default:
      return visit(tensor.int32_data());
  }
}

absl::Status CheckSize(const TensorProto& tensor, DType dtype) {
  if (tensor.dims_size() > kMaxRank)
    return Invalid("rank ", tensor.dims_size(), " is past the limit of ", kMaxRank);
  const TensorType type = {dtype, {tensor.dims().begin(), tensor.dims().end()}};
  LS_RETURN_IF_ERROR(CheckLimits(type));
  const bool raw = tensor.has_raw_data();
  const int64_t needed = raw ? type.bytes() : type.elements();
  const int64_t held =
      raw ? std::ssize(tensor.raw_data())
          : WithElements(tensor, dtype, [](const auto& list) { return list.size(); });
  if (held == needed) return absl::OkStatus();
  return Invalid(ToString(type), " needs ", needed, raw ? " bytes" : " values", ", but has ", held);
}

// The first files did not record the type of an attribute.
AttributeProto::AttributeType TypeOf(const AttributeProto& attribute) {
  if (attribute.type() != AttributeProto::UNDEFINED) return attribute.type();
  if (attribute.has_f()) return AttributeProto::FLOAT;
  if (attribute.has_i()) return AttributeProto::INT;
  if (attribute.has_s()) return AttributeProto::STRING;
  if (attribute.has_t()) return AttributeProto::TENSOR;
  if (attribute.has_g()) return AttributeProto::GRAPH;
  if (!attribute.floats().empty()) return AttributeProto::FLOATS;
  return attribute.strings().empty() ? AttributeProto::INTS : AttributeProto::STRINGS;
}

template <typename Message>
void DropRemarks(Message& message) {
  message.clear_doc_string();
  message.clear_metadata_props();
  if constexpr (std::is_same_v<Message, NodeProto>) message.clear_device_configurations();
  if constexpr (std::is_same_v<Message, FunctionProto>) message.clear_value_info();
  if (!message.unknown_fields().empty()) message.mutable_unknown_fields()->clear();
}

// Checks a message and brings it into form, in place. The first error sticks.
class Normalizer {
 public:
  explicit Normalizer(const std::optional<std::string>& folder) : external_(folder) {}

  const absl::Status& status() const { return status_; }

  void Visit(ModelProto& model) {
    Visit(*model.mutable_graph());
    VisitAll(*model.mutable_opset_import());
    Opsets opsets = OpsetsOf(model.opset_import());
    if (model.ir_version() < 3) opsets.emplace("", 1);
    SetOpsets(opsets, *model.mutable_opset_import());
    VisitAll(*model.mutable_functions());
    model.clear_training_info();
  }

  void Visit(TensorProto& tensor) {
    Visit(tensor.name());
    if (!status_.ok()) return;
    DropRemarks(tensor);
    const absl::Status status = Complete(tensor);
    if (!status.ok()) status_ = Annotate(status, "tensor " + Quoted(tensor.name()));
  }

 private:
  template <typename List>
  void VisitAll(List& list) {
    for (auto& element : list) {
      if (status_.ok()) Visit(element);
    }
  }

  void Visit(const std::string& name) {
    if (name.size() > kMaxNameBytes)
      status_.Update(Invalid("a name is past the limit of ", kMaxNameBytes, " bytes"));
  }

  template <typename Message>
  void VisitDomain(Message& message) {
    Visit(message.domain());
    if (message.domain() == "ai.onnx") message.set_domain("");
  }

  void Visit(::onnx::OperatorSetIdProto& opset) { VisitDomain(opset); }

  absl::Status Complete(TensorProto& tensor) {
    if (tensor.data_type() <= 0) return Invalid("it has no element type");
    if (tensor.has_segment()) return Unsupported("tensors in segments are not supported");
    LS_RETURN_IF_ERROR(Embed(tensor));
    const std::optional<DType> dtype = DTypeOfCode(tensor.data_type());
    return dtype ? CheckSize(tensor, *dtype) : absl::OkStatus();
  }

  absl::Status Embed(TensorProto& tensor) {
    if (tensor.data_location() == TensorProto::EXTERNAL) {
      LS_ASSIGN_OR_RETURN(*tensor.mutable_raw_data(), ReadExternal(tensor));
    }
    tensor.clear_external_data();
    tensor.clear_data_location();
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> ReadExternal(const TensorProto& tensor) {
    std::string location;
    int64_t offset = 0;
    std::optional<int64_t> length;
    for (const ::onnx::StringStringEntryProto& entry : tensor.external_data()) {
      if (entry.key() == "location") location = entry.value();
      if (entry.key() != "offset" && entry.key() != "length") continue;
      if (!absl::SimpleAtoi(entry.value(), entry.key() == "offset" ? &offset : &length.emplace()))
        return Invalid("the ", entry.key(), " of its external data is not a number");
    }
    return external_.Read(location, offset, length);
  }

  // An attribute that is passed on unread must not send another runtime to a file.
  absl::Status EmbedAll(AttributeProto& attribute) {
    if (attribute.has_g() || !attribute.graphs().empty())
      return Unsupported("lists of graphs are not supported");
    std::vector<TensorProto*> tensors;
    const auto add_sparse = [&](::onnx::SparseTensorProto& sparse) {
      if (sparse.has_values()) tensors.push_back(sparse.mutable_values());
      if (sparse.has_indices()) tensors.push_back(sparse.mutable_indices());
    };
    if (attribute.has_t()) tensors.push_back(attribute.mutable_t());
    for (TensorProto& tensor : *attribute.mutable_tensors()) tensors.push_back(&tensor);
    if (attribute.has_sparse_tensor()) add_sparse(*attribute.mutable_sparse_tensor());
    for (auto& sparse : *attribute.mutable_sparse_tensors()) add_sparse(sparse);
    for (TensorProto* tensor : tensors) LS_RETURN_IF_ERROR(Embed(*tensor));
    return absl::OkStatus();
  }

  void Visit(AttributeProto& attribute) {
    Visit(attribute.name());
    Visit(attribute.ref_attr_name());
    if (attribute.type() > AttributeProto::STRINGS)
      return status_.Update(Annotate(EmbedAll(attribute), "attribute " + Quoted(attribute.name())));
    AttributeProto kept;
    kept.set_name(attribute.name());
    kept.set_type(TypeOf(attribute));
    if (attribute.ref_attr_name().empty()) {
      TakeValue(attribute, kept);
    } else {
      kept.set_ref_attr_name(attribute.ref_attr_name());
    }
    attribute.Swap(&kept);
  }

  void TakeValue(AttributeProto& from, AttributeProto& to) {
    switch (to.type()) {
      case AttributeProto::FLOAT:
        return to.set_f(from.f());
      case AttributeProto::INT:
        return to.set_i(from.i());
      case AttributeProto::STRING:
        return to.mutable_s()->swap(*from.mutable_s());
      case AttributeProto::TENSOR:
        to.mutable_t()->Swap(from.mutable_t());
        return Visit(*to.mutable_t());
      case AttributeProto::GRAPH:
        to.mutable_g()->Swap(from.mutable_g());
        return Visit(*to.mutable_g());
      case AttributeProto::FLOATS:
        return to.mutable_floats()->Swap(from.mutable_floats());
      case AttributeProto::INTS:
        return to.mutable_ints()->Swap(from.mutable_ints());
      default:
        return to.mutable_strings()->Swap(from.mutable_strings());
    }
  }

  void Visit(NodeProto& node) {
    DropRemarks(node);
    VisitDomain(node);
    if (node.domain().empty()) node.clear_domain();
    if (node.overload().empty()) node.clear_overload();
    if (node.name().empty()) node.clear_name();
    for (const std::string* name : {&node.op_type(), &node.overload(), &node.name()}) Visit(*name);
    VisitAll(node.input());
    VisitAll(node.output());
    VisitAll(*node.mutable_attribute());
  }

  void VisitNodes(Repeated<NodeProto>& nodes) {
    if ((nodes_ += nodes.size()) > kMaxNodes)
      status_.Update(Invalid("the model is past the limit of ", kMaxNodes, " nodes"));
    VisitAll(nodes);
  }

  void Visit(ValueInfoProto& info) {
    DropRemarks(info);
    Visit(info.name());
    if (!info.type().tensor_type().has_shape()) return;
    for (auto& dim : *info.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
      Visit(dim.dim_param());
      if (dim.dim_value() < 0) dim.clear_dim_value();
    }
  }

  void Visit(GraphProto& graph) {
    if (!graph.sparse_initializer().empty())
      status_.Update(Unsupported("sparse initializers are not supported"));
    DropRemarks(graph);
    graph.clear_quantization_annotation();
    graph.set_name(kGraphName);
    VisitNodes(*graph.mutable_node());
    VisitAll(*graph.mutable_input());
    VisitAll(*graph.mutable_output());
    VisitAll(*graph.mutable_value_info());
    VisitAll(*graph.mutable_initializer());
  }

  void Visit(FunctionProto& function) {
    DropRemarks(function);
    VisitDomain(function);
    Visit(function.name());
    Visit(function.overload());
    VisitNodes(*function.mutable_node());
    VisitAll(*function.mutable_opset_import());
    SetOpsets(OpsetsOf(function.opset_import()), *function.mutable_opset_import());
    VisitAll(function.input());
    VisitAll(function.output());
    VisitAll(function.attribute());
    VisitAll(*function.mutable_attribute_proto());
  }

  ExternalData external_;
  absl::Status status_;
  int64_t nodes_ = 0;
};

}  // namespace

absl::StatusOr<ModelProto> DecodeModel(absl::string_view bytes,
                                       const std::optional<std::string>& folder) {
  ModelProto model;
  LS_RETURN_IF_ERROR(Parse(bytes, "model", model));
  if (!model.has_graph()) return Invalid("not an ONNX model: it has no graph");
  Normalizer normalizer(folder);
  normalizer.Visit(model);
  LS_RETURN_IF_ERROR(normalizer.status());
  return model;
}

absl::StatusOr<TensorProto> DecodeTensor(absl::string_view bytes) {
  TensorProto tensor;
  LS_RETURN_IF_ERROR(Parse(bytes, "tensor", tensor));
  Normalizer normalizer(std::nullopt);
  normalizer.Visit(tensor);
  LS_RETURN_IF_ERROR(normalizer.status());
  return tensor;
}

Tensor ValueOf(const TensorProto& tensor) {
  const std::optional<DType> dtype = DTypeOfCode(tensor.data_type());
  if (!dtype) return {};
  LS_CHECK(CheckSize(tensor, *dtype).ok());
  Tensor value({*dtype, {tensor.dims().begin(), tensor.dims().end()}});
  const bool is_bool = dtype == DType::kBool;
  if (tensor.has_raw_data()) {
    const std::string& raw = tensor.raw_data();
    std::memcpy(value.mutable_data(), raw.data(), raw.size());
    for (int64_t i = 0; is_bool && i < value.elements(); ++i) value.set_bits(i, raw[i] != 0);
    return value;
  }
  WithElements(tensor, *dtype, [&]<typename T>(const google::protobuf::RepeatedField<T>& list) {
    using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    for (int i = 0; i < list.size(); ++i)
      value.set_bits(i, is_bool ? list[i] != 0 : std::bit_cast<Word>(list[i]));
  });
  return value;
}

}  // namespace lockstep::onnx
