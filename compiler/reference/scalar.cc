#include "compiler/reference/scalar.h"

#include <array>
#include <bit>
#include <cmath>
#include <type_traits>

#include "compiler/math/elementary.h"

namespace lockstep {
namespace {

using enum ScalarOp;

template <typename T>
bool Compare(ScalarOp op, T a, T b) {
  switch (op) {
    case kEq:
      return a == b;
    case kNe:
      return a != b;
    case kLt:
      return a < b;
    case kLe:
      return a <= b;
    case kGt:
      return a > b;
    default:
      return a >= b;
  }
}

template <typename T>
T ApplyFloat(ScalarOp op, T a, T b, T c) {
  constexpr bool kSingle = std::is_same_v<T, float>;
  switch (op) {
#define LS_CALL(Stem, ...)                 \
  case k##Stem:                            \
    if constexpr (kSingle) {               \
      return math::Stem##F32(__VA_ARGS__); \
    } else {                               \
      return math::Stem##F64(__VA_ARGS__); \
    }
#define LS_UNARY(Stem, name) LS_CALL(Stem, a)
#define LS_BINARY(Stem, name) LS_CALL(Stem, a, b)
    LS_UNARY_ELEMENTARY_OPS(LS_UNARY)
    LS_BINARY_ELEMENTARY_OPS(LS_BINARY)
#undef LS_BINARY
#undef LS_UNARY
#undef LS_CALL
    case kNeg:
      return -a;
    case kAbs:
      return std::fabs(a);
    case kSign:
      return std::isnan(a) ? a : static_cast<T>((a > 0) - (a < 0));
    case kSqrt:
      return std::sqrt(a);
    case kFloor:
      return std::floor(a);
    case kCeil:
      return std::ceil(a);
    case kTrunc:
      return std::trunc(a);
    case kRound:
      return std::nearbyint(a);
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      return a / b;
    case kRem:
      return std::fmod(a, b);
    case kFma:
      return std::fma(a, b, c);
    default:
      break;
  }
  LS_CHECK(op == kMin || op == kMax);
  if (std::isnan(a) || std::isnan(b)) return a + b;
  const bool a_is_less = a < b || (a == b && std::signbit(a));
  return a_is_less == (op == kMin) ? a : b;
}

// Wide enough that no operation on 64-bit integers of either sign overflows, but multiplication.
using Wide = __int128;

Wide IntegerPower(Wide base, Wide exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  if (exponent == 0) return 1;
  const auto half = static_cast<uint64_t>(IntegerPower(base, exponent / 2));
  return half * half * (exponent % 2 == 0 ? 1 : static_cast<uint64_t>(base));
}

Wide ApplyInteger(ScalarOp op, int width, Wide a, Wide b) {
  const bool shifts_all = b < 0 || b >= width;
  switch (op) {
    case kNeg:
      return -a;
    case kAbs:
      return a < 0 ? -a : a;
    case kSign:
      return (a > 0) - (a < 0);
    case kNot:
      return ~a;
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
    case kDiv:
      return b == 0 ? 0 : a / b;
    case kRem:
      return b == 0 ? 0 : a % b;
    case kMin:
      return a < b ? a : b;
    case kMax:
      return a < b ? b : a;
    case kPow:
      return IntegerPower(a, b);
    case kAnd:
      return a & b;
    case kOr:
      return a | b;
    case kXor:
      return a ^ b;
    case kShl:
      return shifts_all ? 0 : a << b;
    default:
      LS_CHECK(op == kShr);
      return a >> (shifts_all ? width : b);
  }
}

Wide Widen(DType dtype, Bits bits) {
  return IsSigned(dtype) ? Wide{BitsToInt(dtype, bits)} : Wide{bits};
}

}  // namespace

Bits ApplyScalar(ScalarOp op, DType dtype, Bits a, Bits b, Bits c) {
  if (op == kCopy) return a;
  if (op == kWhere) return a ? b : c;
  if (!IsFloat(dtype)) {
    if (IsComparison(op)) return Compare(op, Widen(dtype, a), Widen(dtype, b));
    const auto result = static_cast<int64_t>(
        ApplyInteger(op, 8 * ByteSize(dtype), Widen(dtype, a), Widen(dtype, b)));
    return dtype == DType::kBool ? result & 1 : BitsFromInt(dtype, result);
  }
  if (IsComparison(op)) return Compare(op, BitsToDouble(dtype, a), BitsToDouble(dtype, b));
  if (dtype == DType::kF64) {
    return std::bit_cast<Bits>(ApplyFloat(op, std::bit_cast<double>(a), std::bit_cast<double>(b),
                                          std::bit_cast<double>(c)));
  }
  const auto single = [&](Bits bits) {
    return dtype == DType::kF32 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                                : static_cast<float>(BitsToDouble(dtype, bits));
  };
  const float result = ApplyFloat(op, single(a), single(b), single(c));
  return dtype == DType::kF32 ? std::bit_cast<uint32_t>(result) : BitsFromDouble(dtype, result);
}

Bits ConvertScalar(DType from, DType to, Bits a) {
  if (IsFloat(from)) return BitsFromDouble(to, BitsToDouble(from, a));
  if (from != DType::kU64 || !IsFloat(to)) return BitsFromInt(to, BitsToInt(from, a));
  return BitsFromDouble(to, to == DType::kF64 ? static_cast<double>(a) : static_cast<float>(a));
}

Bits IdentityOf(ScalarOp op, DType dtype) {
  if (op == kMin) return HighestBits(dtype);
  if (op == kMax) return LowestBits(dtype);
  return BitsFromDouble(dtype, op == kMul ? 1 : -0.0);
}

uint64_t RandomBits(uint64_t seed, uint64_t stream, uint64_t position) {
  const auto low = [](uint64_t x) { return static_cast<uint32_t>(x); };
  const auto high = [](uint64_t x) { return static_cast<uint32_t>(x >> 32); };
  std::array<uint32_t, 4> block = {low(position / 2), high(position / 2), low(stream),
                                   high(stream)};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * block[0],
                   second = uint64_t{0xCD9E8D57} * block[2];
    block = {high(second) ^ block[1] ^ (low(seed) + round * 0x9E3779B9), low(second),
             high(first) ^ block[3] ^ (high(seed) + round * 0xBB67AE85), low(first)};
  }
  const size_t word = position % 2 * 2;
  return uint64_t{block[word]} << 32 | block[word + 1];
}

}  // namespace lockstep
