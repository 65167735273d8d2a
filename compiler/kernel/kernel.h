// Kernel IR: what each thread of a grid of blocks does. `sim` runs it, and the HIP text is a
// transcription of it.
//
// All threads run every instruction, so a barrier or a shuffle is always reached by all. A thread
// with nothing to do works on a clamped index, and its stores have a false condition.

#ifndef LOCKSTEP_COMPILER_KERNEL_KERNEL_H_
#define LOCKSTEP_COMPILER_KERNEL_KERNEL_H_

#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "compiler/ir/scalar_op.h"
#include "compiler/ir/tensor.h"

// The ops of kernels that are functions in compiler/math, by the stem of their names. Integers take
// StemInt, and floats StemF32 or StemF64.
// clang-format off
#define LS_UNARY_INT_OPS(X) X(Neg) X(Abs) X(Sign) X(Not)
#define LS_BINARY_INT_OPS(X) \
  X(Add) X(Sub) X(Mul) X(Div) X(Rem) X(Min) X(Max) X(Pow) X(And) X(Or) X(Xor) X(Shl) X(Shr)
#define LS_UNARY_FLOAT_OPS(X) \
  X(Abs) X(Sign) X(Sqrt) X(Floor) X(Ceil) X(Trunc) X(Round) LS_UNARY_ELEMENTARY_OPS(X)
#define LS_BINARY_FLOAT_OPS(X) X(Min) X(Max) LS_BINARY_ELEMENTARY_OPS(X)
// clang-format on

namespace lockstep {

// The number of the instruction that made a value.
using Register = int;
inline constexpr Register kNoRegister = -1;

struct Instruction {
  enum class Kind : uint8_t {
    kConstant,  // The bits `value`.
    kThread,    // i32.
    kBlock,     // i32.
    // Nothing computes in f16 or bf16: those are only selected, and cast to and from f32. Nothing
    // is cast to bool.
    kOp,
    kIndexOp,  // The same, known not to overflow, and to divide only what is not negative.
    kLoad,     // `width` elements of memory `value` from args[0] on, or 0 without `condition`.
    kLane,     // One more of those. They follow their load directly.
    kStore,    // args[1], args[2], ... to memory `value` from args[0] on.
    kShuffle,  // args[0] of the thread of this wave whose number is this one's xor `value`.
    kBarrier,
    kVariable,  // Starts as args[0].
    kAssign,    // Sets the variable args[0] to args[1].
    kLoop,      // Counts to `value`. What is made inside is not visible after the kEnd.
    kEnd,
  };

  Kind kind = Kind::kConstant;
  DType dtype = DType::kI32;
  ScalarOp op = ScalarOp::kCopy;
  int64_t value = 0;
  absl::InlinedVector<Register, 4> args;
  Register condition = kNoRegister;
  int width = 1;  // A wider access must be aligned to its width.

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(kind, dtype, op, value, args, condition, width);
  }
};

struct KernelMemory {
  DType dtype = DType::kF32;
  int64_t elements = 0;
  bool written = false;
  bool shared = false;  // Otherwise a parameter. No parameter overlaps one that is written.

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(dtype, elements, written, shared);
  }
};

struct Kernel {
  std::string name;
  std::string layout;  // How the work is spread over threads, for people.
  int64_t blocks = 1;
  int threads = 1;
  int resident_blocks = 0;  // If not 0, a multiprocessor should have registers for this many.
  int wave_size = 32;
  std::vector<KernelMemory> memories;  // Parameters come first.
  std::vector<Instruction> code;
  // Long functions are called, not inlined: it has too little work to repay the time to compile
  // them.
  bool compact = false;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(name, layout, blocks, threads, resident_blocks, wave_size, memories, code, compact);
  }
};

std::string PrintKernel(const Kernel& kernel);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_KERNEL_KERNEL_H_
