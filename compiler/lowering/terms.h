// The expressions of loop bodies: addresses and values, in one arena. Equal terms have equal ids,
// and a term's id is larger than those of its arguments.
//
// An index is a term with a known range, which it never leaves. Nothing is masked: an address that
// might be out of range is clamped, and the value read there is discarded by a select.

#ifndef LOCKSTEP_COMPILER_LOWERING_TERMS_H_
#define LOCKSTEP_COMPILER_LOWERING_TERMS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "compiler/faults/fault.h"
#include "compiler/ir/scalar_op.h"
#include "compiler/ir/tensor.h"

namespace lockstep {

using TermId = int;
inline constexpr TermId kNoTerm = -1;

// A loop nest has the first two variables, and attention the third. Code generation adds its own,
// from kFirstOwnVariable on.
enum Variable : int { kRow, kStep, kInner, kFirstOwnVariable };

struct Term {
  enum class Kind : uint8_t {
    // Indices. As values they are i64.
    kVariable,  // Variable number `a`.
    kSum,       // a + the sum of factors[i] * args[i].
    kDigit,     // args[0] / a % b, of a non-negative index. b = 0 leaves out the remainder.
    kClamp,     // An index or an i64 value, limited to [a, b].
    // Values.
    kConstant,  // The bits `a`.
    kLoad,      // Element args[0] of buffer `a`.
    kOp,
    kRegister,  // Instruction `a` of the kernel that is being generated.
    // Values that run through kStep.
    kReduce,  // The pairwise tree of `op` over args[0].
    kDot,     // The sum of args[0] * args[1] on the nest's unit, or else their fma chain from +0.
    kScan,    // The sum of args[0] up to the present step.
    kFold,    // args[1], combined by `op` with args[0] at each of the first args[2] steps in turn.
    // As kDot, through kInner.
    kInnerDot,
  };

  Kind kind = Kind::kSum;
  DType dtype = DType::kI64;
  ScalarOp op = ScalarOp::kCopy;
  int64_t a = 0, b = 0;
  absl::InlinedVector<TermId, 4> args;
  absl::InlinedVector<int64_t, 3> factors;
  int64_t low = 0, high = 0;  // The range of an index.

  bool is_index() const { return kind <= Kind::kClamp; }
  bool is_number() const { return kind == Kind::kSum && args.empty(); }
  bool operator==(const Term&) const = default;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(kind, dtype, op, a, b, args, factors, low, high);
  }
};

using TermMap = absl::flat_hash_map<TermId, TermId>;

class Terms {
 public:
  explicit Terms(Faults faults = {}) : faults_(faults) {}
  // Takes over what all() returned.
  Terms(const std::vector<Term>& terms, Faults faults);

  // The reference does not outlive the making of another term.
  const Term& operator[](TermId id) const { return terms_[id]; }
  const std::vector<Term>& all() const { return terms_; }

  // Whether new indices are simplified by their ranges and divisibility. Sums are always flattened.
  void set_simplify(bool simplify) { simplify_ = simplify; }

  // 0 <= it < extent.
  TermId Var(int variable, int64_t extent);
  TermId Number(int64_t value);
  // x * factor + y.
  TermId MulAdd(TermId x, int64_t factor, TermId y);
  TermId Plus(TermId x, int64_t amount) { return MulAdd(x, 1, Number(amount)); }
  // These round down, also below zero.
  TermId Quotient(TermId x, int64_t divisor);
  TermId Remainder(TermId x, int64_t modulus);
  TermId Clamp(TermId x, int64_t low, int64_t high);

  // Between a row-major position and one index for each axis.
  std::vector<TermId> Unflatten(TermId position, const Shape& shape);
  TermId Address(const std::vector<TermId>& index, const Shape& strides);

  TermId Constant(DType dtype, Bits bits);
  TermId Load(int buffer, DType dtype, TermId address);
  TermId Op(ScalarOp op, TermId x, TermId y = kNoTerm, TermId z = kNoTerm);
  TermId Cast(TermId x, DType dtype);
  // Any value term, as it is.
  TermId Intern(Term term);

  // `id` with the terms in `replaced` replaced. It adds what it works out to that map.
  TermId Substitute(TermId id, TermMap& replaced);

  // The terms that the roots are made of, in ascending order. kNoTerm is skipped.
  std::vector<TermId> Reachable(std::vector<TermId> roots) const;

 private:
  struct Linear {
    int64_t constant = 0;
    absl::InlinedVector<std::pair<TermId, int64_t>, 6> parts;
  };
  struct Division {
    TermId multiple, rest;
  };

  void AddScaled(Linear& sum, TermId x, int64_t factor) const;
  TermId Sum(Linear sum);
  bool JoinDigits(Linear& sum);
  // x = multiple * divisor + rest, with the least value of `rest` in [0, divisor).
  Division Divide(TermId x, int64_t divisor, bool split_parts);
  // The largest proper factor g of `number` for which Divide(x, g) leaves a rest below g, or 1.
  int64_t CommonStep(TermId x, int64_t number);
  TermId Digit(TermId x, int64_t divisor, int64_t modulus);

  Faults faults_;
  bool simplify_ = true;
  std::vector<Term> terms_;
  absl::flat_hash_map<size_t, TermId> by_hash_;
};

// A value that is a load, or +0 where one of some conditions fails.
struct MaskedLoad {
  TermId load = kNoTerm;  // kNoTerm if the value has another form.
  std::vector<TermId> conditions;
};
MaskedLoad AsMaskedLoad(const Terms& terms, TermId value);

// The name of an op in graphs and in printed IR.
const char* NameOf(ScalarOp op);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_LOWERING_TERMS_H_
