#include "compiler/runtime/sim_ops.h"

#include <bit>
#include <type_traits>

#include "compiler/math/arithmetic.h"
#include "compiler/math/elementary.h"

namespace lockstep {
namespace {

using enum ScalarOp;
using math::f32, math::f64, math::u16, math::u64;

template <typename T>
using Word =
    std::conditional_t<sizeof(T) == 1, uint8_t,
                       std::conditional_t<sizeof(T) == 2, uint16_t,
                                          std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;

template <typename T>
T As(Bits bits) {
  return std::bit_cast<T>(static_cast<Word<T>>(bits));
}

template <typename T, auto kFunction>
void Each(Bits* out, const Bits* a, const Bits* b, const Bits* c, int threads) {
  // There are hundreds of these loops, and unrolling them all costs more to build than it saves.
#pragma clang loop vectorize(disable) unroll(disable)
  for (int i = 0; i < threads; ++i) {
    const auto result = [&] {
      if constexpr (std::is_invocable_v<decltype(kFunction), T>) {
        return kFunction(As<T>(a[i]));
      } else if constexpr (std::is_invocable_v<decltype(kFunction), T, T>) {
        return kFunction(As<T>(a[i]), As<T>(b[i]));
      } else {
        return kFunction(As<T>(a[i]), As<T>(b[i]), As<T>(c[i]));
      }
    }();
    out[i] = std::bit_cast<Word<decltype(result)>>(result);
  }
}

// f16 and bf16 are handled before this is asked.
template <typename Visit>
BlockOp WithType(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::kI8:
      return visit(math::i8{});
    case DType::kI16:
      return visit(math::i16{});
    case DType::kI32:
      return visit(math::i32{});
    case DType::kI64:
      return visit(math::i64{});
    case DType::kU16:
      return visit(u16{});
    case DType::kU32:
      return visit(math::u32{});
    case DType::kU64:
      return visit(u64{});
    case DType::kF32:
      return visit(f32{});
    case DType::kF64:
      return visit(f64{});
    default:
      LS_CHECK(!IsHalf(dtype));
      return visit(math::u8{});
  }
}

template <typename To, typename From>
To Convert(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return math::Saturate<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

BlockOp FindCast(DType from, DType to) {
  if (IsHalf(from))
    return from == DType::kF16 ? Each<u16, math::WidenF16> : Each<u16, math::WidenBF16>;
  if (IsHalf(to))
    return to == DType::kF16 ? Each<f32, math::NarrowF16> : Each<f32, math::NarrowBF16>;
  return WithType(from, [&]<typename From>(From) {
    return WithType(to, []<typename To>(To) -> BlockOp { return Each<From, Convert<To, From>>; });
  });
}

#define LS_OPERATOR(Stem, symbol) \
  if (op == k##Stem) return Each<T, [](T a, T b) { return a symbol b; }>;

template <typename T>
BlockOp FindFloatOp(ScalarOp op) {
  LS_OPERATOR(Add, +)
  LS_OPERATOR(Sub, -)
  LS_OPERATOR(Mul, *)
  LS_OPERATOR(Div, /)
  if (op == kNeg) return Each<T, [](T a) { return -a; }>;
#define LS_NAMED(Op, Stem) \
  if (op == Op) return sizeof(T) == 4 ? Each<f32, math::Stem##F32> : Each<f64, math::Stem##F64>;
#define LS_CASE(Stem, ...) LS_NAMED(k##Stem, Stem)
  LS_BINARY_FLOAT_OPS(LS_CASE)
  LS_UNARY_FLOAT_OPS(LS_CASE)
  LS_CASE(Fma)
  LS_NAMED(kRem, Fmod)
#undef LS_CASE
#undef LS_NAMED
  return nullptr;
}

template <typename T>
BlockOp FindTypedOp(ScalarOp op) {
  LS_OPERATOR(Eq, ==)
  LS_OPERATOR(Ne, !=)
  LS_OPERATOR(Lt, <)
  LS_OPERATOR(Le, <=)
  LS_OPERATOR(Gt, >)
  LS_OPERATOR(Ge, >=)
  if constexpr (std::is_floating_point_v<T>) {
    return FindFloatOp<T>(op);
  } else {
#define LS_CASE(Stem) \
  if (op == k##Stem) return Each<T, math::Stem##Int<T>>;
    LS_BINARY_INT_OPS(LS_CASE)
    LS_UNARY_INT_OPS(LS_CASE)
#undef LS_CASE
    return nullptr;
  }
}

#undef LS_OPERATOR

}  // namespace

BlockOp FindBlockOp(ScalarOp op, DType from, DType to) {
  if (op == kWhere)
    return Each<u64, [](u64 condition, u64 yes, u64 no) { return condition != 0 ? yes : no; }>;
  if (op == kPhilox) return Each<u64, math::Philox>;
  if (op == kCast) return FindCast(from, to);
  const BlockOp found = WithType(from, [&]<typename T>(T) { return FindTypedOp<T>(op); });
  LS_CHECK(found != nullptr);
  return found;
}

}  // namespace lockstep
