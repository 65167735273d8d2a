#include "compiler/kernel/kernel.h"

#include "compiler/base/names.h"
#include "compiler/lowering/terms.h"

namespace lockstep {
namespace {

std::string Describe(const Instruction& in) {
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
      return absl::StrCat("loop ", in.value);
    default:
      return in.kind == kThread    ? "thread"
             : in.kind == kBlock   ? "block"
             : in.kind == kLane    ? "lane"
             : in.kind == kBarrier ? "barrier"
                                   : "end";
  }
}

}  // namespace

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
    const bool has_value =
        in.kind != kStore && in.kind != kBarrier && in.kind != kAssign && in.kind != kEnd;
    absl::StrAppend(&text, std::string(2 * depth, ' '),
                    has_value ? absl::StrCat("v", i, ": ", NameOf(in.dtype), " = ") : "",
                    Describe(in), "\n");
    depth += in.kind == kLoop;
  }
  return text;
}

}  // namespace lockstep
