// Kernel IR: what each thread of a grid of blocks does. `sim` runs it, and the HIP text is a
// transcription of it.
//
// All threads run every instruction, so a barrier or a shuffle is always reached by all. A thread
// with nothing to do works on a clamped index, and its stores have a false condition. Only a loop
// in which threads do not meet may have a count for each.

#ifndef LOCKSTEP_COMPILER_KERNEL_KERNEL_H_
#define LOCKSTEP_COMPILER_KERNEL_KERNEL_H_

#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "compiler/ir/scalar_op.h"
#include "compiler/ir/tensor.h"
#include "compiler/kernel/tile_product.h"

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
    // Counts to `value`, or to args[0] if there is one. What is made inside is not visible after
    // the kEnd.
    kLoop,
    kEnd,
    // The rest are for matrix units. Copies and products go on while the thread does, in the order
    // of their starts.
    kSums,  // `width` variables that start as +0. kLane stands for those after the first.
    // Eight 16-bit elements to shared memory `width` from args[0] on: args[2] of them from memory
    // `value` at args[1], and then zeros. Both addresses are multiples of 8.
    kCopyRun,
    kEndCopies,    // Makes a group of the copies since the last one.
    kAwaitCopies,  // Until at most `value` groups are left. Then the unit sees this thread's
                   // stores.
    // Starts Kernel::products[value] on the kSums args[0]. The right tile starts at args[1], and
    // the left one at args[2], or else is args[2], args[3], ... rounded from f32.
    kMultiply,
    kAwaitProducts,  // Until at most `value` are left. Only then may the kSums in `args` be read.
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
  // It takes the place of the shared memories before it, once all threads are done with those.
  bool overlays = false;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(dtype, elements, written, shared, overlays);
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
  MatrixUnit unit = MatrixUnit::kNone;
  std::vector<TileProduct> products;

  // In a kernel for a matrix unit, all shared memory is one block. This gives the byte at which
  // each memory starts in it, and then its size.
  std::vector<int64_t> SharedOffsets() const;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(name, layout, blocks, threads, resident_blocks, wave_size, memories, code, compact,
            unit, products);
  }
};

// An Internal error if a GPU would refuse it.
absl::Status CheckLaunchable(const Kernel& kernel);

std::string PrintKernel(const Kernel& kernel);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_KERNEL_KERNEL_H_
