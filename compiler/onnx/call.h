// What a rule sees of the ONNX node that it translates.
//
// As with Builder, the first error sticks. After one, accessors return invalid Exprs, empty lists
// and zeros, so a rule checks ok() before it indexes or divides by what it has read. An input or
// attribute that the rule never asks for makes the node unsupported, so none is silently ignored.

#ifndef LOCKSTEP_COMPILER_ONNX_CALL_H_
#define LOCKSTEP_COMPILER_ONNX_CALL_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ir/expr.h"
#include "compiler/onnx/element_types.h"
#include "compiler/onnx/folding.h"
#include "compiler/onnx/messages.h"

namespace lockstep::onnx {

// What an ONNX name stands for. With no field set it is an input left out, or an empty optional.
struct Item {
  Item() = default;
  Item(Expr tensor) : tensor(tensor) {}  // NOLINT(google-explicit-constructor)
  static Item OfSequence(Exprs elements);

  bool absent() const { return !tensor && !sequence && opaque == nullptr && !unknown; }

  std::optional<Expr> tensor;
  std::shared_ptr<const Exprs> sequence;
  const TensorProto* opaque = nullptr;  // A constant of a type that Lockstep lacks.
  bool unknown = false;                 // It follows from something unsupported.
};
using Items = std::vector<Item>;

// What all the nodes of one import share.
struct Workspace {
  Workspace(int64_t max_nodes, int64_t max_elements)
      : folding(builder, max_elements), max_expanded_nodes(max_nodes) {}

  // Counts nodes that the file does not spell out against the limit. Returns builder.ok().
  bool Expand(int64_t nodes);
  void RollBack(int size);
  // Converts each tensor once, however often its function is inlined or its loop unrolled.
  const Tensor& ValueOf(const TensorProto& tensor);
  Item Constant(const TensorProto& tensor);

  Builder builder;
  Folding folding;
  const int64_t max_expanded_nodes;
  int64_t expanded_nodes = 0;
  // While a branch that may not be taken is added: whether it is.
  std::optional<Expr> taken;
  std::map<const TensorProto*, Tensor> values;
};

// An attribute under the name that the node gives it, with any reference resolved.
struct BoundAttribute {
  absl::string_view name;
  const AttributeProto* value;
};

struct Subgraph {
  const GraphProto* graph;
  size_t outputs;
};

class Call {
 public:
  using Inliner = absl::FunctionRef<Items(const Subgraph&, const Items&)>;

  Call(Workspace& workspace, const NodeProto& node, int opset, Items inputs,
       std::vector<BoundAttribute> attributes, Inliner inliner);

  Builder& builder() { return workspace_.builder; }
  Workspace& workspace() { return workspace_; }
  const std::string& op() const;
  int opset() const { return opset_; }

  // These return ok(). Require is for broken nodes, and Supports for sound ones.
  bool ok() const { return workspace_.builder.ok(); }
  bool Require(bool condition, absl::string_view message);
  bool Supports(bool condition, absl::string_view what_is_not_supported);
  // See Folding::Spend.
  bool Spend(int64_t elements);

  int inputs() const { return static_cast<int>(inputs_.size()); }
  bool Has(int input) const { return input < inputs() && !inputs_[input].absent(); }
  Item Any(int input);
  Expr In(int input) { return TensorOf(Any(input)); }
  // The inputs that are present.
  Exprs AllIn();
  Expr TensorOf(const Item& item);
  int outputs() const;
  bool Wants(int output) const;

  // Values that must be known now. Here and in attributes, integers saturate just past
  // kMaxAttrMagnitude, so that sums of a few cannot overflow and ops still refuse them.
  Tensor Known(Expr value);
  Shape KnownInts(int input);
  std::vector<double> KnownReals(int input);
  int64_t KnownInt(Expr value);

  // Whether the node has the attribute, which then counts as read.
  bool Given(absl::string_view name) { return Find(name) != nullptr; }
  bool GivenAsInt(absl::string_view name);
  void Ignore(absl::string_view name) { Find(name); }
  // Without a fallback the attribute is required. Lists default to being empty.
  int64_t Int(absl::string_view name, std::optional<int64_t> fallback = std::nullopt);
  bool Flag(absl::string_view name, bool fallback = false) { return Int(name, fallback) != 0; }
  double Real(absl::string_view name, std::optional<float> fallback = std::nullopt);
  std::string Text(absl::string_view name, const char* fallback = nullptr);
  // Text that is one of `choices`. Defaults to the first.
  std::string Choice(absl::string_view name, std::initializer_list<const char*> choices);
  Shape Ints(absl::string_view name);
  std::vector<double> Reals(absl::string_view name);
  std::vector<std::string> Texts(absl::string_view name);
  // For integers that are data, and so must not saturate.
  int64_t ExactInt(absl::string_view name);
  Shape ExactInts(absl::string_view name);
  Item Constant(absl::string_view name);
  DType Type(absl::string_view name, std::optional<DType> fallback = std::nullopt);
  // An optional list that was an attribute until opset `since` made it an input.
  Shape MovedInts(absl::string_view name, int input, int since);

  // Counts from the front, and checks the range.
  int Axis(int64_t axis, int rank);
  // The same for distinct axes.
  Shape Axes(Shape axes, int rank);

  // States that ONNX refuses an element of `index` outside low to high, where `used` is true.
  void CheckIndex(Expr index, int64_t low, int64_t high, std::optional<Expr> used = std::nullopt);
  // For an axis of this size, on which a negative index counts from the end.
  void CheckIndex(Expr index, int64_t size) { CheckIndex(index, -size, size - 1); }

  // Empty, with an error, if the node has no such attribute.
  std::optional<Subgraph> Body(absl::string_view name);
  // Adds the nodes of a subgraph. Returns one item for each of its outputs, even after an error.
  Items Inline(const Subgraph& body, const Items& inputs) { return inliner_(body, inputs); }

  void CheckAllRead();

 private:
  // Null if the node has none. `type` is an AttributeProto::AttributeType.
  const AttributeProto* Find(absl::string_view name);
  const AttributeProto* Get(absl::string_view name, int type, bool required);

  Workspace& workspace_;
  const NodeProto& node_;
  const int opset_;
  const Items inputs_;
  const std::vector<BoundAttribute> attributes_;
  const Inliner inliner_;
  std::vector<bool> inputs_read_, attributes_read_;
};

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_CALL_H_
