#include "compiler/lowering/elements.h"

#include <cmath>

namespace lockstep {

using enum ScalarOp;

TermId Elements::Read(Value value, const Index& index) {
  const int buffer = buffers_[value.node];
  if (buffer < 0) return Compute(graph_.producer(value), index);
  return terms_.Load(buffer, graph_.type(value).dtype,
                     terms_.Address(index, plan_.buffers[buffer].strides));
}

TermId Elements::ReadBroadcast(Value value, const Index& index) {
  const Shape& shape = graph_.type(value).shape;
  Index own(index.end() - std::ssize(shape), index.end());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) own[axis] = terms_.Number(0);
  }
  return Read(value, own);
}

TermId Elements::Unrounded(TermId half) {
  const Term& term = terms_[half];
  const bool rounds =
      term.kind == Term::Kind::kOp && term.op == kCast && terms_[term.args[0]].dtype == DType::kF32;
  return rounds ? term.args[0] : terms_.Cast(half, DType::kF32);
}

TermId Elements::Pointwise(const Node& node, const Index& index) {
  const ScalarOp op = node.op->scalar;
  const DType dtype = graph_.type(node.operands[0]).dtype;
  TermId x[3] = {kNoTerm, kNoTerm, kNoTerm};
  for (size_t k = 0; k < node.operands.size(); ++k) {
    x[k] = ReadBroadcast(node.operands[k], index);
    if (faults_(Fault::kInlineSkipsRounding) && IsHalf(dtype)) x[k] = Unrounded(x[k]);
  }
  if (op == kCast) return terms_.Cast(x[0], node.type().dtype);
  if (faults_(Fault::kInlineContractsFma) && op == kAdd && IsFloat(dtype) &&
      terms_[x[0]].kind == Term::Kind::kOp && terms_[x[0]].op == kMul) {
    return terms_.Op(kFma, terms_[x[0]].args[0], terms_[x[0]].args[1], x[1]);
  }
  return terms_.Cast(terms_.Op(op, x[0], x[1], x[2]), node.type().dtype);
}

TermId Elements::Rand(const Node& node, const Index& index) {
  const DType dtype = node.type().dtype, wide = IsHalf(dtype) ? DType::kF32 : dtype;
  const TermId seed = Read(node.operands[0], {});
  const TermId stream = terms_.Constant(DType::kI64, node.attrs.Int("stream"));
  const TermId bits =
      terms_.Op(kPhilox, seed, stream, terms_.Address(index, DenseStrides(node.type().shape)));
  const TermId top =
      terms_.Cast(terms_.Op(kShr, bits, terms_.Constant(DType::kU64, 64 - Precision(dtype))), wide);
  const TermId unit =
      terms_.Constant(wide, BitsFromDouble(wide, std::ldexp(1.0, -Precision(dtype))));
  return terms_.Cast(terms_.Op(kMul, top, unit), dtype);
}

// kNoTerm stands for a condition that always holds.
TermId Elements::Both(TermId a, TermId b) {
  return a == kNoTerm ? b : b == kNoTerm ? a : terms_.Op(kAnd, a, b);
}

TermId Elements::Select(TermId condition, TermId yes, TermId no) {
  return condition == kNoTerm ? yes : terms_.Op(kWhere, condition, yes, no);
}

Elements::Checked Elements::OnGrid(TermId position, int64_t start, int64_t step, int64_t count) {
  const TermId offset = terms_.Plus(position, -start);
  const TermId clamped = terms_.Clamp(offset, 0, (count - 1) * step);
  TermId inside = clamped == offset ? kNoTerm : terms_.Op(kEq, clamped, offset);
  if (step == 1) return {clamped, inside};
  if (faults_(Fault::kPadTruncatesIndex))
    inside = terms_.Op(kEq, terms_.Clamp(offset, 1 - step, (count - 1) * step), offset);
  const TermId remainder = terms_.Remainder(clamped, step);
  return {terms_.Quotient(clamped, step),
          Both(inside, terms_.Op(kEq, remainder, terms_.Number(0)))};
}

Elements::Checked Elements::CheckIndex(TermId position, int64_t size) {
  position = terms_.Cast(position, DType::kI64);
  if (!(terms_[position].is_index() && terms_[position].low >= 0) &&
      !faults_(Fault::kGatherNoWrap)) {
    const TermId negative = terms_.Op(kLt, position, terms_.Constant(DType::kI64, 0));
    position = terms_.Op(kWhere, negative,
                         terms_.Op(kAdd, position, terms_.Constant(DType::kI64, size)), position);
  }
  const TermId clamped = terms_.Clamp(position, 0, size - 1);
  return {clamped, clamped == position ? kNoTerm : terms_.Op(kEq, clamped, position)};
}

TermId Elements::Pad(const Node& node, Index index) {
  const TermId fill = Read(node.operands[1], {});
  const Shape &shape = graph_.type(node.operands[0]).shape, &interior = node.attrs.Ints("interior");
  if (NumElements(shape) == 0) return fill;
  TermId inside = kNoTerm;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Checked at = OnGrid(index[axis], node.attrs.Ints("low")[axis],
                              interior.empty() ? 1 : interior[axis] + 1, shape[axis]);
    index[axis] = at.index;
    inside = Both(inside, at.in_range);
  }
  return Select(inside, Read(node.operands[0], index), fill);
}

TermId Elements::Concat(const Node& node, Index index) {
  const int axis = node.attrs.axis();
  const TermId position = index[axis];
  TermId result = kNoTerm;
  int64_t start = 0;
  for (Value part : node.operands) {
    const int64_t size = graph_.type(part).shape[axis];
    if (size == 0) continue;
    const Checked at = OnGrid(position, start, 1, size);
    index[axis] = at.index;
    const TermId element = Read(part, index);
    result = result == kNoTerm ? element : Select(at.in_range, element, result);
    start += size;
  }
  return result;
}

TermId Elements::Compute(const Node& node, Index index) {
  const Attrs& attrs = node.attrs;
  const TensorType& type = node.type();
  const auto operand_shape = [&](int k) -> const Shape& {
    return graph_.type(node.operands[k]).shape;
  };
  switch (node.kind()) {
    case OpKind::kConstant:
      return terms_.Constant(type.dtype, node.data.bits(0));
    case OpKind::kIota:
      return index[0];
    case OpKind::kRand:
      return Rand(node, index);
    case OpKind::kPointwise:
      return Pointwise(node, index);
    case OpKind::kExpand:
      return ReadBroadcast(node.operands[0], index);
    case OpKind::kPad:
      return Pad(node, std::move(index));
    case OpKind::kConcat:
      return Concat(node, std::move(index));
    case OpKind::kReshape:
      index = terms_.Unflatten(terms_.Address(index, DenseStrides(type.shape)), operand_shape(0));
      break;
    case OpKind::kPermute: {
      const Index permuted = index;
      for (size_t i = 0; i < index.size(); ++i) index[attrs.Ints("perm")[i]] = permuted[i];
      break;
    }
    case OpKind::kSlice:
      index[attrs.axis()] =
          terms_.MulAdd(index[attrs.axis()], attrs.Int("step"), terms_.Number(attrs.Int("start")));
      break;
    case OpKind::kFlip:
      for (int64_t axis : attrs.Ints("axes"))
        index[axis] = terms_.MulAdd(index[axis], -1, terms_.Number(type.shape[axis] - 1));
      break;
    case OpKind::kUnfold:
      index[attrs.axis()] = terms_.Address({index[attrs.axis()], index.back()},
                                           {attrs.Int("step"), attrs.Int("dilation")});
      index.pop_back();
      break;
    case OpKind::kSliceUpdate: {
      const int64_t count = operand_shape(1)[attrs.axis()];
      if (count == 0) break;
      const TermId old = Read(node.operands[0], index);
      const Checked at = OnGrid(index[attrs.axis()], attrs.Int("start"),
                                count == 1 ? 1 : attrs.Int("step"), count);
      index[attrs.axis()] = at.index;
      return Select(at.in_range, Read(node.operands[1], index), old);
    }
    case OpKind::kGather: {
      const TermId zero = terms_.Constant(type.dtype, 0);
      if (operand_shape(0)[attrs.axis()] == 0) return zero;
      const Checked at = CheckIndex(Read(node.operands[1], index), operand_shape(0)[attrs.axis()]);
      index[attrs.axis()] = at.index;
      return Select(at.in_range, Read(node.operands[0], index), zero);
    }
    default:
      LS_CHECK(node.op->aliases());
  }
  return Read(node.operands[0], index);
}

}  // namespace lockstep
