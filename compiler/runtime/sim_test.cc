// The simulator's own checks, on kernels that are wrong on purpose, and its arithmetic.

#include <bit>

#include "compiler/math/arithmetic.h"
#include "compiler/runtime/device.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

using enum Instruction::Kind;
using testing::HasSubstr;

// v0 is the thread, v1 is 1, and v2 is the thread's neighbour. m0 is i32[32], and m1 is shared.
std::string RunWith(const std::vector<Instruction>& code, int64_t blocks = 1) {
  Kernel kernel = {
      .blocks = blocks,
      .threads = 32,
      .memories = {{DType::kI32, 32, true}, {DType::kI32, 32, true, true}},
      .code = {
          {.kind = kThread}, {.value = 1}, {.kind = kOp, .op = ScalarOp::kXor, .args = {0, 1}}}};
  kernel.code.insert(kernel.code.end(), code.begin(), code.end());
  const std::unique_ptr<Device> sim = OpenSim();
  const std::unique_ptr<Memory> memory = sim->Allocate(128).value();
  return sim->Load({.kernels = {kernel}}).value()[0]({{memory.get(), 0, 128}}).ToString();
}

Instruction StoreAt(int memory, Register address) {
  return {.kind = kStore, .value = memory, .args = {address, 0}};
}
Instruction LoadAt(int memory, Register address, int width = 1) {
  return {.kind = kLoad, .value = memory, .args = {address}, .width = width};
}

TEST(Sim, ReportsWhatAGpuWouldHide) {
  const Instruction barrier = {.kind = kBarrier};
  EXPECT_EQ(RunWith({StoreAt(1, 0), barrier, LoadAt(1, 2), StoreAt(0, 0), LoadAt(0, 0)}), "OK");
  EXPECT_THAT(RunWith({{.kind = kOp, .op = ScalarOp::kAdd, .args = {0, 1}}, StoreAt(0, 3)}),
              HasSubstr("out of bounds: thread 31"));
  EXPECT_THAT(RunWith({LoadAt(0, 0)}), HasSubstr("uninitialised read"));
  EXPECT_THAT(RunWith({LoadAt(1, 0)}), HasSubstr("uninitialised read"));
  EXPECT_THAT(RunWith({StoreAt(1, 0), LoadAt(1, 2)}), HasSubstr("race"));
  EXPECT_THAT(RunWith({StoreAt(1, 0), barrier, LoadAt(1, 2), StoreAt(1, 0)}), HasSubstr("race"));
  EXPECT_THAT(RunWith({StoreAt(0, 1)}), HasSubstr("race"));
  EXPECT_THAT(RunWith({StoreAt(0, 0)}, 2), HasSubstr("race: thread 0 of block 1"));
  EXPECT_THAT(RunWith({LoadAt(0, 1, 2), {.kind = kLane}}), HasSubstr("misaligned"));
  EXPECT_THAT(RunWith({{.kind = kShuffle, .value = 32, .args = {0}}}),
              HasSubstr("leaves its wave"));
}

TEST(Sim, RefusesWhatAGpuWouldNotLaunch) {
  const auto launch = [](int threads, int64_t shared_words) {
    const Kernel kernel = {.threads = threads,
                           .memories = {{DType::kI32, shared_words, true, true}},
                           .code = {{.kind = kThread}}};
    return OpenSim()->Load({.kernels = {kernel}}).value()[0]({}).ToString();
  };
  EXPECT_EQ(launch(1024, 12288), "OK");
  EXPECT_THAT(launch(1056, 1), HasSubstr("1056 threads"));
  EXPECT_THAT(launch(32, 12289), HasSubstr("too much shared memory\n49156 bytes"));
  Kernel sums = {.threads = 256, .resident_blocks = 2, .code = {{.kind = kSums, .width = 128}}};
  EXPECT_TRUE(CheckLaunchable(sums).ok());
  ++sums.resident_blocks;
  EXPECT_THAT(CheckLaunchable(sums).ToString(), HasSubstr("too few registers"));
}

// Every 16-bit pattern, and the floats at and beside each point where rounding changes.
TEST(Arithmetic, HalvesConvertAsOnTheReference) {
  for (DType dtype : {DType::kF16, DType::kBF16}) {
    const auto widen = dtype == DType::kF16 ? math::WidenF16 : math::WidenBF16;
    const auto narrow = dtype == DType::kF16 ? math::NarrowF16 : math::NarrowBF16;
    int wrong = 0;
    for (uint32_t bits = 0; bits < 0x10000; ++bits) {
      const double value = BitsToDouble(dtype, bits);
      wrong += !SameValue(DType::kF32, std::bit_cast<uint32_t>(widen(bits)),
                          BitsFromDouble(DType::kF32, value));
      const auto tie = static_cast<uint32_t>(
          BitsFromDouble(DType::kF32, (value + BitsToDouble(dtype, (bits + 1) & 0xffff)) / 2));
      for (uint32_t probe :
           {tie - 1, tie, tie + 1, bits << 16, bits << 16 | 0xf000, bits << 16 | 0xefff}) {
        wrong += !SameValue(dtype, narrow(std::bit_cast<float>(probe)),
                            BitsFromDouble(dtype, std::bit_cast<float>(probe)));
      }
    }
    EXPECT_EQ(wrong, 0) << NameOf(dtype);
  }
}

}  // namespace
}  // namespace lockstep
