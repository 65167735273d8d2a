#include "compiler/lowering/lower.h"

#include <algorithm>
#include <bit>

#include "absl/container/flat_hash_set.h"
#include "compiler/ir/definition.h"
#include "compiler/ir/effects.h"
#include "compiler/lowering/axis_split.h"
#include "compiler/lowering/inlining.h"
#include "compiler/lowering/node_lowerings.h"

namespace lockstep {
namespace {

using enum ScalarOp;
using Form = Nest::Form;
using Role = Buffer::Role;

// Larger windows are shared between threads, like other reductions.
constexpr int64_t kMostUnrolledPlaces = 32;

class GraphLowering {
 public:
  GraphLowering(const Graph& graph, const Context& context)
      : graph_(graph),
        faults_(context.faults),
        inlining_(ChooseInlining(graph, context)),
        plan_{Terms(context.faults)},
        terms_(plan_.terms),
        elements_(graph, plan_, context.faults),
        steps_(plan_, context),
        lowering_{graph, context, plan_, terms_, elements_, steps_} {}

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
      return node.kind() == OpKind::kCopyInto ? CopyInto(node) : LowerScatterInto(lowering_, node);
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
        return LowerRank(lowering_, node, buffer);
      case OpKind::kScan:
        return Scan(node, buffer);
      case OpKind::kMatmul:
        return LowerMatmul(lowering_, node, buffer);
      case OpKind::kComposite:
        return (node.is("top_indices") ? LowerTopIndices : LowerAttention)(lowering_, node, buffer);
      case OpKind::kCustom:
        return CallHost(node, buffer);
      case OpKind::kScatter:
        return LowerScatter(lowering_, node, buffer);
      default:
        if (node.kind() == OpKind::kConcat && node.operands.size() > kMostSelectedParts)
          return ConcatParts(node, buffer);
        steps_.Fill(buffer, [&](const Index& at) { return elements_.Compute(node, at); });
    }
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
    if (buffer < 0) lowering_.Copy(value, buffer = steps_.AddScratch(graph_.type(value)));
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

  // Whether the value is picked from another as it is read, so that its rows are not runs in
  // memory.
  bool IsWindows(Value value) const {
    const Node& node = graph_.producer(value);
    if (!inlining_.inlined[value.node]) return false;
    if (node.is("cast")) return IsWindows(node.operands[0]);
    return node.kind() == OpKind::kUnfold || node.kind() == OpKind::kGather;
  }

  void ReduceWindows(const Node& node, const AxisSplit& split, int buffer) {
    const TermId row = terms_.Var(kRow, split.rows());
    const std::function<TermId(int64_t, int64_t)> tree = [&](int64_t first, int64_t count) {
      if (count == 1)
        return elements_.Read(node.operands[0], split.At(terms_, row, terms_.Number(first)));
      const int64_t left = faults_(Fault::kUnrollLeftToRight)
                               ? count - 1
                               : static_cast<int64_t>(std::bit_floor<uint64_t>(count - 1));
      const TermId earlier = tree(first, left);
      return terms_.Op(node.op->scalar, earlier, tree(first + left, count - left));
    };
    steps_.Fill(buffer, [&](const Index&) { return tree(0, split.steps()); });
  }

  void Reduce(const Node& node, int buffer) {
    const Value x = node.operands[0];
    const TensorType& type = graph_.type(x);
    const ScalarOp op = node.op->scalar;
    if (type.elements() == 0)
      return lowering_.FillWith(buffer, op == kAdd ? 0 : ReductionIdentity(op, type.dtype));
    const AxisSplit split(type.shape, node.attrs.Ints("axes"));
    if (split.steps() <= kMostUnrolledPlaces && IsWindows(x) && lowering_.Allow("unroll", "window"))
      return ReduceWindows(node, split, buffer);
    steps_.Reduce(buffer,
                  {op, split.rows(), split.steps(), split.columns(),
                   [&](TermId i, TermId j) { return elements_.Read(x, split.At(terms_, i, j)); },
                   [&](TermId i, TermId j) {
                     return terms_.Address(split.At(terms_, i, j), DenseStrides(type.shape));
                   }});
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

  void CopyInto(const Node& node) {
    const TensorType& type = node.type();
    const Index at = steps_.RowIndex(type.shape);
    const TermId target = elements_.Read(node.operands[0], at);
    TermId value = elements_.ReadBroadcast(node.operands[1], at);
    const Node& source = graph_.producer(node.operands[1]);
    const bool overlooked = faults_(Fault::kFuseWriteWithRead) && !source.op->aliases() &&
                            inlining_.inlined[node.operands[1].node];
    if (lowering_.Overlaps(value, target, target) && !overlooked) {
      const int staged = steps_.AddScratch(type);
      steps_.Fill(staged, [&](const Index&) { return value; });
      value = steps_.Element(staged, at);
    }
    steps_.Add({.nest = {.rows = type.elements(), .stores = {steps_.StoreTo(target, value)}}});
  }

  const Graph& graph_;
  const Faults faults_;
  const Inlining inlining_;
  Plan plan_;
  Terms& terms_;
  Elements elements_;
  StepBuilder steps_;
  const Lowering lowering_;
};

}  // namespace

absl::StatusOr<Plan> Lower(const Graph& graph, const Context& context) {
  if (!graph.Has(OpKind::kCustom) && !graph.Has(OpKind::kComposite))
    return GraphLowering(graph, context).Run();
  // Only now that no pass is left to look inside them do custom ops show their device code. What
  // has stayed whole is opened too, unless it takes its own lowering.
  absl::flat_hash_set<const Node*> whole;
  for (const Node& node : graph.nodes) {
    if (node.kind() != OpKind::kComposite) continue;
    const bool own = node.is("top_indices")
                         ? context.GateOf("merge_sort").Allow("top", node.name())
                         : node.is("unit_attention") && FitsOneKernel(graph, node) &&
                               context.GateOf("fuse_attention").Allow("fuse", node.name());
    if (own) whole.insert(&node);
  }
  LS_ASSIGN_OR_RETURN(const Graph opened, InlineDefinitions(graph, context.ops, "c",
                                                            [&](const Graph&, const Node& node) {
                                                              return !whole.contains(&node);
                                                            }));
  return GraphLowering(opened, context).Run();
}

}  // namespace lockstep
