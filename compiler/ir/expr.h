// Shorthands for Builder::Op, in which decompositions, gradients and importers are written.
// Pointwise ops broadcast. A plain number becomes a constant of the other operand's dtype.

#ifndef LOCKSTEP_COMPILER_IR_EXPR_H_
#define LOCKSTEP_COMPILER_IR_EXPR_H_

#include "compiler/ir/builder.h"

namespace lockstep {

// A rank-0 constant of the dtype of `like`.
Expr ScalarLike(Expr like, double value);
Expr Full(Builder& b, const TensorType& type, double value);
// i64[size]: 0, 1, 2, ...
Expr Arange(Builder& b, int64_t size);
// 0, 1, 2, ... along `axis`, in a shape that broadcasts against `like`.
Expr PositionsAlong(Expr like, int axis);

// Any op of one or two operands.
Expr Apply(absl::string_view op, Expr x, const Attrs& attrs = {});
Expr Apply(absl::string_view op, Expr x, Expr y);
Expr Apply(absl::string_view op, Expr x, double y);

#define LS_EXPR_OPERATOR(symbol, op)                                        \
  inline Expr operator symbol(Expr x, Expr y) { return Apply(op, x, y); }   \
  inline Expr operator symbol(Expr x, double y) { return Apply(op, x, y); } \
  inline Expr operator symbol(double x, Expr y) { return Apply(op, ScalarLike(y, x), y); }
LS_EXPR_OPERATOR(+, "add")
LS_EXPR_OPERATOR(-, "sub")
LS_EXPR_OPERATOR(*, "mul")
LS_EXPR_OPERATOR(/, "div")
LS_EXPR_OPERATOR(<, "lt")
LS_EXPR_OPERATOR(<=, "le")
LS_EXPR_OPERATOR(>, "gt")
LS_EXPR_OPERATOR(>=, "ge")
#undef LS_EXPR_OPERATOR
inline Expr operator-(Expr x) { return Apply("neg", x); }
inline Expr operator~(Expr x) { return Apply("not", x); }
inline Expr operator&(Expr x, Expr y) { return Apply("and", x, y); }
inline Expr operator|(Expr x, Expr y) { return Apply("or", x, y); }
template <typename Other>
Expr Equal(Expr x, Other y) {
  return Apply("eq", x, y);
}

Expr Where(Expr condition, Expr yes, Expr no);
Expr Where(Expr condition, Expr yes, double no);
Expr Where(Expr condition, double yes, Expr no);

// These return `x` itself when there is nothing to do.
Expr Cast(Expr x, DType dtype);
Expr Reshape(Expr x, const Shape& shape);
Expr Permute(Expr x, const Shape& perm);
Expr ExpandTo(Expr x, const Shape& shape);
Expr Slice(Expr x, int axis, int64_t start, int64_t stop, int64_t step = 1);
// Sums over the axes along which `shape` was broadcast to the shape of `x`.
Expr SumTo(Expr x, const Shape& shape);

// Negative axes count from the back.
Expr SwapAxes(Expr x, int a, int b);
Expr MoveAxis(Expr x, int from, int to);
// Inserts an axis of size 1, which becomes axis `axis` (not negative) of the result.
Expr Unsqueeze(Expr x, int axis);
// Reshapes a vector so that it broadcasts along `axis` of a tensor of rank `rank`.
Expr AlongAxis(Expr vector, int axis, int rank);
// Pads one axis.
Expr PadAxis(Expr x, Expr fill, int axis, int64_t low, int64_t high, int64_t interior = 0);

// `op` is sum, max, mean or any other reduction.
Expr Reduce(absl::string_view op, Expr x, const Shape& axes, bool keepdim = false);
Expr Matmul(Expr a, Expr b);
Expr Gather(Expr x, Expr index, int axis);
Expr IndexSelect(Expr x, Expr index, int axis);
Expr Scatter(Expr x, Expr index, Expr values, int axis, std::string combine = "none");

// begin, begin + 1, ..., end - 1.
Shape AxisRange(int64_t begin, int64_t end);
// The permutation that undoes `perm`.
Shape InversePermutation(const Shape& perm);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_IR_EXPR_H_
