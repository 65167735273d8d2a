#include "compiler/onnx/folding.h"

#include <algorithm>

#include "compiler/base/names.h"
#include "compiler/ir/definition.h"
#include "compiler/reference/evaluate.h"

namespace lockstep::onnx {
namespace {

// What evaluating a node costs apart from its elements.
constexpr int64_t kNodeOverhead = 32;

bool IsShapeLike(const TensorType& type) {
  return type.rank() <= 1 && type.elements() <= kMaxSpecialisedElements;
}

// Empty axes count as 1, because loops over the others may still run.
int64_t Extent(const TensorType& type) {
  int64_t extent = 1;
  for (int64_t size : type.shape) extent = SaturatingMul(extent, std::max<int64_t>(size, 1));
  return extent;
}

absl::Status WhyUnknown(const Node& blocker) {
  const std::string name = Quoted(blocker.name());
  if (blocker.kind() == OpKind::kInput && IsShapeLike(blocker.type()))
    return Unsupported("a shape depends on the value of input ", name,
                       ", so that input must be given");
  return Unsupported("a shape depends on the data in ", name);
}

}  // namespace

bool Folding::IsConstant(Expr value) {
  CatchUp();
  return value.valid() && !facts_[value.value().node].uses_input &&
         facts_[value.value().node].blocker < 0;
}

absl::StatusOr<Tensor> Folding::ValueOf(Expr value) {
  CatchUp();
  const Value wanted = value.value();
  if (const int blocker = facts_[wanted.node].blocker; blocker >= 0)
    return WhyUnknown(builder_.node(blocker));
  for (std::vector<int> pending = {wanted.node}; !pending.empty();) {
    const int index = pending.back();
    for (Value operand : builder_.node(index).operands) {
      if (facts_[operand.node].values.empty()) pending.push_back(operand.node);
    }
    LS_RETURN_IF_ERROR(Spend(std::ssize(builder_.node(index).operands)));
    if (pending.back() != index) continue;
    pending.pop_back();
    if (facts_[index].values.empty()) LS_RETURN_IF_ERROR(Compute(index));
  }
  return facts_[wanted.node].values[wanted.index];
}

absl::Status Folding::Spend(int64_t elements) {
  if (elements > max_elements_ - spent_elements_)
    return Unsupported("importing it takes the model past the limit of ", max_elements_,
                       " computed elements");
  spent_elements_ += std::max<int64_t>(elements, 0);
  return absl::OkStatus();
}

void Folding::RollBack() { facts_.resize(std::min<size_t>(facts_.size(), builder_.size())); }

void Folding::CatchUp() {
  for (int i = static_cast<int>(facts_.size()); i < builder_.size(); ++i) {
    const Node& node = builder_.node(i);
    Fact fact = {.uses_input = node.kind() == OpKind::kInput};
    const bool open = fact.uses_input && !(node.data.has_value() && IsShapeLike(node.type()));
    if (open || node.kind() == OpKind::kForeign) fact.blocker = i;
    for (Value operand : node.operands) {
      fact.uses_input |= facts_[operand.node].uses_input;
      fact.blocker = std::max(fact.blocker, facts_[operand.node].blocker);
    }
    facts_.push_back(std::move(fact));
  }
}

absl::Status Folding::Compute(int index) {
  Node node = builder_.node(index);
  if (node.kind() == OpKind::kInput) specialised_.insert(index);
  if (node.op->is_leaf()) {
    facts_[index].values = {node.data};
    return absl::OkStatus();
  }
  // The evaluator wants a graph, in which it looks up only the types of the operands.
  Graph context;
  std::vector<Tensor> operands;
  for (Value& operand : node.operands) {
    operands.push_back(facts_[operand.node].values[operand.index]);
    operand = {context.size(), 0};
    context.nodes.push_back({.results = {{"", operands.back().type()}}});
  }
  LS_RETURN_IF_ERROR(SpendOn(context, node));
  LS_ASSIGN_OR_RETURN(facts_[index].values, EvaluateNode(context, node, operands));
  return absl::OkStatus();
}

// A composite with a small result may have huge intermediates.
absl::Status Folding::SpendOn(const Graph& graph, const Node& node) {
  if (HasDefinition(graph, node)) {
    LS_ASSIGN_OR_RETURN(const Graph definition, DefinitionOf(graph, node, {}));
    for (const Node& part : definition.nodes) LS_RETURN_IF_ERROR(SpendOn(definition, part));
    return absl::OkStatus();
  }
  int64_t work = Extent(node.type());
  if (node.kind() == OpKind::kMatmul)
    work = SaturatingMul(work, std::max<int64_t>(graph.type(node.operands[0]).shape.back(), 1));
  for (Value operand : node.operands) work = std::max(work, Extent(graph.type(operand)));
  return Spend(work + kNodeOverhead);
}

}  // namespace lockstep::onnx
