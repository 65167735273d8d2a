// Scatters. The updates of one element apply in their order, so they belong to one thread: that of
// their line along the axis, or, once they are sorted by target, that of the element.

#include "compiler/lowering/axis_split.h"
#include "compiler/lowering/merge_sort.h"

namespace lockstep {
namespace {

using enum ScalarOp;
using ElementFn = StepBuilder::ElementFn;

// About so many elements can be read and written while a thread applies one update.
constexpr int64_t kElementsPerUpdate = int64_t{1} << 17;
// With so many lines the GPU is full without a sort.
constexpr int64_t kEnoughLines = 65536;

ScalarOp CombineOf(const Node& node) {
  const std::string& name = node.attrs.Text("combine");
  return name == "add"   ? kAdd
         : name == "mul" ? kMul
         : name == "min" ? kMin
         : name == "max" ? kMax
                         : kCopy;
}

// The indices or the values, from a copy if they lie in the target.
ElementFn Unshared(const Lowering& l, Value operand, const ElementFn& target_at) {
  const Shape& shape = l.graph.type(operand).shape;
  const TermId some_target = target_at(Index(shape.size(), l.terms.Number(0)));
  if (!l.Overlaps(l.elements.Read(operand, l.Probe(shape)), some_target, kNoTerm))
    return [&l, operand](const Index& at) { return l.elements.Read(operand, at); };
  const int staged = l.steps.AddScratch(l.graph.type(operand));
  l.Copy(operand, staged);
  return [&l, staged](const Index& at) { return l.steps.Element(staged, at); };
}

void ByLine(const Lowering& l, const Node& node, const ElementFn& target_at) {
  const int axis = node.attrs.axis();
  const AxisSplit split(l.graph.type(node.operands[1]).shape, {axis});
  Index at = split.AtVariables(l.terms);
  const Elements::Checked place =
      l.elements.CheckIndex(Unshared(l, node.operands[1], target_at)(at), node.type().shape[axis]);
  const TermId update = Unshared(l, node.operands[2], target_at)(at);
  at[axis] = place.index;
  const TermId target = target_at(at);
  Store store = l.steps.StoreTo(target, l.terms.Op(CombineOf(node), update, target));
  store.condition = place.in_range;
  store.each_step = true;
  l.steps.Add({.nest = {.form = Nest::Form::kSerial,
                        .rows = split.rows(),
                        .steps = split.steps(),
                        .stores = {store}}});
}

// The updates in the order of their targets. Lines whose indices are the same share one sort.
class SortedUpdates {
 public:
  SortedUpdates(const Lowering& l, const Node& node)
      : l_(l), shape_(l.graph.type(node.operands[1]).shape) {
    Terms& terms = l.terms;
    const int axis = node.attrs.axis();
    const Index probe = l.Probe(shape_);
    const TermId some_index = l.elements.Read(node.operands[1], probe);
    updates_ = shape_[axis];
    for (int i = 0; i < std::ssize(shape_); ++i) {
      if (i == axis || !l.DependsOn(some_index, probe[i])) shape_[i] = 1;
    }
    const int64_t lines = NumElements(shape_), size = node.type().shape[axis];
    const DType key_type = PositionType(size), narrow = PositionType(updates_);
    // An update that is out of range goes last, where no element looks.
    const auto target_of = [&](TermId line, TermId position) {
      Index at = terms.Unflatten(line, shape_);
      at[axis] = position;
      const Elements::Checked place =
          l.elements.CheckIndex(l.elements.Read(node.operands[1], at), size);
      return terms.Cast(place.in_range == kNoTerm
                            ? place.index
                            : terms.Op(kWhere, place.in_range, place.index, terms.Number(size)),
                        key_type);
    };
    const int targets = l.steps.AddScratch({key_type, {lines, updates_}});
    origins_ = l.steps.AddScratch({narrow, {lines, updates_}});
    MergeSort(
        l, {lines, updates_, target_of}, [&](TermId line, TermId key, TermId from, TermId to) {
          return std::vector{
              l.steps.StoreTo(l.steps.Element(targets, {line, to}), key),
              l.steps.StoreTo(l.steps.Element(origins_, {line, to}), terms.Cast(from, narrow))};
        });
    starts_ = l.steps.AddScratch({narrow, {lines, size + 1}});
    l.steps.Fill(starts_, [&](const Index& at) {
      const TermId own = terms.Cast(at[1], key_type);
      const auto is_earlier = [&](TermId position) {
        return terms.Op(kLt, l.steps.Element(targets, {at[0], position}), own);
      };
      return terms.Cast(CountPrefix(terms, updates_, is_earlier), narrow);
    });
  }

  // The element at `at`, after its updates.
  TermId Fold(const Node& node, Index at, TermId before, const ElementFn& update_at) const {
    Terms& terms = l_.terms;
    Shape strides = DenseStrides(shape_);
    for (size_t i = 0; i < strides.size(); ++i) strides[i] *= shape_[i] > 1;
    const TermId line = terms.Address(at, strides), own = at[node.attrs.axis()];
    const TermId first = AsIndex(terms, l_.steps.Element(starts_, {line, own}), updates_);
    const TermId end =
        AsIndex(terms, l_.steps.Element(starts_, {line, terms.Plus(own, 1)}), updates_);
    const TermId position =
        terms.Clamp(terms.MulAdd(terms.Var(kStep, updates_), 1, first), 0, updates_ - 1);
    at[node.attrs.axis()] =
        AsIndex(terms, l_.steps.Element(origins_, {line, position}), updates_ - 1);
    const TermId count = terms.Clamp(terms.MulAdd(first, -1, end), 0, updates_);
    return terms.Intern({.kind = Term::Kind::kFold,
                         .dtype = node.type().dtype,
                         .op = CombineOf(node),
                         .args = {update_at(at), before, count}});
  }

  int64_t updates() const { return updates_; }

 private:
  const Lowering& l_;
  Shape shape_;  // Of the lines that differ.
  int64_t updates_;
  int origins_, starts_;
};

bool SortsUpdates(const Lowering& l, const Node& node) {
  const TensorType& indices = l.graph.type(node.operands[1]);
  const int64_t updates = indices.shape[node.attrs.axis()];
  return updates > l.context.config.serial_elements &&
         indices.elements() / updates < kEnoughLines &&
         node.type().elements() / updates <= kElementsPerUpdate && l.Allow("merge_sort", "scatter");
}

void ByElement(const Lowering& l, const Node& node, const ElementFn& target_at) {
  const ElementFn update_at = Unshared(l, node.operands[2], target_at);
  const SortedUpdates sorted(l, node);
  const Index at = l.steps.RowIndex(node.type().shape);
  const TermId value = sorted.Fold(node, at, l.elements.Read(node.operands[0], at), update_at);
  l.steps.Add({.nest = {.form = Nest::Form::kFold,
                        .rows = node.type().elements(),
                        .steps = sorted.updates(),
                        .stores = {l.steps.StoreTo(target_at(at), value)}}});
}

}  // namespace

void LowerScatter(const Lowering& l, const Node& node, int buffer) {
  const auto target_at = [&](const Index& at) { return l.steps.Element(buffer, at); };
  if (SortsUpdates(l, node)) return ByElement(l, node, target_at);
  l.Copy(node.operands[0], buffer);
  if (l.graph.type(node.operands[1]).elements() > 0) ByLine(l, node, target_at);
}

void LowerScatterInto(const Lowering& l, const Node& node) {
  if (l.graph.type(node.operands[1]).elements() == 0) return;
  (SortsUpdates(l, node) ? ByElement : ByLine)(
      l, node, [&](const Index& at) { return l.elements.Read(node.operands[0], at); });
}

}  // namespace lockstep
