#include "compiler/onnx/call.h"

#include <algorithm>

#include "compiler/base/names.h"
#include "compiler/onnx/decode.h"
#include "compiler/reference/index_checks.h"

namespace lockstep::onnx {
namespace {

constexpr int64_t kSaturated = kMaxAttrMagnitude + 1;

int64_t Saturated(int64_t value) { return std::clamp(value, -kSaturated, kSaturated); }

// A double holds every integer below saturation.
int64_t ElementOf(const Tensor& tensor, int64_t i) {
  return Saturated(BitsToInt(DType::kI64, BitsFromDouble(DType::kI64, tensor.AsDouble(i))));
}

}  // namespace

Item Item::OfSequence(Exprs elements) {
  Item item;
  item.sequence = std::make_shared<const Exprs>(std::move(elements));
  return item;
}

bool Workspace::Expand(int64_t nodes) {
  if (nodes > max_expanded_nodes - expanded_nodes) {
    builder.Fail(Unsupported("inlining and unrolling take the model past the limit of ",
                             max_expanded_nodes, " added nodes"));
  } else {
    expanded_nodes += std::max<int64_t>(nodes, 0);
  }
  return builder.ok();
}

void Workspace::RollBack(int size) {
  builder.RollBack(size);
  folding.RollBack();
}

const Tensor& Workspace::ValueOf(const TensorProto& tensor) {
  const auto [known, is_new] = values.try_emplace(&tensor);
  if (is_new) known->second = onnx::ValueOf(tensor);
  return known->second;
}

Item Workspace::Constant(const TensorProto& tensor) {
  if (const Tensor& value = ValueOf(tensor); value.has_value()) return builder.Constant(value);
  Item item;
  item.opaque = &tensor;
  return item;
}

Call::Call(Workspace& workspace, const NodeProto& node, int opset, Items inputs,
           std::vector<BoundAttribute> attributes, Inliner inliner)
    : workspace_(workspace),
      node_(node),
      opset_(opset),
      inputs_(std::move(inputs)),
      attributes_(std::move(attributes)),
      inliner_(inliner),
      inputs_read_(inputs_.size()),
      attributes_read_(attributes_.size()) {}

const std::string& Call::op() const { return node_.op_type(); }

int Call::outputs() const { return node_.output_size(); }

bool Call::Wants(int output) const { return output < outputs() && !node_.output(output).empty(); }

bool Call::Require(bool condition, absl::string_view message) {
  return builder().Require(condition, message);
}

bool Call::Supports(bool condition, absl::string_view what_is_not_supported) {
  if (!condition) builder().Fail(Unsupported(what_is_not_supported, " is not supported"));
  return ok();
}

bool Call::Spend(int64_t elements) {
  if (ok()) builder().Fail(workspace_.folding.Spend(elements));
  return ok();
}

Item Call::Any(int input) {
  if (input >= inputs()) return {};
  inputs_read_[input] = true;
  return inputs_[input];
}

Exprs Call::AllIn() {
  Exprs all = {In(0)};
  for (int i = 1; i < inputs(); ++i) {
    if (Has(i)) all.push_back(In(i));
  }
  return all;
}

Expr Call::TensorOf(const Item& item) {
  if (item.opaque != nullptr)
    Supports(false, "element type " + NameOfCode(item.opaque->data_type()));
  Require(!item.absent(), "a required input is missing");
  return Require(item.tensor.has_value(), "expected a tensor, not a sequence")
             ? *item.tensor
             : builder().Invalid();
}

Tensor Call::Known(Expr value) {
  if (Spend(value.elements())) {
    absl::StatusOr<Tensor> known = workspace_.folding.ValueOf(value);
    if (known.ok()) return *std::move(known);
    builder().Fail(known.status());
  }
  return Tensor({DType::kI64, {0}});
}

Shape Call::KnownInts(int input) {
  const Tensor tensor = Known(In(input));
  Shape values(tensor.elements());
  for (int64_t i = 0; i < tensor.elements(); ++i) values[i] = ElementOf(tensor, i);
  return values;
}

std::vector<double> Call::KnownReals(int input) {
  const Tensor tensor = Known(In(input));
  std::vector<double> values(tensor.elements());
  for (int64_t i = 0; i < tensor.elements(); ++i) values[i] = tensor.AsDouble(i);
  return values;
}

int64_t Call::KnownInt(Expr value) {
  const Tensor tensor = Known(value);
  return Require(tensor.elements() == 1, "expected a single number") ? ElementOf(tensor, 0) : 0;
}

const AttributeProto* Call::Find(absl::string_view name) {
  for (size_t i = 0; i < attributes_.size(); ++i) {
    if (attributes_[i].name != name) continue;
    attributes_read_[i] = true;
    return attributes_[i].value;
  }
  return nullptr;
}

bool Call::GivenAsInt(absl::string_view name) {
  const AttributeProto* attribute = Find(name);
  return attribute != nullptr && attribute->type() == AttributeProto::INT;
}

const AttributeProto* Call::Get(absl::string_view name, int type, bool required) {
  const AttributeProto* attribute = Find(name);
  if (attribute != nullptr && attribute->type() == type) return attribute;
  if (attribute != nullptr || required)
    builder().Fail(
        Invalid("attribute ", Quoted(name), attribute ? " has the wrong type" : " is missing"));
  return nullptr;
}

int64_t Call::Int(absl::string_view name, std::optional<int64_t> fallback) {
  const AttributeProto* attribute = Get(name, AttributeProto::INT, !fallback);
  return attribute ? Saturated(attribute->i()) : fallback.value_or(0);
}

double Call::Real(absl::string_view name, std::optional<float> fallback) {
  const AttributeProto* attribute = Get(name, AttributeProto::FLOAT, !fallback);
  return attribute ? attribute->f() : fallback.value_or(0);
}

std::string Call::Text(absl::string_view name, const char* fallback) {
  const AttributeProto* attribute = Get(name, AttributeProto::STRING, fallback == nullptr);
  return attribute ? attribute->s() : fallback ? fallback : "";
}

std::string Call::Choice(absl::string_view name, std::initializer_list<const char*> choices) {
  std::string text = Text(name, *choices.begin());
  if (std::find(choices.begin(), choices.end(), text) == choices.end())
    Supports(false, absl::StrCat(name, " ", Quoted(text)));
  return text;
}

Shape Call::Ints(absl::string_view name) {
  Shape values = ExactInts(name);
  for (int64_t& value : values) value = Saturated(value);
  return values;
}

std::vector<double> Call::Reals(absl::string_view name) {
  const AttributeProto* attribute = Get(name, AttributeProto::FLOATS, false);
  if (attribute == nullptr) return {};
  return {attribute->floats().begin(), attribute->floats().end()};
}

std::vector<std::string> Call::Texts(absl::string_view name) {
  const AttributeProto* attribute = Get(name, AttributeProto::STRINGS, false);
  if (attribute == nullptr) return {};
  return {attribute->strings().begin(), attribute->strings().end()};
}

int64_t Call::ExactInt(absl::string_view name) {
  const AttributeProto* attribute = Get(name, AttributeProto::INT, true);
  return attribute ? attribute->i() : 0;
}

Shape Call::ExactInts(absl::string_view name) {
  const AttributeProto* attribute = Get(name, AttributeProto::INTS, false);
  if (attribute == nullptr) return {};
  return {attribute->ints().begin(), attribute->ints().end()};
}

Item Call::Constant(absl::string_view name) {
  const AttributeProto* attribute = Get(name, AttributeProto::TENSOR, true);
  return attribute ? workspace_.Constant(attribute->t()) : builder().Invalid();
}

DType Call::Type(absl::string_view name, std::optional<DType> fallback) {
  const int64_t code = fallback ? Int(name, 0) : Int(name);
  const std::optional<DType> dtype = code == 0 ? fallback : DTypeOfCode(code);
  if (!dtype) Supports(false, "element type " + NameOfCode(code));
  return dtype.value_or(DType::kF32);
}

Shape Call::MovedInts(absl::string_view name, int input, int since) {
  if (opset_ < since) return Ints(name);
  return Has(input) ? KnownInts(input) : Shape{};
}

int Call::Axis(int64_t axis, int rank) {
  if (axis >= -rank && axis < rank) return static_cast<int>(axis < 0 ? axis + rank : axis);
  builder().Fail(Invalid("axis ", axis, " is out of range for rank ", rank));
  return 0;
}

Shape Call::Axes(Shape axes, int rank) {
  for (auto axis = axes.begin(); axis != axes.end() && ok(); ++axis) {
    *axis = Axis(*axis, rank);
    Require(std::find(axes.begin(), axis, *axis) == axis, "an axis is named twice");
  }
  return ok() ? axes : Shape{};
}

void Call::CheckIndex(Expr index, int64_t low, int64_t high, std::optional<Expr> used) {
  if (!ok() || index.elements() == 0) return;
  if (workspace_.taken) used = used ? *used & *workspace_.taken : *workspace_.taken;
  // Most constants pick a size from a shape. They are settled now, as a shape may depend on them.
  if (index.node().kind() == OpKind::kConstant && IsInteger(index.dtype()) &&
      index.elements() <= kMaxSpecialisedElements) {
    const Tensor& known = index.node().data;
    int64_t i = 0;
    while (i < known.elements() && ElementOf(known, i) >= low && ElementOf(known, i) <= high) ++i;
    if (i == known.elements()) return;
    if (!used && !Require(false, DescribeBadIndex(known, i, low, high))) return;
  }
  builder().Op("check_index", used ? Exprs{index, *used} : Exprs{index},
               {{"low", low}, {"high", high}, {"op", op()}, {"node", LabelOf(node_)}});
}

std::optional<Subgraph> Call::Body(absl::string_view name) {
  const AttributeProto* attribute = Get(name, AttributeProto::GRAPH, true);
  if (attribute == nullptr) return std::nullopt;
  return Subgraph{&attribute->g(), static_cast<size_t>(attribute->g().output_size())};
}

void Call::CheckAllRead() {
  // A hint about memory that opsets before 6 allowed on many ops.
  Ignore("consumed_inputs");
  for (int i = 0; i < inputs() && ok(); ++i) {
    if (Has(i) && !inputs_read_[i]) Supports(false, absl::StrCat("input ", i));
  }
  for (size_t i = 0; i < attributes_.size() && ok(); ++i) {
    if (!attributes_read_[i]) Supports(false, "attribute " + Quoted(attributes_[i].name));
  }
}

}  // namespace lockstep::onnx
