#include "compiler/ir/builder.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "compiler/base/names.h"
#include "compiler/ir/effects.h"

namespace lockstep {
namespace {

absl::Status CheckStrides(const TensorType& type, const Shape& strides) {
  if (strides.empty()) return absl::OkStatus();
  if (strides.size() != type.shape.size() ||
      *std::min_element(strides.begin(), strides.end()) < 0) {
    return Invalid("strides must be one non-negative number for each dimension");
  }
  // Sorted by stride, each axis must step past all that the smaller ones reach.
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (int i = 0; i < type.rank(); ++i) axes.emplace_back(strides[i], type.shape[i]);
  std::sort(axes.begin(), axes.end());
  int64_t reach = 0;
  for (auto [stride, size] : axes) {
    if (size <= 1) continue;
    if (stride <= reach)
      return Invalid("strides ", ToString(strides), " overlap; use expand to repeat elements");
    reach += SaturatingMul(stride, size - 1);
  }
  return CheckLimits({type.dtype, {reach + 1}});
}

absl::Status CheckSignature(const OpDef& op, const Types& operands) {
  const int count = static_cast<int>(operands.size());
  const int most = std::max(op.min_operands, op.max_operands);
  if (count < op.min_operands || count > most) {
    return Invalid("takes ", op.min_operands,
                   most > op.min_operands ? absl::StrCat(" to ", most) : "", " operands, not ",
                   count);
  }
  if (count > 0 && !Accepted(op.accepts, operands[0].dtype))
    return Invalid("is not defined for ", NameOf(operands[0].dtype));
  return absl::OkStatus();
}

Types TypesOf(const Exprs& values) {
  Types types;
  types.reserve(values.size());
  for (const Expr& value : values) types.push_back(value.type());
  return types;
}

std::string Describe(const OpDef& op, const Types& operands) {
  std::vector<std::string> types;
  for (size_t i = 0; i < std::min<size_t>(operands.size(), 8); ++i)
    types.push_back(ToString(operands[i]));
  return absl::StrCat(op.name, "(", Join(types), ")");
}

void MakeNamesUnique(Graph& graph) {
  absl::flat_hash_set<absl::string_view> taken;
  taken.reserve(graph.nodes.size());
  std::vector<std::string*> repeated;
  for (Node& node : graph.nodes) {
    for (Result& result : node.results) {
      if (!taken.insert(result.name).second) repeated.push_back(&result.name);
    }
  }
  int suffix = 1;
  for (std::string* name : repeated) {
    const std::string stem = *name;
    do {
      *name = absl::StrCat(stem, "_", ++suffix);
    } while (!taken.insert(*name).second);
  }
}

}  // namespace

const TensorType& Expr::type() const {
  static const auto* const scalar = new TensorType;
  return valid() ? node().results[value_.index].type : *scalar;
}

const Node& Expr::node() const {
  LS_CHECK(valid());
  return builder_->node(value_.node);
}

int64_t Expr::dim(int64_t axis) const {
  if (axis < 0) axis += rank();
  return axis >= 0 && axis < rank() ? shape()[axis] : 1;
}

absl::StatusOr<Types> InferTypes(const OpRegistry& ops, const OpDef& op, const Types& operands,
                                 const Attrs& attrs) {
  LS_RETURN_IF_ERROR(CheckSignature(op, operands));
  if (op.infer != nullptr) {
    LS_ASSIGN_OR_RETURN(TensorType type, op.infer(op, operands, attrs));
    return Types{std::move(type)};
  }
  Builder scratch(ops);
  Exprs inputs;
  for (const TensorType& type : operands) inputs.push_back(scratch.Input("", type));
  const Exprs results = scratch.Expand(op, inputs, attrs);
  LS_RETURN_IF_ERROR(scratch.status());
  return TypesOf(results);
}

Expr Builder::Input(std::string name, TensorType type, const Attrs& attrs, Tensor data) {
  const OpDef& op = *ops_.Find("input");
  absl::StatusOr<Attrs> normal = Normalize(op.attrs, attrs, 0, 0);
  Fail(normal.status());
  Fail(CheckLimits(type));
  if (!ok()) return Invalid();
  Fail(CheckStrides(type, normal->Ints("strides")));
  Require(!normal->Flag("grad") || IsFloat(type.dtype), "only a float input has a gradient");
  Require(!data.has_value() || data.type() == type, "an input's value must have the input's type");
  return Push({.op = &op,
               .attrs = *std::move(normal),
               .results = {{std::move(name), std::move(type)}},
               .data = std::move(data)},
              {})[0];
}

Expr Builder::Constant(Tensor data) {
  if (!Require(data.has_value(), "a constant needs a value")) return Invalid();
  const Types type = {data.type()};
  return Append({.op = ops_.Find("const"), .data = std::move(data)}, {}, type)[0];
}

Expr Builder::Scalar(DType dtype, double value) {
  return ScalarBits(dtype, BitsFromDouble(dtype, value));
}

Expr Builder::ScalarBits(DType dtype, Bits bits) {
  return Constant(Tensor::Filled({dtype, {}}, bits));
}

Expr Builder::Op(absl::string_view name, const Exprs& operands, const Attrs& attrs) {
  return MultiOp(name, operands, attrs)[0];
}

Exprs Builder::MultiOp(absl::string_view name, const Exprs& operands, const Attrs& attrs) {
  if (const OpDef* op = ops_.Find(name)) return Add(*op, operands, attrs);
  Fail(lockstep::Invalid("unknown op ", Quoted(name), DidYouMean(name, ops_.Names())));
  return {Invalid()};
}

Exprs Builder::Add(const OpDef& op, const Exprs& operands, const Attrs& attrs) {
  if (op.is_leaf() || op.kind == OpKind::kForeign)
    Fail(lockstep::Invalid("'", op.name, "' needs its type to be declared"));
  if (!CheckOperands(operands)) return {Invalid()};
  const Types types = TypesOf(operands);
  Node node = {.op = &op};
  const auto check = [&]() -> absl::StatusOr<Types> {
    LS_RETURN_IF_ERROR(CheckSignature(op, types));
    LS_ASSIGN_OR_RETURN(
        node.attrs, Normalize(op.attrs, attrs, types.empty() ? 0 : types[0].rank(), next_stream_));
    if (op.mutates) LS_RETURN_IF_ERROR(CheckWritable(operands[0]));
    return InferTypes(ops_, op, types, node.attrs);
  };
  const absl::StatusOr<Types> results = check();
  if (results.ok()) return Append(std::move(node), operands, *results);
  Fail(Annotate(results.status(), Describe(op, types)));
  return {Invalid()};
}

Exprs Builder::Foreign(const Exprs& operands, const Attrs& attrs, const Types& results) {
  const OpDef& op = *ops_.Find("foreign");
  absl::StatusOr<Attrs> normal = Normalize(op.attrs, attrs, 0, 0);
  Fail(Annotate(normal.status(), "foreign"));
  if (!CheckOperands(operands)) return {Invalid()};
  return Append({.op = &op, .attrs = *std::move(normal)}, operands, results);
}

Exprs Builder::Copy(Node node, const Exprs& operands) {
  CheckOperands(operands);
  node.after.clear();
  return Push(std::move(node), operands);
}

Exprs Builder::Expand(const OpDef& op, const Exprs& operands, const Attrs& attrs) {
  Exprs results;
  if (!operands.empty() && Widens(op, operands[0].dtype())) {
    const DType narrow = operands[0].dtype();
    for (const Expr& operand : operands) {
      Require(!IsFloat(operand.dtype()) || operand.dtype() == narrow,
              "float operands must have the same dtype");
    }
    if (op.on_unit && ops_.unit() != MatrixUnit::kNone) results = op.on_unit(operands, attrs);
    if (results.empty()) {
      Exprs wide = operands;
      for (Expr& operand : wide) {
        if (operand.dtype() == narrow) operand = Op("cast", {operand}, {{"dtype", DType::kF32}});
      }
      results = Add(op, wide, attrs);
    }
    for (Expr& result : results) {
      if (result.dtype() == DType::kF32) result = Op("cast", {result}, {{"dtype", narrow}});
    }
  } else {
    results = op.decompose(operands, attrs);
  }
  if (!Require(!results.empty(), "its decomposition returned nothing") || !CheckOperands(results))
    return {Invalid()};
  // An op's result is memory of its own, whatever its definition ends in.
  for (Expr& result : results) {
    const auto is_result = [&](const Expr& operand) { return operand.value() == result.value(); };
    if (op.mutates || !result.valid()) continue;
    if (result.node().op->aliases() || result.node().op->is_leaf() ||
        std::any_of(operands.begin(), operands.end(), is_result)) {
      result = Op("clone", {result});
    }
  }
  return results;
}

void Builder::StartScope(std::string prefix, const OpDef* source) {
  prefix_ = std::move(prefix);
  names_in_scope_ = 0;
  source_ = source;
}

void Builder::SetName(Expr value, std::string name) {
  if (value.valid()) nodes_[value.value().node].results[value.value().index].name = std::move(name);
}

bool Builder::Require(bool condition, absl::string_view message) {
  if (!condition) Fail(absl::InvalidArgumentError(message));
  return ok();
}

void Builder::Fail(absl::Status status) { status_.Update(std::move(status)); }

void Builder::RollBack(int size) {
  nodes_.resize(size);
  view_depths_.resize(size);
  status_ = absl::OkStatus();
}

absl::Status Builder::CheckWritable(Expr target) const {
  const Node* node = &target.node();
  for (; node->op->aliases(); node = &nodes_[node->operands[0].node]) {
    if (node->kind() == OpKind::kExpand)
      return lockstep::Invalid("cannot write through expand; clone it first");
  }
  if (node->kind() == OpKind::kConstant)
    return lockstep::Invalid("cannot write to a constant; clone it first");
  return absl::OkStatus();
}

absl::StatusOr<Graph> Builder::Finish(const Exprs& outputs) {
  if (!CheckOperands(outputs)) return status_;
  Graph graph;
  graph.nodes.assign(std::make_move_iterator(nodes_.begin()),
                     std::make_move_iterator(nodes_.end()));
  RollBack(0);
  for (const Expr& output : outputs) graph.outputs.push_back(output.value());
  MakeNamesUnique(graph);
  AttachEffectEdges(graph);
  return graph;
}

bool Builder::CheckOperands(const Exprs& operands) {
  for (const Expr& operand : operands) {
    Require(operand.valid() && &operand.builder() == this && operand.value().node < size(),
            "a value is missing or belongs to another graph");
  }
  return ok();
}

Exprs Builder::Append(Node node, const Exprs& operands, const Types& results) {
  if (!Require(!results.empty(), "an op needs at least one result")) return {Invalid()};
  for (const TensorType& type : results) {
    Fail(CheckLimits(type));
    node.results.push_back({"", type});
  }
  return Push(std::move(node), operands);
}

Exprs Builder::Push(Node node, const Exprs& operands) {
  if (size() >= kMaxNodes)
    Fail(PastLimit(absl::StrCat("the graph is past the limit of ", kMaxNodes, " nodes")));
  const int depth = ok() && node.op->aliases() ? view_depths_[operands[0].value().node] + 1 : 0;
  if (depth > kMaxViewDepth)
    Fail(PastLimit(absl::StrCat("views are nested past the limit of ", kMaxViewDepth)));
  Exprs results(node.results.size(), Invalid());
  if (!ok()) return results;
  for (Result& result : node.results) {
    if (!result.name.empty()) continue;
    result.name = absl::StrCat(prefix_, names_in_scope_++);
    node.source = source_;
  }
  node.operands.clear();
  for (const Expr& operand : operands) node.operands.push_back(operand.value());
  if (const Attr* stream = node.attrs.Find("stream"))
    next_stream_ = std::max(next_stream_, stream->integer + 1);
  for (int i = 0; i < std::ssize(results); ++i) results[i] = {this, {size(), i}};
  nodes_.push_back(std::move(node));
  view_depths_.push_back(depth);
  return results;
}

}  // namespace lockstep
