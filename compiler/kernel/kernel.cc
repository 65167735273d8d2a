#include "compiler/kernel/kernel.h"

#include "compiler/base/names.h"
#include "compiler/lowering/terms.h"

namespace lockstep {
namespace {

std::string Describe(const TileLayout& tile) {
  if (tile.memory < 0) return "registers";
  return absl::StrCat("m", tile.memory, tile.along_k ? " along k" : " across k");
}

std::string Describe(const Kernel& kernel, const Instruction& in) {
  using enum Instruction::Kind;
  std::vector<std::string> args;
  for (Register arg : in.args) args.push_back(absl::StrCat("v", arg));
  const std::string condition =
      in.condition == kNoRegister ? "" : absl::StrCat(" if v", in.condition);
  switch (in.kind) {
    case kConstant:
      return FormatValue(in.dtype, in.value);
    case kOp:
    case kIndexOp:
      return absl::StrCat(in.kind == kOp ? "" : "index.", NameOf(in.op), " ", Join(args));
    case kLoad:
    case kStore:
      return absl::StrCat(in.kind == kLoad ? "load" : "store",
                          in.width > 1 ? absl::StrCat(".x", in.width) : "", " m", in.value, ", ",
                          Join(args), condition);
    case kShuffle:
      return absl::StrCat("shuffle ", args[0], ", xor ", in.value);
    case kVariable:
      return "variable " + args[0];
    case kAssign:
      return "assign " + Join(args);
    case kLoop:
      return absl::StrCat("loop ", in.value, args.empty() ? "" : " or " + args[0]);
    case kSums:
      return absl::StrCat("sums ", in.width);
    case kCopyRun:
      return absl::StrCat("copy m", in.width, ", m", in.value, ", ", Join(args), condition);
    case kEndCopies:
      return "end copies";
    case kAwaitCopies:
    case kAwaitProducts:
      return absl::StrCat("await ", in.kind == kAwaitCopies ? "copies" : "products", " but ",
                          in.value);
    case kMultiply: {
      const TileProduct& p = kernel.products[in.value];
      return absl::StrCat(p.fresh ? "multiply " : "multiply and add ", Describe(p.left), " by ",
                          Describe(p.right), ", ", p.columns, " x ", p.depth, ", ", Join(args));
    }
    default:
      return in.kind == kThread    ? "thread"
             : in.kind == kBlock   ? "block"
             : in.kind == kLane    ? "lane"
             : in.kind == kBarrier ? "barrier"
                                   : "end";
  }
}

}  // namespace

std::vector<int64_t> Kernel::SharedOffsets() const {
  // The swizzle repeats after so many bytes.
  constexpr int64_t kAlignment = 1024;
  std::vector<int64_t> offsets;
  int64_t size = 0;
  for (const KernelMemory& memory : memories) {
    offsets.push_back(memory.overlays ? 0 : (size + kAlignment - 1) / kAlignment * kAlignment);
    if (memory.shared)
      size = std::max(size, offsets.back() + memory.elements * ByteSize(memory.dtype));
  }
  offsets.push_back(size);
  return offsets;
}

absl::Status CheckLaunchable(const Kernel& kernel) {
  if (kernel.threads > 1024 || kernel.blocks > INT32_MAX)
    return Internal("launch: no GPU runs such a grid\n", kernel.blocks, " blocks of ",
                    kernel.threads, " threads, ", kernel.layout);
  // A matrix unit works on sums in registers, of which a multiprocessor has 64 Ki.
  int64_t sums = 0;
  for (const Instruction& in : kernel.code)
    sums += in.kind == Instruction::Kind::kSums ? in.width : 0;
  if (sums * kernel.threads * kernel.resident_blocks > 64 << 10)
    return Internal("launch: the bounds leave too few registers\n", kernel.layout);
  int64_t shared = 0, most = 48 << 10;
  for (const KernelMemory& memory : kernel.memories)
    shared += memory.shared ? memory.elements * ByteSize(memory.dtype) : 0;
  // Only a kernel for a matrix unit asks for more.
  if (kernel.unit != MatrixUnit::kNone) {
    shared = kernel.SharedOffsets().back();
    most = (kernel.unit == MatrixUnit::kCdna3 ? 64 : 227) << 10;
  }
  return shared <= most ? absl::OkStatus()
                        : Internal("launch: too much shared memory\n", shared, " bytes of ", most,
                                   ", for ", kernel.layout);
}

std::string PrintKernel(const Kernel& kernel) {
  using enum Instruction::Kind;
  std::string text = absl::StrCat("kernel ", kernel.name, ": ", kernel.blocks, " blocks of ",
                                  kernel.threads, " threads, ", kernel.layout, "\n");
  for (size_t i = 0; i < kernel.memories.size(); ++i) {
    const KernelMemory& memory = kernel.memories[i];
    absl::StrAppend(&text, "  m", i, ": ",
                    memory.shared    ? "shared "
                    : memory.written ? "out "
                                     : "in ",
                    NameOf(memory.dtype), "[", memory.elements, "]\n");
  }
  int depth = 1;
  for (size_t i = 0; i < kernel.code.size(); ++i) {
    const Instruction& in = kernel.code[i];
    depth -= in.kind == kEnd;
    const bool has_value = in.kind != kStore && in.kind != kBarrier && in.kind != kAssign &&
                           in.kind != kEnd && in.kind <= kSums;
    absl::StrAppend(&text, std::string(2 * depth, ' '),
                    has_value ? absl::StrCat("v", i, ": ", NameOf(in.dtype), " = ") : "",
                    Describe(kernel, in), "\n");
    depth += in.kind == kLoop;
  }
  return text;
}

}  // namespace lockstep
