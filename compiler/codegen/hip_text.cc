#include "compiler/codegen/hip_text.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "compiler/base/names.h"
#include "compiler/codegen/prelude.h"
#include "compiler/codegen/wgmma.h"

namespace lockstep {
namespace {

using enum ScalarOp;
using enum Instruction::Kind;

// A slab of a tiled matmul.
constexpr int64_t kMostUnrolled = 16;
// A longer loop body gains nothing from a second copy, which costs registers and compile time.
constexpr int kMostRepeatedInstructions = 64;

std::string TypeName(DType dtype) {
  return dtype == DType::kBool ? "u8" : absl::StrCat(NameOf(dtype), IsHalf(dtype) ? "_bits" : "");
}

std::string Suffix(DType dtype) {
  return IsFloat(dtype) ? absl::AsciiStrToUpper(NameOf(dtype)) : "Int";
}

std::string Literal(DType dtype, Bits bits) {
  if (IsFloat(dtype) && !IsHalf(dtype)) {
    const double value = BitsToDouble(dtype, bits);
    if (!std::isfinite(value)) return absl::StrFormat("%sFromBits(0x%xu)", Suffix(dtype), bits);
    const std::string text = absl::StrFormat("%a%s", value, dtype == DType::kF32 ? "f" : "");
    return std::signbit(value) ? "(" + text + ")" : text;
  }
  const int64_t number = BitsToInt(dtype, bits);
  if (number <= INT32_MIN || number > INT32_MAX)
    return absl::StrFormat("%s(0x%xull)", TypeName(dtype), bits);
  return dtype == DType::kI32 && number >= 0 ? absl::StrCat(number)
                                             : absl::StrCat(TypeName(dtype), "(", number, ")");
}

const char* SymbolOf(ScalarOp op) {
  constexpr std::pair<ScalarOp, const char*> kSymbols[] = {
      {kAdd, "+"}, {kSub, "-"}, {kMul, "*"}, {kDiv, "/"}, {kEq, "=="},
      {kNe, "!="}, {kLt, "<"},  {kLe, "<="}, {kGt, ">"},  {kGe, ">="}};
  for (const auto& [known, symbol] : kSymbols) {
    if (known == op) return symbol;
  }
  return nullptr;
}

std::string FunctionOf(ScalarOp op, DType dtype) {
#define LS_CASE(Stem, ...) \
  if (op == k##Stem) return #Stem + Suffix(dtype);
  if (op == kRem && IsFloat(dtype)) return "Fmod" + Suffix(dtype);
  LS_UNARY_INT_OPS(LS_CASE)
  LS_BINARY_INT_OPS(LS_CASE)
  LS_UNARY_FLOAT_OPS(LS_CASE)
  LS_BINARY_FLOAT_OPS(LS_CASE)
  LS_CASE(Fma)
#undef LS_CASE
  LS_CHECK(op == kPhilox);
  return "Philox";
}

// Whether its function has some 50 instructions or more.
bool IsLong(ScalarOp op, DType dtype) {
  if (!IsFloat(dtype)) return op == kPhilox;
  if (op == kExp || op == kLog || op == kTanh || op == kSigmoid || op == kErf)
    return dtype == DType::kF64;
  return IsElementary(op) || op == kRem;
}

class Writer {
 public:
  Writer(const Kernel& kernel, std::string& text) : kernel_(kernel), text_(text) {}

  void Write() {
    std::vector<std::string> parameters;
    std::string shared;
    const std::vector<bool> prefetched = Prefetched();
    const bool prefetches = std::ranges::count(prefetched, true) > 0;
    const std::vector<int64_t> offsets = kernel_.SharedOffsets();
    const bool one_block = !kernel_.products.empty();
    if (one_block) shared = absl::StrCat("  LS_SHARED_BLOCK(", offsets.back(), ");\n");
    for (size_t i = 0; i < kernel_.memories.size(); ++i) {
      const KernelMemory& m = kernel_.memories[i];
      if (m.shared && one_block) {
        absl::StrAppend(&shared, "  ", TypeName(m.dtype), "* const m", i, " = (", TypeName(m.dtype),
                        "*)(shared + ", offsets[i], ");\n");
      } else if (m.shared) {
        absl::StrAppend(&shared, "  alignas(16) __shared__ ", TypeName(m.dtype), " m", i, "[",
                        m.elements, "];\n");
      } else {
        parameters.push_back(absl::StrCat(
            m.written ? "" : "const ", TypeName(m.dtype),
            prefetched[i] || (prefetches && m.written) ? "* m" : "* __restrict__ m", i));
      }
    }
    const std::string bounds =
        kernel_.resident_blocks == 0
            ? absl::StrCat("__launch_bounds__(", kernel_.threads)
            : absl::StrCat("LS_BOUNDS(", kernel_.threads, ", ", kernel_.resident_blocks);
    absl::StrAppend(&text_, "\n// ", kernel_.blocks, " blocks, ", kernel_.layout,
                    "\nextern \"C\" __global__ void ", bounds, ") ", kernel_.name, "(",
                    Join(parameters), ") {\n", shared);
    for (Register i = 0; i < std::ssize(kernel_.code); ++i) Statement(i);
    absl::StrAppend(&text_, "}\nLS_EXPORT(", kernel_.name, ")\n");
  }

 private:
  // The memories that a loop loads from ahead of a barrier. If `__restrict__` proves that nothing
  // writes one, a compiler moves the load down to its use, where the thread has to wait for it.
  std::vector<bool> Prefetched() const {
    std::vector<bool> prefetched(kernel_.memories.size());
    std::vector<int64_t> loaded;
    int depth = 0;
    for (const Instruction& in : kernel_.code) {
      depth += (in.kind == kLoop) - (in.kind == kEnd);
      if (in.kind == kLoad) loaded.push_back(in.value);
      if (depth == 0) loaded.clear();
      if (in.kind != kBarrier) continue;
      for (int64_t memory : loaded) prefetched[memory] = true;
    }
    return prefetched;
  }

  // A select between floats, unless its condition is plainly about integers.
  bool MayPassForExtremum(const Instruction& select) const {
    if (select.dtype != DType::kF32 && select.dtype != DType::kF64) return false;
    const Instruction& condition = kernel_.code[select.args[0]];
    return condition.kind != select.kind || !IsComparison(condition.op) ||
           !IsInteger(kernel_.code[condition.args[0]].dtype);
  }

  std::string Name(Register r) const {
    const Instruction& in = kernel_.code[r];
    Register first = r;
    while (kernel_.code[first].kind == kLane) --first;
    if (kernel_.code[first].kind == kSums) return absl::StrCat("v", first, "[", r - first, "]");
    return in.kind == kConstant ? Literal(in.dtype, in.value) : absl::StrCat("v", r);
  }

  template <typename... Parts>
  void Line(const Parts&... parts) {
    absl::StrAppend(&text_, std::string(2 * depth_, ' '), parts..., "\n");
  }

  void Define(Register r, const std::string& value) {
    Line("const ", TypeName(kernel_.code[r].dtype), " ", Name(r), " = ", value, ";");
  }

  std::string Operation(const Instruction& in) const {
    std::vector<std::string> x;
    for (Register arg : in.args) x.push_back(Name(arg));
    const DType from = kernel_.code[in.args.back()].dtype;
    if (in.op == kWhere && MayPassForExtremum(in))
      return absl::StrCat("LS_SELECT(", x[0], ", ", x[1], ", ", x[2], ")");
    if (in.op == kWhere) return absl::StrCat(x[0], " ? ", x[1], " : ", x[2]);
    if (in.op == kCast) {
      const std::string function = IsHalf(from)       ? "Widen" + Suffix(from)
                                   : IsHalf(in.dtype) ? "Narrow" + Suffix(in.dtype)
                                   : IsFloat(from) && !IsFloat(in.dtype)
                                       ? "Saturate<" + TypeName(in.dtype) + ">"
                                       : TypeName(in.dtype);
      return absl::StrCat(function, "(", x[0], ")");
    }
    if (in.kind == kIndexOp && (in.op == kDiv || in.op == kRem)) {
      const char* word = from == DType::kI64 ? "u64(" : "u32(";
      return absl::StrCat(word, x[0], in.op == kDiv ? ") / " : ") % ", word, x[1], ")");
    }
    if (in.op == kNeg && IsFloat(from)) return "-" + x[0];
    const bool plain = IsFloat(from) || IsComparison(in.op) || in.kind == kIndexOp;
    if (plain && SymbolOf(in.op) != nullptr)
      return absl::StrCat(x[0], " ", SymbolOf(in.op), " ", x[1]);
    std::string function = FunctionOf(in.op, from);
    if (kernel_.compact && IsLong(in.op, from)) function = absl::StrCat("Call<", function, ">");
    return absl::StrCat(function, "(", Join(x), ")");
  }

  static std::string VectorType(const Instruction& in) {
    return absl::StrCat("Vector<", TypeName(in.dtype), ", ", in.width, ">");
  }

  std::string Place(const Instruction& in) const {
    if (in.width == 1) return absl::StrCat("m", in.value, "[", Name(in.args[0]), "]");
    return absl::StrCat("*(", in.kind == kLoad ? "const " : "", VectorType(in), "*)(m", in.value,
                        " + ", Name(in.args[0]), ")");
  }

  void Load(Register r, const Instruction& in) {
    std::string value = Place(in);
    if (in.condition != kNoRegister)
      value = absl::StrCat(Name(in.condition), " ? ", value, " : ",
                           in.width == 1 ? TypeName(in.dtype) : VectorType(in), "()");
    if (in.width == 1) return Define(r, value);
    Line("const ", VectorType(in), " w", r, " = ", value, ";");
    for (int i = 0; i < in.width; ++i) Define(r + i, absl::StrCat("w", r, ".lane[", i, "]"));
  }

  void Store(const Instruction& in) {
    std::vector<std::string> values;
    for (int i = 1; i <= in.width; ++i) values.push_back(Name(in.args[i]));
    Line(If(in), Place(in), " = ",
         in.width == 1 ? values[0] : VectorType(in) + "{{" + Join(values) + "}}", ";");
  }

  static std::string TileAt(const TileLayout& tile, const std::string& start) {
    return absl::StrCat("Tile<", tile.along_k, ", ", tile.panel, ">{m", tile.memory, " + ", start,
                        "}");
  }

  void Multiply(const Instruction& in) {
    const TileProduct& p = kernel_.products[in.value];
    std::vector<std::string> left;
    for (size_t i = 2; i < in.args.size(); ++i) left.push_back(Name(in.args[i]));
    Line("Multiply<", kernel_.unit == MatrixUnit::kCdna3, ", ", p.dtype == DType::kBF16, ", ",
         p.depth, ", ", p.fresh, ">(v", in.args[0], ", ",
         p.left.memory < 0 ? absl::StrCat("Own<", left.size(), ">{{", Join(left), "}}")
                           : TileAt(p.left, left[0]),
         ", ", TileAt(p.right, Name(in.args[1])), ");");
  }

  void AwaitProducts(const Instruction& in) {
    std::vector<std::string> sums;
    for (Register arg : in.args) sums.push_back(absl::StrCat("v", arg));
    Line("AwaitProducts<", in.value, ">(", Join(sums), ");");
  }

  std::string If(const Instruction& in) const {
    return in.condition == kNoRegister ? "" : "if (" + Name(in.condition) + ") ";
  }

  const char* UnrollingOf(Register loop) const {
    if (!kernel_.products.empty()) return "#pragma unroll 1\n";
    if (depth_ > 1 && kernel_.code[loop].value <= kMostUnrolled) return "#pragma unroll\n";
    Register end = loop;
    while (kernel_.code[end].kind != kEnd) ++end;
    return end - loop > kMostRepeatedInstructions ? "#pragma unroll 1\n" : "";
  }

  void Statement(Register r) {
    const Instruction& in = kernel_.code[r];
    switch (in.kind) {
      case kConstant:
      case kLane:
        return;
      case kThread:
        return Define(r, "threadIdx.x");
      case kBlock:
        return Define(r, "blockIdx.x");
      case kOp:
      case kIndexOp:
        return Define(r, Operation(in));
      case kLoad:
        return Load(r, in);
      case kStore:
        return Store(in);
      case kShuffle:
        return Define(r, absl::StrCat("Shuffle(", Name(in.args[0]), ", ", in.value, ")"));
      case kBarrier:
        return Line("__syncthreads();");
      case kVariable:
        return Line(TypeName(in.dtype), " ", Name(r), " = ", Name(in.args[0]), ";");
      case kAssign:
        return Line(Name(in.args[0]), " = ", Name(in.args[1]), ";");
      case kLoop:
        text_ += UnrollingOf(r);
        Line("for (", TypeName(in.dtype), " ", Name(r), " = 0; ", Name(r), " < ",
             in.args.empty() ? absl::StrCat(in.value) : Name(in.args[0]), "; ++", Name(r), ") {");
        ++depth_;
        return;
      case kEnd:
        --depth_;
        return Line("}");
      case kSums:
        return Line("f32 v", r, "[", in.width, "] = {};");
      case kCopyRun:
        return Line(If(in), "Copy(m", in.width, " + ", Name(in.args[0]), ", m", in.value, " + ",
                    Name(in.args[1]), ", ", Name(in.args[2]), ");");
      case kEndCopies:
        return Line("EndCopies();");
      case kAwaitCopies:
        return Line("AwaitCopies<", in.value, ">();");
      case kMultiply:
        return Multiply(in);
      case kAwaitProducts:
        return AwaitProducts(in);
    }
  }

  const Kernel& kernel_;
  std::string& text_;
  int depth_ = 1;
};

}  // namespace

std::string HipKernels(const std::vector<Kernel>& kernels) {
  std::string text;
  for (const Kernel& kernel : kernels) Writer(kernel, text).Write();
  return text;
}

std::string HipSource(const std::vector<Kernel>& kernels) {
  const std::string text = HipKernels(kernels);
  return PreludeFor(text) + WgmmaFunctions(kernels) + text;
}

}  // namespace lockstep
