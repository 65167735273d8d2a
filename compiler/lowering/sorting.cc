// The ops that sort.

#include "compiler/lowering/axis_split.h"
#include "compiler/lowering/merge_sort.h"

namespace lockstep {
namespace {

Lines LinesOf(const Lowering& l, const Node& node, const AxisSplit& split, bool descending) {
  const auto key = [&](TermId line, TermId position) {
    return l.elements.Read(node.operands[0], split.At(l.terms, line, position));
  };
  return {split.rows(), split.steps(), key, descending};
}

}  // namespace

void LowerRank(const Lowering& l, const Node& node, int buffer) {
  const Shape& shape = node.type().shape;
  const int axis = node.attrs.axis();
  const bool descending = node.attrs.Flag("descending");
  if (shape[axis] > l.context.config.serial_elements && l.Allow("merge_sort", "rank")) {
    const AxisSplit split(shape, {axis});
    return MergeSort(
        l, LinesOf(l, node, split, descending), [&](TermId line, TermId, TermId from, TermId to) {
          return std::vector{
              l.steps.StoreTo(l.steps.Element(buffer, split.At(l.terms, line, from)), to)};
        });
  }
  // Counts the elements that sort before each one.
  const auto comes_before = [&](TermId row, TermId step) {
    Index at = l.terms.Unflatten(row, shape);
    const TermId own = l.elements.Read(node.operands[0], at);
    const TermId earlier = l.terms.Op(ScalarOp::kLt, step, std::exchange(at[axis], step));
    const TermId other = l.elements.Read(node.operands[0], at);
    return l.terms.Cast(SortsBefore(l.terms, other, own, earlier, descending), DType::kI64);
  };
  l.steps.Reduce(buffer, {ScalarOp::kAdd, NumElements(shape), shape[axis], false, comes_before});
}

void LowerTopIndices(const Lowering& l, const Node& node, int buffer) {
  const AxisSplit source(l.graph.type(node.operands[0]).shape, {node.attrs.axis()}),
      result(node.type().shape, {node.attrs.axis()});
  Lines lines = LinesOf(l, node, source, node.attrs.Flag("largest"));
  lines.kept = result.steps();
  MergeSort(l, lines, [&](TermId line, TermId, TermId from, TermId to) {
    return std::vector{
        l.steps.StoreTo(l.steps.Element(buffer, result.At(l.terms, line, to)), from)};
  });
}

}  // namespace lockstep
