#include "compiler/lowering/lower.h"

#include <algorithm>

#include "compiler/ir/definition.h"
#include "compiler/ir/effects.h"
#include "compiler/lowering/inlining.h"
#include "compiler/lowering/step_builder.h"

namespace lockstep {
namespace {

using enum ScalarOp;
using Form = Nest::Form;
using Role = Buffer::Role;

// With fewer neighbouring results than this, threads are better spread along the reduced axes.
constexpr int64_t kLeastColumns = 16;

// A shape whose axes are divided between the rows and the steps of a nest.
class AxisSplit {
 public:
  AxisSplit(const Shape& shape, const Shape& step_axes) {
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      is_step_.push_back(std::ranges::count(step_axes, axis) > 0);
      (is_step_.back() ? steps_ : rows_).push_back(shape[axis]);
      if (shape[axis] != 1) trailing_rows_ = is_step_.back() ? 1 : trailing_rows_ * shape[axis];
    }
  }

  int64_t rows() const { return NumElements(rows_); }
  int64_t steps() const { return NumElements(steps_); }
  bool columns() const { return trailing_rows_ >= kLeastColumns; }

  Index At(Terms& terms, TermId row, TermId step) const {
    const Index parts[] = {terms.Unflatten(row, rows_), terms.Unflatten(step, steps_)};
    size_t next[] = {0, 0};
    Index index;
    for (bool is_step : is_step_) index.push_back(parts[is_step][next[is_step]++]);
    return index;
  }
  Index AtVariables(Terms& terms) const {
    const TermId row = terms.Var(kRow, rows());
    return At(terms, row, terms.Var(kStep, steps()));
  }

 private:
  std::vector<bool> is_step_;
  Shape rows_, steps_;
  int64_t trailing_rows_ = 1;
};

ScalarOp CombineOf(const std::string& name) {
  return name == "add"   ? kAdd
         : name == "mul" ? kMul
         : name == "min" ? kMin
         : name == "max" ? kMax
                         : kCopy;
}

class Lowering {
 public:
  Lowering(const Graph& graph, const Context& context)
      : graph_(graph),
        faults_(context.faults),
        inlining_(ChooseInlining(graph, context)),
        plan_{Terms(context.faults)},
        terms_(plan_.terms),
        elements_(graph, plan_, context.faults),
        steps_(plan_, context) {}

  Plan Run() && {
    for (int i = 0; i < graph_.size(); ++i) LowerNode(i);
    for (size_t k = 0; k < graph_.outputs.size(); ++k) {
      const Value output = graph_.outputs[k];
      if (FindDense(output) < 0) steps_.Begin(absl::StrCat("output:", k), nullptr);
      plan_.outputs.push_back(Dense(output));
      Buffer& buffer = plan_.buffers[plan_.outputs.back().buffer];
      if (buffer.temporary()) buffer.role = Role::kOutput;
    }
    for (int input : MutatedInputs(graph_)) plan_.mutated.push_back(elements_.buffer(input));
    return std::move(plan_);
  }

 private:
  void LowerNode(int i) {
    const Node& node = graph_.nodes[i];
    if (inlining_.inlined[i] && !node.op->mutates) return;
    if (node.op->is_leaf()) return Leaf(i);
    const bool empty = node.type().elements() == 0;
    if (!empty || node.op->host) steps_.Begin(node.name(), inlining_.regions[i]);
    if (node.op->mutates) {
      if (empty) return;
      return node.kind() == OpKind::kCopyInto ? CopyInto(node)
                                              : ScatterInto(node, [&](const Index& at) {
                                                  return elements_.Read(node.operands[0], at);
                                                });
    }
    const int buffer = steps_.AddBuffer(node.name(), node.type());
    if (!empty || node.op->host) Produce(node, buffer);
    elements_.SetBuffer(i, buffer);
  }

  void Leaf(int i) {
    const Node& node = graph_.nodes[i];
    const bool is_input = node.kind() == OpKind::kInput;
    const int buffer =
        steps_.AddBuffer(node.name(), node.type(), is_input ? Role::kInput : Role::kConstant);
    elements_.SetBuffer(i, buffer);
    if (!is_input) {
      plan_.buffers[buffer].data = node.data;
      return;
    }
    plan_.inputs.push_back(buffer);
    if (!node.attrs.Ints("strides").empty())
      plan_.buffers[buffer].strides = node.attrs.Ints("strides");
  }

  void Produce(const Node& node, int buffer) {
    switch (node.kind()) {
      case OpKind::kReduce:
        return Reduce(node, buffer);
      case OpKind::kRank:
        return Rank(node, buffer);
      case OpKind::kScan:
        return Scan(node, buffer);
      case OpKind::kMatmul:
        return Matmul(node, buffer);
      case OpKind::kCustom:
        return CallHost(node, buffer);
      case OpKind::kScatter:
        Copy(node.operands[0], buffer);
        return ScatterInto(node, [&](const Index& at) { return steps_.Element(buffer, at); });
      default:
        if (node.kind() == OpKind::kConcat && node.operands.size() > kMostSelectedParts)
          return ConcatParts(node, buffer);
        steps_.Fill(buffer, [&](const Index& at) { return elements_.Compute(node, at); });
    }
  }

  void Copy(Value value, int buffer) {
    steps_.Fill(buffer, [&](const Index& at) { return elements_.Read(value, at); });
  }

  void FillWith(int buffer, Bits bits) {
    steps_.Fill(buffer, [&](const Index&) {
      return terms_.Constant(plan_.buffers[buffer].type.dtype, bits);
    });
  }

  // The buffer that holds exactly this value's elements in row-major order, or -1.
  int FindDense(Value value) const {
    for (const Node* node; (node = &graph_.producer(value))->op->aliases();
         value = node->operands[0]) {
      if (node->op->is_view() && node->kind() != OpKind::kReshape) return -1;
    }
    const int buffer = elements_.buffer(value.node);
    return buffer >= 0 && plan_.buffers[buffer].strides == DenseStrides(graph_.type(value).shape)
               ? buffer
               : -1;
  }

  BufferView Dense(Value value) {
    int buffer = FindDense(value);
    if (buffer < 0) Copy(value, buffer = steps_.AddScratch(graph_.type(value)));
    return {buffer, graph_.type(value)};
  }

  void CallHost(const Node& node, int buffer) {
    HostCall call = {node.op, node.attrs, {}, buffer};
    for (Value operand : node.operands) call.operands.push_back(Dense(operand));
    steps_.Add({.host = std::move(call)});
  }

  void ConcatParts(const Node& node, int buffer) {
    int64_t start = 0;
    for (Value part : node.operands) {
      const TensorType& type = graph_.type(part);
      if (type.elements() == 0) continue;
      Index at = steps_.RowIndex(type.shape);
      const TermId value = elements_.Read(part, at);
      at[node.attrs.axis()] = terms_.Plus(at[node.attrs.axis()], start);
      steps_.Add({.nest = {.rows = type.elements(),
                           .stores = {steps_.StoreTo(steps_.Element(buffer, at), value)}}});
      start += type.shape[node.attrs.axis()];
    }
  }

  void Reduce(const Node& node, int buffer) {
    const Value x = node.operands[0];
    const TensorType& type = graph_.type(x);
    const ScalarOp op = node.op->scalar;
    if (type.elements() == 0)
      return FillWith(buffer, op == kAdd ? 0 : ReductionIdentity(op, type.dtype));
    const AxisSplit split(type.shape, node.attrs.Ints("axes"));
    steps_.Reduce(buffer,
                  {op, split.rows(), split.steps(), split.columns(),
                   [&](TermId i, TermId j) { return elements_.Read(x, split.At(terms_, i, j)); },
                   [&](TermId i, TermId j) {
                     return terms_.Address(split.At(terms_, i, j), DenseStrides(type.shape));
                   }});
  }

  // NaN is larger than all else.
  TermId Less(TermId a, TermId b) {
    const TermId less = terms_.Op(kLt, a, b);
    if (!IsFloat(terms_[a].dtype)) return less;
    const TermId a_is_number = terms_.Op(kEq, a, a);
    return terms_.Op(kOr, less, terms_.Op(kAnd, a_is_number, terms_.Op(kNe, b, b)));
  }

  // Counts the elements that sort before each one.
  void Rank(const Node& node, int buffer) {
    const Shape& shape = node.type().shape;
    const int axis = node.attrs.axis();
    const auto comes_before = [&](TermId row, TermId step) {
      Index at = terms_.Unflatten(row, shape);
      TermId own = elements_.Read(node.operands[0], at);
      const TermId earlier = terms_.Op(kLt, step, std::exchange(at[axis], step));
      TermId other = elements_.Read(node.operands[0], at);
      if (node.attrs.Flag("descending")) std::swap(own, other);
      const TermId not_after = terms_.Op(kNot, Less(own, other));
      return terms_.Cast(terms_.Op(kWhere, earlier, not_after, Less(other, own)), DType::kI64);
    };
    steps_.Reduce(buffer, {kAdd, NumElements(shape), shape[axis], false, comes_before});
  }

  void Scan(const Node& node, int buffer) {
    const AxisSplit split(node.type().shape, {node.attrs.axis()});
    const Index at = split.AtVariables(terms_);
    const TermId sum = terms_.Intern({.kind = Term::Kind::kScan,
                                      .dtype = node.type().dtype,
                                      .args = {elements_.Read(node.operands[0], at)}});
    Store store = steps_.StoreTo(steps_.Element(buffer, at), sum);
    store.each_step = true;
    steps_.Add({.nest = {.form = Form::kSerial,
                         .rows = split.rows(),
                         .steps = split.steps(),
                         .stores = {store}},
                .position = store.address});
  }

  void Matmul(const Node& node, int buffer) {
    const TensorType& type = node.type();
    const int64_t k = graph_.type(node.operands[0]).shape.back();
    if (k == 0) return FillWith(buffer, 0);
    Index left = steps_.RowIndex(type.shape), right = left;
    left.back() = right.end()[-2] = terms_.Var(kStep, k);
    const TermId dot = terms_.Intern({.kind = Term::Kind::kDot,
                                      .dtype = type.dtype,
                                      .args = {elements_.ReadBroadcast(node.operands[0], left),
                                               elements_.ReadBroadcast(node.operands[1], right)}});
    steps_.Add({.nest = {.form = Form::kMatmul,
                         .rows = type.elements(),
                         .steps = k,
                         .m = type.shape.end()[-2],
                         .n = type.shape.back(),
                         .stores = {{buffer, terms_.Var(kRow, type.elements()), dot}}}});
  }

  // Whether `value` loads from the buffer of `target` any element but `allowed`.
  bool Overlaps(TermId value, TermId target, TermId allowed) const {
    return std::ranges::any_of(terms_.Reachable({value}), [&](TermId id) {
      return id != allowed && terms_[id].kind == Term::Kind::kLoad &&
             terms_[id].a == terms_[target].a;
    });
  }

  void CopyInto(const Node& node) {
    const TensorType& type = node.type();
    const Index at = steps_.RowIndex(type.shape);
    const TermId target = elements_.Read(node.operands[0], at);
    TermId value = elements_.ReadBroadcast(node.operands[1], at);
    const Node& source = graph_.producer(node.operands[1]);
    const bool overlooked = faults_(Fault::kFuseWriteWithRead) && !source.op->aliases() &&
                            inlining_.inlined[node.operands[1].node];
    if (Overlaps(value, target, target) && !overlooked) {
      const int staged = steps_.AddScratch(type);
      steps_.Fill(staged, [&](const Index&) { return value; });
      value = steps_.Element(staged, at);
    }
    steps_.Add({.nest = {.rows = type.elements(), .stores = {steps_.StoreTo(target, value)}}});
  }

  // One thread applies all the updates of a line along the axis, in their order.
  void ScatterInto(const Node& node, const StepBuilder::ElementFn& target_at) {
    const Shape& shape = graph_.type(node.operands[1]).shape;
    if (NumElements(shape) == 0) return;
    const int axis = node.attrs.axis();
    const AxisSplit split(shape, {axis});
    Index at = split.AtVariables(terms_);
    const TermId some_target = target_at(Index(shape.size(), terms_.Number(0)));
    const auto read = [&](Value operand) {
      const TermId value = elements_.Read(operand, at);
      if (!Overlaps(value, some_target, kNoTerm)) return value;
      const int staged = steps_.AddScratch(graph_.type(operand));
      Copy(operand, staged);
      return steps_.Element(staged, at);
    };
    const Elements::Checked place =
        elements_.CheckIndex(read(node.operands[1]), node.type().shape[axis]);
    const TermId update = read(node.operands[2]);
    at[axis] = place.index;
    const TermId target = target_at(at);
    Store store =
        steps_.StoreTo(target, terms_.Op(CombineOf(node.attrs.Text("combine")), update, target));
    store.condition = place.in_range;
    store.each_step = true;
    steps_.Add({.nest = {.form = Form::kSerial,
                         .rows = split.rows(),
                         .steps = split.steps(),
                         .stores = {store}}});
  }

  const Graph& graph_;
  const Faults faults_;
  const Inlining inlining_;
  Plan plan_;
  Terms& terms_;
  Elements elements_;
  StepBuilder steps_;
};

}  // namespace

absl::StatusOr<Plan> Lower(const Graph& graph, const Context& context) {
  if (!graph.Has(OpKind::kCustom)) return Lowering(graph, context).Run();
  // Only now that no pass is left to look inside them do custom ops show their device code.
  LS_ASSIGN_OR_RETURN(
      const Graph opened,
      InlineDefinitions(graph, context.ops, "c", [&](const Graph& owner, const Node& node) {
        return &owner != &graph || node.kind() == OpKind::kCustom;
      }));
  return Lowering(opened, context).Run();
}

}  // namespace lockstep
