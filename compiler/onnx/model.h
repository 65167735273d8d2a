// An ONNX file as plain structs, so that only decode.cc and encode.cc compile protobuf's headers.
// What Lockstep does not understand is kept in its serialised form, so that encoding a decoded
// model keeps its meaning. Documentation, metadata and training information are dropped.

#ifndef LOCKSTEP_COMPILER_ONNX_MODEL_H_
#define LOCKSTEP_COMPILER_ONNX_MODEL_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/tensor.h"

namespace lockstep::onnx {

inline constexpr int kNewestOpset = 27;
inline constexpr size_t kMaxNameBytes = 4096;

// TensorProto.DataType. Empty for the types that Lockstep lacks.
std::optional<DType> DTypeOfCode(int64_t code);
int CodeOf(DType dtype);
// ONNX's own name for an element type, such as "FLOAT".
std::string NameOfCode(int64_t code);

struct StoredTensor {
  std::string name;
  Tensor value;
  // Without a value: the element type that Lockstep lacks, and the serialised TensorProto.
  int code = 0;
  std::string wire;
};

struct GraphDef;

struct Attribute {
  // Numbered as in AttributeProto.AttributeType.
  enum class Kind : uint8_t {
    kOther,
    kFloat,
    kInt,
    kText,
    kTensor,
    kGraph,
    kFloats,
    kInts,
    kTexts
  };

  static Attribute Int(std::string name, int64_t value);
  static Attribute Ints(std::string name, Shape values);
  static Attribute Float(std::string name, double value);
  static Attribute Text(std::string name, std::string value);
  static Attribute OfTensor(std::string name, Tensor value);
  static Attribute OfGraph(std::string name, GraphDef value);

  std::string name;
  Kind kind = Kind::kOther;
  // A single value is a list of one.
  Shape ints;
  std::vector<float> floats;
  std::vector<std::string> texts;
  StoredTensor tensor;
  std::shared_ptr<const GraphDef> graph;
  // In a function's body: the attribute of the call that this one stands for. It has no value then.
  std::string reference;
  std::string wire;  // Of kOther.
};

struct NodeDef {
  std::string op;
  // An empty name marks an optional one that is left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
  std::string domain;  // Empty for ONNX's own ops.
  std::string overload;
  std::string name;
};

struct Dimension {
  int64_t size = -1;  // Negative unless it is fixed.
  std::string symbol;
};

struct ValueInfo {
  static ValueInfo Of(std::string name, const TensorType& type);

  std::string name;
  int code = 0;  // The element type of a tensor, or 0.
  std::optional<std::vector<Dimension>> shape;
  std::string wire;  // The serialised TypeProto of anything but a tensor.
};

struct GraphDef {
  std::vector<ValueInfo> inputs;
  std::vector<NodeDef> nodes;
  std::vector<ValueInfo> outputs;
  std::vector<StoredTensor> initializers;
  std::vector<ValueInfo> value_infos;
};

// The version of each domain.
using Opsets = std::map<std::string, int64_t>;

struct FunctionDef {
  std::string domain;
  std::string name;
  std::string overload;
  GraphDef body;  // Its inputs and outputs have only names.
  Opsets opsets;
  std::vector<std::string> attributes;  // Those without a default.
  std::vector<Attribute> defaults;
};

struct Model {
  GraphDef graph;
  Opsets opsets;
  std::vector<FunctionDef> functions;
  int64_t ir_version = 8;
};

// What tells functions apart. A node has the key of the function that it calls.
std::string FunctionKey(const FunctionDef& function);
std::string FunctionKey(const NodeDef& node);

// Reads external data from `folder`, and refuses it without one.
absl::StatusOr<Model> DecodeModel(absl::string_view bytes,
                                  const std::optional<std::string>& folder = std::nullopt);
absl::StatusOr<StoredTensor> DecodeTensor(absl::string_view bytes);

// Fails past protobuf's limit of 2 GiB.
absl::StatusOr<std::string> EncodeModel(const Model& model);

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_MODEL_H_
