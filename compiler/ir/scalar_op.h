// The operations on single elements. Graphs, loop bodies and kernels all use this one list.
// docs/exactness.md defines their results.

#ifndef LOCKSTEP_COMPILER_IR_SCALAR_OP_H_
#define LOCKSTEP_COMPILER_IR_SCALAR_OP_H_

#include <cstdint>

// The float functions that compiler/math approximates, as X(Stem, the C library's name for it).
// Each is the enumerator kStem, and the functions StemF32 and StemF64. Every backend and the error
// bounds are generated from these two lists.
// clang-format off
#define LS_UNARY_ELEMENTARY_OPS(X)                                                          \
  X(Exp, exp) X(Expm1, expm1) X(Log, log) X(Log1p, log1p) X(Sigmoid, sigmoid) X(Tanh, tanh) \
  X(Erf, erf) X(Sin, sin) X(Cos, cos) X(Tan, tan) X(Asin, asin) X(Acos, acos) X(Atan, atan) \
  X(Sinh, sinh) X(Cosh, cosh) X(Asinh, asinh) X(Acosh, acosh) X(Atanh, atanh)
#define LS_BINARY_ELEMENTARY_OPS(X) X(Pow, pow) X(Atan2, atan2)
// clang-format on

namespace lockstep {

// clang-format off
enum class ScalarOp : uint8_t {
#define LS_ENUMERATOR(Stem, name) k##Stem,
  // One operand.
  kCopy, kCast, kNeg, kAbs, kSign, kNot, kSqrt, kFloor, kCeil, kTrunc, kRound,
  LS_UNARY_ELEMENTARY_OPS(LS_ENUMERATOR)
  // Two.
  kAdd, kSub, kMul, kDiv, kRem, kMin, kMax,
  LS_BINARY_ELEMENTARY_OPS(LS_ENUMERATOR)
  kAnd, kOr, kXor, kShl, kShr,
  kEq, kNe, kLt, kLe, kGt, kGe,
  // Three. kPhilox(seed, stream, position) gives 64 random bits, and appears only below graphs.
  kWhere, kFma, kPhilox,
#undef LS_ENUMERATOR
};
// clang-format on

constexpr int Arity(ScalarOp op) { return op < ScalarOp::kAdd ? 1 : op < ScalarOp::kWhere ? 2 : 3; }
constexpr bool IsComparison(ScalarOp op) { return op >= ScalarOp::kEq && op <= ScalarOp::kGe; }
constexpr bool IsElementary(ScalarOp op) {
  return (op > ScalarOp::kRound && op < ScalarOp::kAdd) ||
         (op > ScalarOp::kMax && op < ScalarOp::kAnd);
}

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_IR_SCALAR_OP_H_
