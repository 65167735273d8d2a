// The ways to spread a nest over threads. Each function fills an emitter.

#ifndef LOCKSTEP_COMPILER_CODEGEN_LAYOUTS_H_
#define LOCKSTEP_COMPILER_CODEGEN_LAYOUTS_H_

#include <bit>

#include "compiler/codegen/emitter.h"

namespace lockstep {

// What the autotuner varies.
struct Tuning {
  int threads = 256;  // In a block. A long row or a transpose may take more.
  int work = 0;  // Vectors for each thread, or which tiling. 0 chooses by the size of the nest.
  bool exact = true;  // Otherwise a reduction takes the order that is simplest for the hardware.
};

void EmitMap(Emitter& e, const Tuning& tuning);
void EmitTransposingMap(Emitter& e, const Tuning& tuning);
void EmitSerial(Emitter& e, const Tuning& tuning);
void EmitFold(Emitter& e, const Tuning& tuning);
void EmitReduction(Emitter& e, const Tuning& tuning);
void EmitPlainMatmul(Emitter& e, const Tuning& tuning);
void EmitTiledMatmul(Emitter& e, const Tuning& tuning);
void EmitUnitMatmul(Emitter& e, const Tuning& tuning);
void EmitAttention(Emitter& e, const Tuning& tuning);

inline int64_t CeilToPowerOfTwo(int64_t a) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(a));
}
inline int64_t CeilDivide(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_CODEGEN_LAYOUTS_H_
